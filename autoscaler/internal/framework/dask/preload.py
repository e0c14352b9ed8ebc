"""Runs inside Dask's scheduler. It tells podscale the demand over HTTP, and retires or bars workers on request.

The user's image runs it, so it must work from Python 3.8 on.
"""

from __future__ import annotations

import asyncio
import contextlib
import hmac
import json
import math
import os
import re
import ssl
import time
from collections import Counter
from typing import TYPE_CHECKING, Any

import cloudpickle
import dask
from dask.utils import parse_timedelta
from distributed.diagnostics.plugin import SchedulerPlugin, WorkerPlugin
from tornado import web

PORT = 8790
LAST_HOLDER = "it is the last worker, and holds results"
UNFINISHED = {"no-worker", "queued", "processing"}
WORKERS_CLIENT = re.compile(r"Client-worker-[0-9a-f-]{36}$")

if TYPE_CHECKING:  # Python 3.8 cannot evaluate this alias.
    # These are the resources that a task needs, as sorted pairs of a name and an amount.
    Needs = tuple[tuple[str, float], ...]


class Ledger(SchedulerPlugin):  # type: ignore[misc]
    """Counts unfinished tasks as their states change, so that a request need not go through all tasks."""

    name = "podscale"

    def __init__(self, scheduler: Any) -> None:
        self.scheduler = scheduler
        self.counted: dict[Any, tuple[Needs, Any]] = {}
        self.counts: Counter[tuple[Needs, Any]] = Counter()
        self.last_busy: dict[str, float] = {}
        self.last_asked = time.monotonic()
        # This counts all that shows a use of the cluster: transitions of tasks, and clients that come or go.
        self.events = 0
        # Until this time, a worker that is being killed waits for another to take its results.
        self.results_wait_until = 0.0

    def add_client(self, scheduler: Any, client: str) -> None:
        self.events += 1

    remove_client = add_client

    def transition(self, key: Any, start: str, finish: str, *_: Any, **details: Any) -> None:
        self.events += 1
        if start == "processing" and details.get("worker") in self.last_busy:
            self.last_busy[details["worker"]] = time.monotonic()
        if finish not in UNFINISHED:
            self.forget(key)
        elif key not in self.counted:
            self.count(key, self.scheduler.tasks[key])

    def count(self, key: Any, task: Any) -> None:
        if not task.loose_restrictions and (task.worker_restrictions or task.host_restrictions):
            return  # The task is tied to certain workers, so a new one could not run it.
        # Resources count even if the task allows other workers, because a worker that lacks them crashes on it.
        needs = tuple(sorted(task.resource_restrictions.items())) if task.resource_restrictions else ()
        self.counted[key] = (needs, task.prefix)
        self.counts[needs, task.prefix] += 1

    def forget(self, key: Any) -> None:
        bucket = self.counted.pop(key, None)
        if bucket is not None:
            self.counts[bucket] -= 1
            if not self.counts[bucket]:
                del self.counts[bucket]

    def remove_worker(self, scheduler: Any, worker: str, **_: Any) -> None:
        self.last_busy.pop(worker, None)

    def demand(self) -> list[dict[str, Any]]:
        """Returns how many threads would finish the work in Dask's target duration, as Dask's Adaptive reckons it."""
        target = parse_timedelta(dask.config.get("distributed.adaptive.target-duration"))
        unknown = parse_timedelta(dask.config.get("distributed.scheduler.unknown-task-duration"))
        tasks: Counter[Needs] = Counter()
        seconds: dict[Needs, float] = {}
        for (needs, prefix), count in self.counts.items():
            each = prefix.duration_average if prefix.duration_average > 0 else max(2 * prefix.max_exec_time, unknown)
            tasks[needs] += count
            seconds[needs] = seconds.get(needs, 0) + count * each
        threads = {needs: min(count, math.ceil(seconds[needs] / target)) for needs, count in tasks.items()}
        if time.monotonic() < self.results_wait_until and not any(threads.values()):
            threads[()] = 1
        return [{"resources": dict(needs), "threads": count} for needs, count in threads.items()]

    def describe(self, worker: Any) -> dict[str, Any]:
        now = time.monotonic()
        if work_of(worker) or worker.address not in self.last_busy:
            self.last_busy[worker.address] = now
        return {
            "name": str(worker.name),
            "host": worker.host,
            "threads": worker.nthreads,
            "resources": worker.resources,
            "memory_limit": worker.memory_limit or 0,
            "stored": worker.nbytes,
            "busy": bool(work_of(worker)),
            "idle_seconds": now - self.last_busy[worker.address],
            "closing": worker.status.name.startswith("clos"),
        }


