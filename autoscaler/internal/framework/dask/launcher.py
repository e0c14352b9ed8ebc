"""Gives a Dask cluster a job's work folder, variables and packages for as long as the job's command runs.

The arguments are the command. The classes travel to the scheduler and the workers by value. All jobs share those
processes, so a job waits while another one has other content under the same path or variable.
The user's image runs this, so it must work from Python 3.8 on.
"""

from __future__ import annotations

import asyncio
import importlib
import io
import json
import os
import pickle
import shutil
import signal
import subprocess
import sys
import tarfile
import tempfile
import time
from typing import Any

import cloudpickle
from distributed import Client, SchedulerPlugin, WorkerPlugin

STARTED_FILE = "/dev/termination-log"


class Work:
    """What one job brings."""

    def __init__(self, name: str, description: dict[str, Any], archive: bytes) -> None:
        self.name = name
        self.id: str = description["id"]
        self.files: dict[str, str] = description["files"] or {}
        self.script: str = description["script"]
        self.env: dict[str, str] = description["env"] or {}
        self.requirements: list[str] = description["requirements"] or []
        self.archive = archive

    def conflict_with(self, other: Work) -> str:
        if self.requirements and other.requirements and self.requirements != other.requirements:
            return "other packages"
        for kind, own, others in ("file", self.files, other.files), ("variable", self.env, other.env):
            for name, value in own.items():
                if others.get(name, value) != value and not self.script == name == other.script:
                    return f"another {kind} {name}"
        return ""

    def unpack(self, folder: str) -> str:
        """Unpacks the archive and installs the packages. Returns the folder that has those, if there are any."""
        with tarfile.open(fileobj=io.BytesIO(self.archive)) as archive:
            wanted = [member for member in archive if member.name.split("/")[0] == "work" or self.requirements]
            # The files are the job's own, and newer Pythons would otherwise warn.
            vars(archive)["extraction_filter"] = getattr(tarfile, "fully_trusted_filter", None)
            archive.extractall(folder, wanted)
        if not self.requirements:
            return ""
        done = subprocess.run([sys.executable, os.path.join(folder, "packages.py")], capture_output=True, text=True)
        if done.returncode:
            raise RuntimeError(done.stderr)
        return done.stdout.strip()


class Guests:
    """The jobs that one process has taken in. Their files are in one folder, which is the working directory."""

    def __init__(self) -> None:
        self.works: dict[str, Work] = {}
        self.packages: dict[str, str] = {}
        self.replaced: dict[str, str | None] = {}
        self.root = tempfile.mkdtemp(prefix="podscale-jobs-")
        self.shared = os.path.join(self.root, "work")
        self.home = os.getcwd()

    @classmethod
    def of(cls, server: Any) -> Guests:
        if "podscale_guests" not in vars(server):
            server.podscale_guests = cls()
        guests: Guests = server.podscale_guests
        return guests

    async def add(self, work: Work) -> None:
        self.works[work.id] = work
        own = os.path.join(self.root, work.id)
        packages = await asyncio.get_running_loop().run_in_executor(None, work.unpack, own)
        if work.id not in self.works:  # The job has ended meanwhile.
            shutil.rmtree(own, ignore_errors=True)
            return
        if packages:
            self.packages[work.id] = packages
            sys.path.insert(0, packages)
        for name in work.files:
            os.makedirs(os.path.dirname(os.path.join(self.shared, name)), exist_ok=True)
            os.replace(os.path.join(own, "work", name), os.path.join(self.shared, name))
        if work.files and self.shared not in sys.path:
            sys.path.insert(0, self.shared)
            os.chdir(self.shared)
        for name, value in work.env.items():
            self.replaced.setdefault(name, os.environ.get(name))
            os.environ[name] = value
        importlib.invalidate_caches()

    def remove(self, work: Work) -> None:
        self.works.pop(work.id, None)
        others = list(self.works.values())
        for name in [name for name in self.replaced if not any(name in other.env for other in others)]:
            os.environ.pop(name, None)
            before = self.replaced.pop(name)
            if before is not None:
                os.environ[name] = before
        unused = {os.path.join(self.shared, n) for n in work.files if not any(n in other.files for other in others)}
        for path in filter(os.path.lexists, unused):
            os.remove(path)
            shutil.rmtree(os.path.join(os.path.dirname(path), "__pycache__"), ignore_errors=True)
        self.forget_modules(unused, self.packages.pop(work.id, ""))
        if self.shared in sys.path and not any(other.files for other in others):
            os.chdir(self.home)
            sys.path.remove(self.shared)
            shutil.rmtree(self.shared, ignore_errors=True)

    def forget_modules(self, files: set[str], packages: str) -> None:
        """Makes a later job import its own code. The packages stay if one is native, which cannot be unloaded."""
        paths = {
            name: str(getattr(module, "__dict__", {}).get("__file__")) for name, module in list(sys.modules.items())
        }
        installed = {path for path in paths.values() if packages and path.startswith(packages)}
        if packages:
            sys.path.remove(packages)
        if all(path.endswith(".py") for path in installed):
            files = files | installed
        for name, path in paths.items():
            if path in files:
                del sys.modules[name]
        # Older workers keep the functions that they have unpickled.
        getattr(getattr(sys.modules.get("distributed.worker"), "cache_loads", None), "data", {}).clear()


