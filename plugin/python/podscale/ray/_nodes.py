"""A cache of nodes, which serves Ray's many reads of single nodes."""

from __future__ import annotations

import dataclasses
import logging
import threading
import time
from collections.abc import Iterable, Mapping, Sequence

from podscale._errors import NotFoundError
from podscale.provider import Node, Provider

log = logging.getLogger("ray.podscale")  # Ray's monitor only records the loggers under "ray".

# How long a deleted node stays in the cache. Ray keeps asking about a node for a while after it has gone, and
# abandons a whole pass of its autoscaler if that raises an error.
KEEP_DELETED_SECONDS = 30 * 60


class NodeCache:
    """The nodes of the last list, updated with this process's own writes."""

    def __init__(self, provider: Provider) -> None:
        self._provider = provider
        self._known: dict[str, Node] = {}
        self._gone_since: dict[str, float] = {}
        # The lock is held throughout a read from the plugin, so that a stale response never overwrites a later write.
        self._lock = threading.Lock()

    def refresh(self) -> Sequence[Node]:
        """Lists the nodes in every state, and updates the cache."""
        with self._lock:
            nodes = self._provider.list(all=True)
            now = time.monotonic()
            for node in nodes:
                self._store(node)
            for node_id in self._known.keys() - {node.id for node in nodes}:
                gone_since = self._gone_since.setdefault(node_id, now)
                if now - gone_since > KEEP_DELETED_SECONDS:
                    del self._known[node_id], self._gone_since[node_id]
                else:
                    self._mark_terminating(node_id)
        return nodes

    def fetch(self, node_id: str) -> Node:
        """Reads one node from the plugin, and updates the cache."""
        with self._lock:
            try:
                self._store(self._provider.get(node_id))
            except NotFoundError:
                if node_id not in self._known:
                    raise
                self._mark_terminating(node_id)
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
                self._mark_terminating(node_id)

    def _mark_terminating(self, node_id: str) -> None:
        if (node := self._known.get(node_id)) and node.alive:
            self._known[node_id] = dataclasses.replace(node, state="terminating", ready=False)

    def _store(self, node: Node) -> None:
        """Stores a node, and logs its fault if that is new."""
        before = self._known.get(node.id)
        if node.fault and not (before and before.fault and before.fault.kind == node.fault.kind):
            log.warning("node %s is %s: %s", node.id, node.state, node.fault.message)
        if before and before.internal_ip and not node.internal_ip:  # A pod loses its address when it ends.
            node = dataclasses.replace(node, internal_ip=before.internal_ip)
        self._known[node.id] = node
