"""A KubeCluster's pods, autoscaler and ports. Every call here blocks."""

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

SCHEDULER_PORT, DASHBOARD_PORT = 8786, 8787


def open_cluster(command: Command) -> Cluster:
    return Cluster(command.target, name=command.name, namespace=command.namespace, context=command.context, kubeconfig=command.kubeconfig)


def pinned(name: str, place: Mapping[str, str | None]) -> Command:
    """Each call is a process of its own, which would follow a change of the kubeconfig's context to another cluster."""
    with contextlib.closing(Host(_programs.find(_programs.PLUGIN), messages.Config(cluster=name, **place))) as host:
        return Command(name, name, host.pinned.namespace, host.pinned.context, host.pinned.kubeconfig)


class Remote:
    def __init__(self) -> None:
        self._cleanup = contextlib.ExitStack()
        self._lock = threading.Lock()  # a close waits for a start that is under way
        self._owner = os.getpid()

    def start(
        self,
        source: _file.Source,
        node_config: Mapping[str, Any],
        where: Command,
        overrides: Mapping[str, float],
        n_workers: int | None,
        timeout: float | None,
    ) -> None:
        with self._lock, tempfile.TemporaryDirectory(prefix="podscale-") as folder:
            file = _file.write(Path(folder), source, node_config, where, overrides)
            self.name, block = file.content["cluster_name"], file.content.get("provider") or {}
            command = pinned(self.name, {key: getattr(where, key) or block.get(key) for key in ("namespace", "context", "kubeconfig")})
            self.cluster = open_cluster(command)
            with contextlib.suppress(NotFoundError):
                self.cluster.status()
                raise ConflictError(
                    f"cluster {self.name} exists, and closing this one would end it; pass another name, or `podscale down` it"
                )
            self._cleanup.callback(self.cluster.down)
            status = open_cluster(dataclasses.replace(command, target=str(file.path))).up(timeout=timeout)
            most = int(file.content.get("max_workers") or 0) or math.inf
            self.limits = {name: int(min(workers.max, most)) for name, workers in status.types.items()}
            if n_workers is not None or not file.has_sizes:
                self.cluster.scale(self.sizes(None, n_workers or 0, n_workers or 0))
            self._cleanup.callback(Service(command, "autoscale", ["--metrics-address=off"]).close)
            forward = Forward(command, [(0, SCHEDULER_PORT), (0, DASHBOARD_PORT)])
            self._cleanup.callback(forward.close)
            self.ports = forward.local_ports

    def sizes(self, group: str | None, least: float, most: float) -> dict[str, Size]:
        group = group or next(iter(self.limits), "")
        if group not in self.limits:
            raise InvalidError(f"cluster {self.name} has no worker group {group!r}; it has: {', '.join(self.limits) or 'none'}")
        limit = self.limits[group]
        most = limit if most == math.inf else most
        if max(least, most) > limit:
            raise InvalidError(f"{max(least, most)} workers are above the maximum of {limit} for {group}; raise max_workers")
        return {group: (int(least), int(most))}

    def close(self) -> None:
        if os.getpid() == self._owner:  # not a forked copy
            with self._lock:
                self._cleanup.close()
