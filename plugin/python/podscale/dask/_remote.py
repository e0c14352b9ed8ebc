"""Starts and stops a KubeCluster's pods, autoscaler and port forwards. Every call in this module blocks."""

from __future__ import annotations

import contextlib
import dataclasses
import math
import os
import tempfile
import threading
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from podscale import _programs
from podscale._cluster import Cluster, Size
from podscale._command import Command, Forward, Service
from podscale._errors import ConflictError, InvalidError, NotFoundError
from podscale._host import Host
from podscale._wire import messages
from podscale.dask import _file

SCHEDULER_PORT = 8786
DASHBOARD_PORT = 8787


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

    def start(
        self,
        source: _file.Source,
        node_config: Mapping[str, Any],
        unpinned: Command,
        overrides: Mapping[str, float],
        n_workers: int | None,
        timeout: float | None,
    ) -> None:
        """Creates the cluster, and starts its autoscaler and port forwards. `close` undoes as much as was done."""
        with self._lock, tempfile.TemporaryDirectory(prefix="podscale-") as folder:
            file = _file.write(Path(folder), source, node_config, unpinned, overrides, timeout)
            self.name = file.content["cluster_name"]
            provider_block = file.content.get("provider") or {}
            keys = ("namespace", "context", "kubeconfig")
            connection = {key: getattr(unpinned, key) or provider_block.get(key) for key in keys}
            command = pinned_command(self.name, connection)
            self.cluster = open_cluster(command)
            self._refuse_existing_cluster()
            self._cleanup.callback(self.cluster.down)
            status = open_cluster(dataclasses.replace(command, target=str(file.path))).up(timeout=timeout)
            cluster_max = int(file.content.get("max_workers") or 0) or math.inf
            self.limits = {name: int(min(workers.max, cluster_max)) for name, workers in status.types.items()}
            if n_workers is not None or not file.has_sizes:
                self.cluster.scale(self.sizes(None, n_workers or 0, n_workers or 0))
            autoscaler = Service(command, "autoscale", ["--metrics-address=off"])
            self._cleanup.callback(autoscaler.close)
            forward = Forward(command, [(0, SCHEDULER_PORT), (0, DASHBOARD_PORT)])
            self._cleanup.callback(forward.close)
            self.ports = forward.local_ports

    def _refuse_existing_cluster(self) -> None:
        try:
            self.cluster.status()
        except NotFoundError:
            return
        raise ConflictError(
            f"cluster {self.name} exists, and closing this one would end it; pass another name, or `podscale down` it"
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
