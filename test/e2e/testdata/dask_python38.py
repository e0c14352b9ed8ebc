"""Runs a scheduler with podscale's preload, and retires its worker with podscale's pre-stop hook."""

import asyncio
import json
import os
import sys
from pathlib import Path

from distributed import Client, Scheduler, Worker
from tornado.httpclient import AsyncHTTPClient

SCRIPTS = Path(sys.argv[1])
os.environ.update(PODSCALE_TOKEN="token", PODSCALE_HEAD_ADDRESS="127.0.0.1", PODSCALE_NODE_ID="old")
# Outside a pod the hook must neither leave its marker nor wait for the first process, so it gets a stand-in for files.
HOOK = """
import pathlib, unittest.mock
pathlib.Path = lambda _: unittest.mock.Mock(read_text=lambda: "")
""" + (SCRIPTS / "before_stop.py").read_text()


async def state():
    reply = await AsyncHTTPClient().fetch("http://127.0.0.1:8790/workers", headers={"Authorization": "Bearer token"})
    return json.loads(reply.body)


async def main():
    preload = (SCRIPTS / "preload.py").read_text()
    async with Scheduler(host="127.0.0.1", dashboard_address=":0", preload=[preload]) as scheduler:
        async with Client(scheduler.address, asynchronous=True) as client:
            future = client.submit(abs, -1)
            while not scheduler.tasks:
                await asyncio.sleep(0)
            (demand,) = (await state())["demand"]
            async with Worker(scheduler.address, name="old", nthreads=1):
                await future
                (worker,) = (await state())["workers"]
                future.release()
                while scheduler.tasks:
                    await asyncio.sleep(0)
                hook = await asyncio.create_subprocess_exec(sys.executable, "-c", HOOK, "PODSCALE_NODE_ID")
                assert await hook.wait() == 0
                left = len((await state())["workers"])
    version = f"{sys.version_info.major}.{sys.version_info.minor}"
    print(f"{version} demand={demand['threads']} workers={worker['name']} workers_after_stop={left}")


asyncio.run(asyncio.wait_for(main(), 120))