def work_of(worker: Any) -> str:
    """Says what keeps a worker busy, or returns an empty string if it is idle."""
    if worker.actors:
        return "it holds an actor"
    return "it is running a task" if worker.processing else ""


async def retire(scheduler: Any, handles: list[str], force: bool) -> dict[str, str]:
    """Retires workers by name or host. Returns the reason for each one that stays."""
    # retire_workers waits for this lock, and a worker could be given a task meanwhile. So it is taken before the check.
    # The lock is re-entrant. It is also private, so some versions of Dask lack it.
    lock = getattr(scheduler, "_replica_lock", None)
    async with lock("retire-workers") if callable(lock) else contextlib.AsyncExitStack():
        wanted = set(handles)
        asked = {w: h for w in scheduler.workers.values() for h in (str(w.name), w.host) if h in wanted}
        refused = {w: work_of(w) for w in asked if work_of(w) and not force}
        refused.update({w: "it is being retired" for w in asked if w.status.name == "closing_gracefully"})
        going = [w for w in asked if w not in refused]
        holders = [w for w in going if w.has_what]
        if holders and not scheduler.running.difference(going):
            refused[max(holders, key=lambda w: w.nbytes)] = LAST_HOLDER
        addresses = [w.address for w in going if w not in refused]
        retired = await scheduler.retire_workers(addresses, close_workers=True) if addresses else {}
    return {h: refused.get(w, "its results could not be moved") for w, h in asked.items() if w.address not in retired}


def pods_named_by(name: Any) -> set[str]:
    """Returns the pods that a worker may be named after. With several processes, a name ends in a number."""
    stem, _, number = str(name).rpartition("-")
    return {str(name), stem} if number.isdigit() else {str(name)}


class Door:
    """Turns away the workers of pods that podscale has withdrawn.

    Neither method yields between its check and its effect, so a worker either joins or is barred, and never both.
    """

    def __init__(self, scheduler: Any) -> None:
        self.scheduler = scheduler
        self.barred: set[str] = set()
        self.add_worker = scheduler.handlers["register-worker"]
        scheduler.handlers["register-worker"] = self.register

    async def register(self, comm: Any, **worker: Any) -> Any:
        if self.barred.isdisjoint(pods_named_by(worker.get("name"))):
            return await self.add_worker(comm, **worker)
        return await comm.write({"status": "error", "message": "podscale has withdrawn this pod", "time": time.time()})

    def bar(self, pods: set[str]) -> set[str]:
        """Bars those of some pods that have no worker here, and returns the others."""
        joined = {pod for worker in self.scheduler.workers.values() for pod in pods_named_by(worker.name)}
        self.barred |= pods - joined
        return pods & joined


class Guarded(web.RequestHandler):  # type: ignore[misc]
    def prepare(self) -> None:
        given = self.request.headers.get("Authorization", "").encode()
        if not hmac.compare_digest(given, ("Bearer " + os.environ["PODSCALE_TOKEN"]).encode()):
            raise web.HTTPError(401)


class Withdrawals(Guarded):
    def initialize(self, door: Door) -> None:
        self.door = door

    def post(self) -> None:
        self.write({"joined": sorted(self.door.bar(set(json.loads(self.request.body)["pods"])))})


