"""Starts and stops a KubeCluster's pods, autoscaler and port forwards. Every call in this module blocks."""

from __future__ import annotations

import contextlib
import dataclasses
import math
import os
import tempfile
import threading
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from podscale import _programs
from podscale._cluster import Cluster, Size
from podscale._command import Command, Forward, Service, timeout_flag
from podscale._errors import ConflictError, InvalidError, NotFoundError, WaitTimeoutError
from podscale._host import Host
from podscale._status import Status
from podscale._wire import messages
from podscale.dask import _file

SCHEDULER_PORT = 8786
DASHBOARD_PORT = 8787
HEAD_POLL_SECONDS = 0.5
CONNECTION_KEYS = ("namespace", "context", "kubeconfig")
TLS_OPTIONS = {"tls_ca_file": "CA_FILE", "tls_client_cert": "CLIENT__CERT", "tls_client_key": "CLIENT__KEY"}


def time_left(deadline: float | None) -> float | None:
    return None if deadline is None else deadline - time.monotonic()


def open_cluster(command: Command) -> Cluster:
    return Cluster(
        command.target,
        name=command.name,
        namespace=command.namespace,
        context=command.context,
        kubeconfig=command.kubeconfig,
    )


def pinned_command(name: str, connection: Mapping[str, str | None]) -> Command:
    """Returns a command whose namespace, context and kubeconfig are all explicit.

    Each call is a new process. Without this, a call would go to another Kubernetes cluster if the user had changed
    the kubeconfig's current context in the meantime.
    """
    config = messages.Config(cluster=name, **connection)
    with contextlib.closing(Host(_programs.find(_programs.PLUGIN), config)) as host:
        return Command(name, name, host.pinned.namespace, host.pinned.context, host.pinned.kubeconfig)


class Remote:
    """The parts of a KubeCluster that are outside this process."""

    def __init__(self) -> None:
        self._cleanup = contextlib.ExitStack()
        self._lock = threading.Lock()  # This makes `close` wait for a `start` that is under way.
        self._owner_pid = os.getpid()
        self.take_down = False  # This says whether `close` takes the cluster down.
        self.tls_files: dict[str, str] = {}  # These are options of Dask's Security, if the cluster has TLS.

    def start(
        self,
        source: _file.Source,
        node_config: Mapping[str, Any],
        unpinned: Command,
        overrides: Mapping[str, float],
        n_workers: int | None,
        timeout: float | None,
        *,
        detach: bool,
        autoscaler_image: str | None,
    ) -> None:
        """Creates the cluster, and starts its autoscaler and port forwards. `close` undoes as much as was done."""
        with self._lock, tempfile.TemporaryDirectory(prefix="podscale-") as folder:
            file = _file.write(Path(folder), source, node_config, unpinned, overrides, timeout)
            self.name = file.content["cluster_name"]
            provider_block = file.content.get("provider") or {}
            connection = {key: getattr(unpinned, key) or provider_block.get(key) for key in CONNECTION_KEYS}
            command = pinned_command(self.name, connection)
            self.cluster = open_cluster(command)
            self._refuse_existing_cluster()
            self.take_down = True  # A cluster that fails to start goes, even if it was meant to stay.
            self._cleanup.callback(self._down_if_asked)
            by_file = open_cluster(dataclasses.replace(command, target=str(file.path)))
            status = by_file.up(detach=detach, autoscaler_image=autoscaler_image, timeout=timeout)
            cluster_max = int(file.content.get("max_workers") or 0) or math.inf
            self.limits = {name: int(min(workers.max, cluster_max)) for name, workers in status.types.items()}
            if n_workers is not None or not file.has_sizes:
                self.cluster.scale(self.sizes(None, n_workers or 0, n_workers or 0))
            if not detach:
                self._autoscale(command)
            self._forward(command)
            self._fetch_certificates(status)

    def attach(self, name: str, unpinned: Command, timeout: float | None) -> None:
        """Starts port forwards to a cluster that is up, and an autoscaler unless the cluster has its own."""
        deadline = None if timeout is None else time.monotonic() + timeout
        with self._lock:
            self.name = name
            command = pinned_command(name, {key: getattr(unpinned, key) for key in CONNECTION_KEYS})
            self.cluster = open_cluster(command)
            status = self._status(deadline)
            if status.framework != "dask":
                raise InvalidError(f"cluster {name} is not a Dask cluster: its framework is {status.framework}")
            # The status has the bounds of earlier scale calls, which this process may widen again.
            limits = command.run("get", [timeout_flag(time_left(deadline))]).get("maxWorkers", {})
            self.limits = {group: limits.get(group, workers.max) for group, workers in status.types.items()}
            self._cleanup.callback(self._down_if_asked)
            if not status.detached:
                self._autoscale(command)
            status = self._await_scheduler(status, deadline)
            self._forward(command)
            self._fetch_certificates(status)

    def _status(self, deadline: float | None) -> Status:
        status = self.cluster.status(timeout=time_left(deadline))
        for reason in status.reasons:
            if reason.code == "closing":
                raise NotFoundError(f"cannot attach to cluster {self.name}: {reason.message}")
        return status

    def _await_scheduler(self, status: Status, deadline: float | None) -> Status:
        """Waits for a scheduler that is being replaced, as one is that has closed after its abandon timeout."""
        while not (status.head and status.head.ready):
            time.sleep(HEAD_POLL_SECONDS)
            if deadline is not None and time.monotonic() >= deadline:
                reasons = "".join(f"; {reason.message}" for reason in status.reasons)
                raise WaitTimeoutError(f"timed out waiting for the scheduler of cluster {self.name}{reasons}")
            status = self._status(deadline)
        return status

    def _fetch_certificates(self, status: Status) -> None:
        if not (status.head and status.head.tls):
            return
        env = self.cluster.client_env(self._cleanup.enter_context(tempfile.TemporaryDirectory(prefix="podscale-")))
        self.tls_files = {option: env["DASK_DISTRIBUTED__COMM__TLS__" + key] for option, key in TLS_OPTIONS.items()}

    def _autoscale(self, command: Command) -> None:
        self._cleanup.callback(Service(command, "autoscale", ["--metrics-address=off"]).close)

    def _forward(self, command: Command) -> None:
        forward = Forward(command, [(0, SCHEDULER_PORT), (0, DASHBOARD_PORT)])
        self._cleanup.callback(forward.close)
        self.ports = forward.local_ports

    def _down_if_asked(self) -> None:
        if self.take_down:
            self.cluster.down()

    def _refuse_existing_cluster(self) -> None:
        try:
            self.cluster.status()
        except NotFoundError:
            return
        raise ConflictError(
            f"cluster {self.name} exists; attach to it with KubeCluster.from_name, pass another name, "
            "or `podscale down` it"
        )

    def sizes(self, group: str | None, minimum: float, maximum: float) -> dict[str, Size]:
        """Checks the bounds for a worker group, by default the first, and returns them for `Cluster.scale`."""
        group = group or next(iter(self.limits), "")
        if group not in self.limits:
            known = ", ".join(self.limits) or "none"
            raise InvalidError(f"cluster {self.name} has no worker group {group!r}; it has: {known}")
        limit = self.limits[group]
        if maximum == math.inf:
            maximum = limit
        largest = max(minimum, maximum)
        if largest > limit:
            raise InvalidError(f"{largest} workers are above the maximum of {limit} for {group}; raise max_workers")
        return {group: (int(minimum), int(maximum))}

    def close(self) -> None:
        if os.getpid() == self._owner_pid:  # A forked process must not take down its parent's cluster.
            with self._lock:
                self._cleanup.close()
