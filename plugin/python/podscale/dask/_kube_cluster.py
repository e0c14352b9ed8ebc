"""An implementation of distributed's Cluster that podscale's autoscaler scales."""

from __future__ import annotations

import asyncio
import functools
import math
import os
import warnings
import weakref
from collections.abc import Callable, Generator, Mapping
from datetime import timedelta
from typing import Any, Union

from dask.utils import parse_timedelta
from distributed.core import Status, rpc
from distributed.deploy.cluster import Cluster
from distributed.security import Security
from distributed.utils import NoOpAwaitable, format_dashboard_link

from podscale import _cluster
from podscale._cluster import Size
from podscale._command import Command
from podscale._errors import ConflictError, InvalidError
from podscale.dask._file import Source
from podscale.dask._remote import DASHBOARD_PORT, SCHEDULER_PORT, Remote

Span = Union[float, str, timedelta]

# These options of Dask's own Adaptive class are accepted but ignored, because that class is not used here.
IGNORED_ADAPT_OPTIONS = ("interval", "wait_count", "target_duration")


class Default(str):
    """A default value, which can be told from the same value given by the caller."""


DEFAULT_ABANDON_TIMEOUT = Default("10 minutes")


class KubeCluster(Cluster):  # type: ignore[misc]
    """A Dask cluster of pods, which by default is taken down when it is closed or its program ends.

    source: the path of a cluster file in any supported format or of a worker's pod manifest, or either one as a dict.
        Without it, the remaining keywords (image, cpu, memory, gpu, env, ...) describe the pods, with the same keys
        as the shorthand of a node_config. The default image has this program's versions of Dask and Python.
    n_workers: the initial number of workers. If it is not given, a cluster file autoscales within its own limits.
    max_workers: the maximum number of workers over all groups. It defaults to the cluster file's, or else to 100.
    idle_timeout: how long a worker may be idle before it is removed, while the cluster adapts.
    abandon_timeout: how long the pods keep running after this program is killed or loses its connection.
        None means no limit, which is the default with shutdown_on_close=False.
    shutdown_on_close: if False, the cluster outlives this program, with an autoscaler that runs inside it.
        `from_name` attaches to it again.
    down_after_idle: how long nothing may use the cluster before it is taken down. An open KubeCluster uses it.
    max_lifetime: how long after its start the cluster is taken down, busy or not.
    autoscaler_image: an image with podscale, for the autoscaler of shutdown_on_close=False. None is needed.
    timeout: how long the cluster may take to start.

    A duration is a number of seconds, a timedelta, or a string such as "10 minutes".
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
        abandon_timeout: Span | None = DEFAULT_ABANDON_TIMEOUT,
        timeout: Span | None = "10 minutes",
        asynchronous: bool = False,
        loop: Any = None,
        shutdown_on_close: bool = True,
        down_after_idle: Span | None = None,
        max_lifetime: Span | None = None,
        autoscaler_image: str | None = None,
        **node_config: Any,
    ) -> None:
        self._prepare(name, shutdown_on_close, asynchronous, loop)
        if autoscaler_image and shutdown_on_close:
            raise InvalidError("autoscaler_image needs shutdown_on_close=False")
        if abandon_timeout is DEFAULT_ABANDON_TIMEOUT and not shutdown_on_close:
            abandon_timeout = None  # The cluster's data must survive an outage of its autoscaler.
        spans = {
            "idle_timeout_minutes": idle_timeout,
            "abandon_timeout_minutes": abandon_timeout,
            "down_after_idle_minutes": down_after_idle,
            "max_lifetime_minutes": max_lifetime,
        }
        overrides = {key: parse_timedelta(span) / 60 for key, span in spans.items() if span is not None}
        if max_workers is not None:
            overrides["max_workers"] = max_workers
        command = Command("", name, namespace, context, os.fspath(kubeconfig) if kubeconfig else None)
        start = functools.partial(self._remote.start, detach=not shutdown_on_close, autoscaler_image=autoscaler_image)
        self._begin(
            functools.partial(start, source, node_config, command, overrides, n_workers, parse_timedelta(timeout))
        )

    @classmethod
    def from_name(
        cls,
        name: str,
        *,
        namespace: str | None = None,
        context: str | None = None,
        kubeconfig: str | os.PathLike[str] | None = None,
        shutdown_on_close: bool = False,
        timeout: Span | None = "10 minutes",
        asynchronous: bool = False,
        loop: Any = None,
    ) -> KubeCluster:
        """Attaches to a Dask cluster that is up, however it was started. By default, closing leaves it running.

        Unless an autoscaler runs inside the cluster, this program runs one until it closes the KubeCluster.
        It raises `NotFoundError` if there is no such cluster, and `InvalidError` if it does not run Dask.
        """
        cluster: KubeCluster = cls.__new__(cls)
        cluster._prepare(name, shutdown_on_close, asynchronous, loop)
        command = Command("", name, namespace, context, os.fspath(kubeconfig) if kubeconfig else None)
        cluster._begin(functools.partial(cluster._remote.attach, name, command, parse_timedelta(timeout)))
        return cluster

    def _prepare(self, name: str | None, shutdown_on_close: bool, asynchronous: bool, loop: Any) -> None:
        self._asynchronous = asynchronous
        super().__init__(asynchronous=asynchronous, loop=loop, name=name, quiet=True)
        self._shutdown_on_close = shutdown_on_close
        self._remote = Remote()
        self._finalize = weakref.finalize(self, self._remote.close)  # This also runs when the interpreter exits.
        self._starting: asyncio.Future[None] | None = None
        self._resizing: asyncio.Future[None] | None = None

    def _begin(self, launch: Callable[[], None]) -> None:
        """Runs `launch` and connects, now or, if this cluster is asynchronous, when it is awaited."""
        self._launch = launch
        if not self._asynchronous:
            self._start_blocking()

    def _start_blocking(self) -> None:
        try:
            self.status = Status.starting
            self._loop_runner.start()
            self._launch()  # This runs in the caller's thread, so that Ctrl-C interrupts it.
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
        tls_files = self._remote.tls_files
        self.security = Security(require_encryption=bool(tls_files), **tls_files)  # A Client takes it from here.
        address = f"{'tls' if tls_files else 'tcp'}://127.0.0.1:{self._remote.ports[SCHEDULER_PORT]}"
        self.scheduler_comm = rpc(address, connection_args=self.security.get_connection_args("client"))
        await super()._start()
        self._remote.take_down = self._shutdown_on_close

    def __await__(self) -> Generator[Any, None, KubeCluster]:
        if self.status == Status.created:
            self.status = Status.starting
            self._starting = asyncio.ensure_future(self._start())
        if self._starting:
            yield from self._starting.__await__()
        return self

    async def _close(self) -> None:
        try:
            await super()._close()
        finally:
            await asyncio.to_thread(self._remote.close)

    def close(self, timeout: float | None = None) -> Any:
        """Takes the cluster down and waits until it is gone or, with shutdown_on_close=False, disconnects from it."""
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
        """The `podscale.Cluster` for this cluster. Its `status()` says why a worker is missing."""
        return self._remote.cluster

    @property
    def dashboard_link(self) -> str:
        """The local address of Dask's dashboard. It is empty unless the cluster is running."""
        if self.status != Status.running:
            return ""
        link: str = format_dashboard_link("127.0.0.1", self._remote.ports[DASHBOARD_PORT])
        return link

    def scale(self, n: int, worker_group: str | None = None) -> Any:
        """Keeps a worker group, by default the first, at `n` workers.

        A surplus worker is removed once it is idle and its results have been moved to other workers.
        """
        return self._resize(self._require_running().sizes(worker_group, n, n))

    def adapt(
        self, minimum: int = 0, maximum: float | None = None, worker_group: str | None = None, **tuning: Any
    ) -> Any:
        """Lets a worker group grow and shrink with demand, between `minimum` and `maximum`.

        With no arguments, every group does so, within the cluster's own limits.
        """
        if unknown := tuning.keys() - IGNORED_ADAPT_OPTIONS:
            raise TypeError(f"adapt() takes minimum, maximum and worker_group, not {', '.join(sorted(unknown))}")
        if tuning:
            message = f"{', '.join(tuning)}: no effect, since podscale scales this cluster; see idle_timeout"
            warnings.warn(message, stacklevel=2)
        remote = self._require_running()
        if (minimum, maximum, worker_group) == (0, None, None):
            return self._resize(dict.fromkeys(remote.limits, "auto"))
        return self._resize(remote.sizes(worker_group, minimum, math.inf if maximum is None else maximum))

    def _require_running(self) -> Remote:
        if self.status != Status.running:
            raise ConflictError(f"this KubeCluster is {self.status.name}, and only a running one can be scaled")
        return self._remote

    def _resize(self, sizes: Mapping[str, Size]) -> Any:
        """Makes a scale call. As with Dask's own clusters, awaiting the result is optional."""
        if not self.asynchronous:
            self._remote.cluster.scale(sizes)
            return NoOpAwaitable()
        earlier = self._resizing

        async def resize() -> None:
            if earlier:
                await asyncio.wait([earlier])  # Calls are applied in order, so that the last one wins.
            await asyncio.to_thread(self._remote.cluster.scale, sizes)

        self._resizing = asyncio.ensure_future(resize())
        return self._resizing