class OnWorker(WorkerPlugin):  # type: ignore[misc]
    def __init__(self, work: Work) -> None:
        self.work = work

    async def setup(self, worker: Any) -> None:
        await Guests.of(worker).add(self.work)

    def teardown(self, worker: Any) -> None:
        Guests.of(worker).remove(self.work)


class OnScheduler(SchedulerPlugin):  # type: ignore[misc]
    """Takes the work away when the launcher's client goes, so also if the driver is killed."""

    def __init__(self, work: Work, client: str) -> None:
        self.name = "podscale-job-" + work.id
        self.work, self.client = work, client
        self.leaving: Any = None

    def remove_client(self, scheduler: Any, client: str) -> None:
        if client == self.client and not self.leaving:
            self.leaving = asyncio.ensure_future(self.leave(scheduler))

    async def leave(self, scheduler: Any) -> None:
        try:
            if self.name in scheduler.worker_plugins:
                await scheduler.unregister_worker_plugin(None, name=self.name)
        finally:
            Guests.of(scheduler).remove(self.work)
            scheduler.remove_plugin(self.name)


async def admit(pickled: bytes, client: str, dask_scheduler: Any) -> str:
    """Runs in the scheduler. Returns why the job has to wait, or an empty string once all processes have its work."""
    on_worker = pickle.loads(pickled)
    work, guests = on_worker.work, Guests.of(dask_scheduler)
    for other in guests.works.values():
        if other.id == work.id:
            return "its last attempt is being cleared away"
        if work.conflict_with(other):
            return f"job {other.name} has {work.conflict_with(other)}, and Dask's workers are shared"
    plugin = OnScheduler(work, client)
    dask_scheduler.add_plugin(plugin, name=plugin.name)
    await guests.add(work)
    if not plugin.leaving:
        register = dask_scheduler.register_worker_plugin
        options = {"idempotent": False} if "idempotent" in register.__code__.co_varnames else {}
        for worker, answer in (await register(None, pickled, name=plugin.name, **options)).items():
            if answer.get("status") == "error":
                raise RuntimeError(f"worker {worker}: {answer.get('exception_text')}")
    return ""


def run(command: list[str]) -> int:
    with open(STARTED_FILE, "w") as mark:
        mark.write(str(int(time.time())))
    # The shell gives a command that cannot be run the usual message and code.
    child = subprocess.Popen(["sh", "-c", 'exec "$@"', "podscale", *command])
    signal.signal(signal.SIGTERM, lambda *_: None)  # The command gets the signal too, and its end is waited for.
    code = child.wait()
    return code if code >= 0 else 128 - code


def main() -> int:
    folder = os.path.dirname(os.path.abspath(__file__))
    with open(os.path.join(folder, "job.json"), "rb") as job, open(os.path.join(folder, "inputs.tar.gz"), "rb") as tar:
        work = Work(os.environ["PODSCALE_JOB"], json.load(job), tar.read())
    pickled = cloudpickle.dumps(OnWorker(work))
    try:
        client = Client(name="job-" + work.name)
        told = ""
        while obstacle := client.run_on_scheduler(admit, pickled, client.id):
            if obstacle != told:
                print("podscale: waiting, because " + obstacle, flush=True)
            told = obstacle
            time.sleep(1)
    except Exception as error:
        print(f"{error}\npodscale: cannot give the job's files, variables and packages to Dask", flush=True)
        return 1
    return run(sys.argv[1:])


if __name__ == "__main__":
    # Closing the client would only take time, and would hang if the scheduler is gone.
    os._exit(main())