class Workers(Guarded):
    def initialize(self, ledger: Ledger) -> None:
        self.ledger = ledger

    def get(self) -> None:
        self.ledger.last_asked = time.monotonic()
        workers = [self.ledger.describe(worker) for worker in self.ledger.scheduler.workers.values()]
        self.write({"workers": workers, "demand": self.ledger.demand()})

    async def post(self) -> None:
        request = json.loads(self.request.body)
        handles, pod = request["workers"], request.get("pod")
        # A pod that retires itself may give its IP address, which it shares with other pods on the host's network.
        # So workers that are named after the pod come first.
        workers = self.ledger.scheduler.workers.values()
        named = [str(w.name) for w in workers if pod in pods_named_by(w.name)]
        refused = await retire(self.ledger.scheduler, named or handles, request["force"])
        if request["force"] and LAST_HOLDER in refused.values():
            self.ledger.results_wait_until = time.monotonic() + 5  # Its pre-stop hook asks again each second.
        self.write({"refused": refused})


class Usage(Guarded):
    def initialize(self, ledger: Ledger) -> None:
        self.ledger = ledger

    def get(self) -> None:
        scheduler = self.ledger.scheduler
        # A task that has asked for a client leaves it on its worker for good.
        clients = [name for name in scheduler.client_comms if not (scheduler.workers and WORKERS_CLIENT.match(name))]
        datasets = [str(name) for name in getattr(scheduler.extensions.get("publish"), "datasets", ())]
        usage = {"clients": sorted(clients), "datasets": sorted(datasets), "has_tasks": bool(scheduler.tasks)}
        self.write({**usage, "events": self.ledger.events})


async def close_when_abandoned(ledger: Ledger, seconds: float) -> None:
    """Closes the scheduler, and with it the workers, once no autoscaler has called for so many seconds."""
    while (left := ledger.last_asked + seconds - time.monotonic()) > 0:
        await asyncio.sleep(left)
        await asyncio.sleep(1)  # If the event loop was busy, a request may be waiting. This lets it in first.
    print(f"podscale: closing, since no autoscaler has called for {seconds:g} seconds", flush=True)
    await ledger.scheduler.close()


def isolate_tls_failures(scheduler: Any) -> None:
    """Keeps the loss of one TLS connection from breaking all others of the scheduler or of a worker.

    After a write to a peer that has gone, some versions of Python leave the error in OpenSSL's queue for the thread.
    Every later read on any connection then fails with it.
    """

    class ClearErrors(WorkerPlugin):  # type: ignore[misc]  # A local class is sent to the workers with its code.
        def setup(self, worker: Any) -> None:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)

            def clearing(method: Any) -> Any:
                def call(*args: Any, **keywords: Any) -> Any:
                    try:
                        return method(*args, **keywords)
                    except OSError as error:
                        if not isinstance(error, ssl.SSLError):
                            with contextlib.suppress(ssl.SSLError):
                                context.set_ciphers("none")  # This fails, and Python then empties the queue.
                        raise

                return call

            for name in ("read", "write", "send", "do_handshake"):
                setattr(ssl.SSLSocket, name, clearing(getattr(ssl.SSLSocket, name)))

    scheduler.worker_plugins["podscale-tls"] = cloudpickle.dumps(ClearErrors())
    ClearErrors().setup(None)


def dask_setup(scheduler: Any) -> None:
    """Dask calls this when the scheduler starts."""
    ledger = Ledger(scheduler)
    if seconds := os.environ.get("PODSCALE_ABANDON_SECONDS"):
        scheduler.loop.add_callback(close_when_abandoned, ledger, float(seconds))
    scheduler.add_plugin(ledger)
    routes = [
        ("/workers", Workers, {"ledger": ledger}),
        ("/usage", Usage, {"ledger": ledger}),
        ("/withdrawals", Withdrawals, {"door": Door(scheduler)}),
    ]
    tls = None
    if os.environ.get("PODSCALE_SCHEME") == "tls":
        if not scheduler.security.require_encryption:
            raise SystemExit("podscale: the file asks for TLS, and something on the head has turned it off")
        isolate_tls_failures(scheduler)
        tls = scheduler.security.get_listen_args("scheduler")["ssl_context"]
    web.Application(routes, log_function=lambda _: None).listen(PORT, ssl_options=tls)
