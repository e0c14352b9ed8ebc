"""distributed's Cluster, scaled by podscale's autoscaler."""

from __future__ import annotations

import asyncio
import functools
import math
import os
import warnings
import weakref
from collections.abc import Generator, Mapping
from datetime import timedelta
from typing import Any, Union

from dask.utils import parse_timedelta
from distributed.core import Status, rpc
from distributed.deploy.cluster import Cluster
from distributed.utils import NoOpAwaitable, format_dashboard_link

from podscale import _cluster
from podscale._cluster import Size
from podscale._command import Command
from podscale._errors import ConflictError
from podscale.dask._file import Source
from podscale.dask._remote import DASHBOARD_PORT, SCHEDULER_PORT, Remote

Span = Union[float, str, timedelta]

# Of Dask's own Adaptive, which does not run here.
TUNING = ("interval", "wait_count", "target_duration")


class KubeCluster(Cluster):  # type: ignore[misc]
    """A Dask cluster of pods, which is taken down when it is closed or its program ends.

    source: a cluster file of any form, a worker pod's file, or either as a dict. Without one, the further keywords
        (image, cpu, memory, gpu, env, ...) describe the pods, as a node_config's shorthand does.
    n_workers: the size to start with. A cluster file autoscales within its own limits unless this is given.
    max_workers: the most workers of all groups. The default is the cluster file's, or else 100.
    idle_timeout: how long a worker may be idle while the cluster adapts.
    abandon_timeout: how long the pods outlive a program that was killed, or has lost its connection. None is for ever.
    timeout: how long the cluster may take to start.

    A span of time is seconds, a timedelta, or a text such as "10 minutes".
    """

    def __init__(
        self,
        source: Source = None,
        *,
        name: str | None = None,
        namespace: str | None = None,
        context: str | None = None,
        kubeconfig: str | os.PathLike[str] | None = None,
        n_workers: int | None = None,
        max_workers: int | None = None,
        idle_timeout: Span | None = None,
        abandon_timeout: Span | None = "10 minutes",
        timeout: Span | None = "10 minutes",
        asynchronous: bool = False,
        loop: Any = None,
        **node_config: Any,
    ) -> None:
        self._asynchronous = asynchronous
        super().__init__(asynchronous=asynchronous, loop=loop, name=name, quiet=True)
        spans = {"idle_timeout_minutes": idle_timeout, "abandon_timeout_minutes": abandon_timeout}
        overrides = {key: parse_timedelta(span) / 60 for key, span in spans.items() if span is not None}
        if max_workers is not None:
            overrides["max_workers"] = max_workers
        where = Command("", name, namespace, context, os.fspath(kubeconfig) if kubeconfig else None)
        self._remote = Remote()
        self._launch = functools.partial(self._remote.start, source, node_config, where, overrides, n_workers, parse_timedelta(timeout))
        self._finalize = weakref.finalize(self, self._remote.close)  # also when the interpreter exits
        self._starting: asyncio.Future[None] | None = None
        self._resizing: asyncio.Future[None] | None = None
        if not asynchronous:
            self._start_blocking()

    def _start_blocking(self) -> None:
        try:
            self.status = Status.starting
            self._loop_runner.start()
            self._launch()  # in this thread, so that Ctrl-C reaches it
            self.sync(self._connect)
        except BaseException:
            self.close()
            raise

    async def _start(self) -> None:
        try:
            self.status = Status.starting
            await asyncio.to_thread(self._launch)
            await self._connect()
        except BaseException:
            await self._close()
            raise

    async def _connect(self) -> None:
        self.name = self._remote.name
        self.scheduler_comm = rpc(f"tcp://127.0.0.1:{self._remote.ports[SCHEDULER_PORT]}")
        await super()._start()

    def __await__(self) -> Generator[Any, None, KubeCluster]:
        if self.status == Status.created:
            self.status, self._starting = Status.starting, asyncio.ensure_future(self._start())
        if self._starting:
            yield from self._starting.__await__()
        return self

    async def _close(self) -> None:
        try:
            await super()._close()
        finally:
            await asyncio.to_thread(self._remote.close)

    def close(self, timeout: float | None = None) -> Any:
        """Takes the cluster down, and waits until it is gone."""
        if self.asynchronous:
            return self.sync(self._close, callback_timeout=timeout)
        try:
            super().close(timeout)
        finally:
            self._finalize()
            if not self._asynchronous:
                self._loop_runner.stop()
        return None

    @property
    def podscale(self) -> _cluster.Cluster:
        """The same cluster for podscale's own calls. Its `status()` says why a worker is missing."""
        return self._remote.cluster

    @property
    def dashboard_link(self) -> str:
        return format_dashboard_link("127.0.0.1", self._remote.ports[DASHBOARD_PORT]) if self.status == Status.running else ""

    def scale(self, n: int, worker_group: str | None = None) -> Any:
        """Keeps a group, by default the first, at a size. A worker above it goes once it is idle and its results have moved."""
        return self._resize(self._running().sizes(worker_group, n, n))

    def adapt(self, minimum: int = 0, maximum: float | None = None, worker_group: str | None = None, **tuning: Any) -> Any:
        """Lets a group follow demand within bounds. With no arguments, every group does, within the cluster's own limits."""
        if unknown := tuning.keys() - TUNING:
            raise TypeError(f"adapt() takes minimum, maximum and worker_group, not {', '.join(sorted(unknown))}")
        if tuning:
            warnings.warn(f"{', '.join(tuning)}: no effect, since podscale scales this cluster; see idle_timeout", stacklevel=2)
        remote = self._running()
        if (minimum, maximum, worker_group) == (0, None, None):
            return self._resize(dict.fromkeys(remote.limits, "auto"))
        return self._resize(remote.sizes(worker_group, minimum, math.inf if maximum is None else maximum))

    def _running(self) -> Remote:
        if self.status != Status.running:
            raise ConflictError(f"this KubeCluster is {self.status.name}, and only a running one can be scaled")
        return self._remote

    def _resize(self, sizes: Mapping[str, Size]) -> Any:
        """As with Dask's own clusters, the result may be awaited, and need not be."""
        if not self.asynchronous:
            self._remote.cluster.scale(sizes)
            return NoOpAwaitable()
        earlier = self._resizing

        async def resize() -> None:
            if earlier:
                await asyncio.wait([earlier])  # the last call must be the one that stands
            await asyncio.to_thread(self._remote.cluster.scale, sizes)

        self._resizing = asyncio.ensure_future(resize())
        return self._resizing
