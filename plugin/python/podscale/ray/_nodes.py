"""Answers Ray's many reads of single nodes from the last list and this process's own writes."""

from __future__ import annotations

import dataclasses
import logging
import threading
import time
from collections.abc import Iterable, Mapping, Sequence

from podscale._errors import NotFoundError
from podscale.provider import Node, Provider

log = logging.getLogger("ray.podscale")  # Ray's monitor keeps what is logged under its name

# Ray asks about a node for a while after it has gone, and loses a whole pass if that fails.
REMEMBER_SECONDS = 30 * 60


class Nodes:
    def __init__(self, provider: Provider) -> None:
        self._provider = provider
        self._known: dict[str, Node] = {}
        self._gone_since: dict[str, float] = {}
        # It is held while a read is under way, so that an older answer never replaces a write.
        self._lock = threading.Lock()

    def refresh(self) -> Sequence[Node]:
        """Lists the nodes in every state."""
        with self._lock:
            nodes, now = self._provider.list(all=True), time.monotonic()
            for node in nodes:
                self._learn(node)
            for node_id in self._known.keys() - {node.id for node in nodes}:
                if now - self._gone_since.setdefault(node_id, now) > REMEMBER_SECONDS:
                    del self._known[node_id], self._gone_since[node_id]
                else:
                    self._end(node_id)
        return nodes

    def fetch(self, node_id: str) -> Node:
        """Reads one node anew."""
        with self._lock:
            try:
                self._learn(self._provider.get(node_id))
            except NotFoundError:
                if node_id not in self._known:
                    raise
                self._end(node_id)
            return self._known[node_id]

    def get(self, node_id: str) -> Node:
        return self._known.get(node_id) or self.fetch(node_id)

    def created(self, nodes: Iterable[Node]) -> None:
        with self._lock:
            for node in nodes:
                self._known.setdefault(node.id, node)

    def set_tags(self, node_id: str, tags: Mapping[str, str]) -> None:
        self._provider.set_tags(node_id, tags)
        with self._lock:
            if node := self._known.get(node_id):
                self._known[node_id] = dataclasses.replace(node, tags={**node.tags, **tags})

    def terminate(self, ids: Sequence[str]) -> None:
        self._provider.terminate(*ids)
        with self._lock:
            for node_id in ids:
                self._end(node_id)

    def _end(self, node_id: str) -> None:
        if (node := self._known.get(node_id)) and node.alive:
            self._known[node_id] = dataclasses.replace(node, state="terminating", ready=False)

    def _learn(self, node: Node) -> None:
        before = self._known.get(node.id)
        if node.fault and not (before and before.fault and before.fault.kind == node.fault.kind):
            log.warning("node %s is %s: %s", node.id, node.state, node.fault.message)
        if before and before.internal_ip and not node.internal_ip:  # a pod gives its address up as it ends
            node = dataclasses.replace(node, internal_ip=before.internal_ip)
        self._known[node.id] = node
