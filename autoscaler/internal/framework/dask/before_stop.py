"""Runs in a terminated worker's grace period, and has its results moved: a signal alone would lose them."""

import contextlib
import json
import os
import re
import sys
import time
import urllib.request
from pathlib import Path


def deaf() -> bool:
    """A container's first process drops a signal that it has no handler for yet. A worker would then join, take work, and be killed."""
    status = Path("/proc/1/status").read_text()
    return bool(re.match(r"Name:\s(dask|python)", status)) and not int(status.split("SigCgt:")[1].split()[0], 16) & 1 << 14


def refused(worker: str) -> bool:
    body = {"workers": [worker], "pod": os.environ["PODSCALE_NODE_ID"], "force": True}
    request = urllib.request.Request(
        f"http://{os.environ['PODSCALE_HEAD_ADDRESS']}:8790/workers",
        json.dumps(body).encode(),
        {"Authorization": "Bearer " + os.environ["PODSCALE_TOKEN"]},
    )
    try:
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as response:
            return bool(json.load(response)["refused"])
    except OSError:
        return False  # with no scheduler there is nothing to save


# The last worker is refused until its replacement has joined.
while refused(os.environ[sys.argv[1]]):
    time.sleep(1)
with contextlib.suppress(OSError):
    Path("/dev/shm/podscale-stopping").touch()  # keeps the start script from starting Dask after all
while deaf():
    time.sleep(0.05)
