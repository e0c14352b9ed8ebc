"""What `up` would change, as `podscale diff -o json` gives it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class MountChange:
    """A mounted file, by its path on the nodes, that would be "created", "changed" or "deleted"."""

    path: str
    action: str


@dataclass(frozen=True)
class ObjectChange:
    """An object that would be "created", "changed" or "deleted"."""

    kind: str
    name: str
    action: str


@dataclass(frozen=True)
class NodeChange:
    """A node that does not match the new file, and would be "replaced", "removed" or "kept"."""

    id: str
    type: str
    action: str
    reason: str


@dataclass(frozen=True)
class Diff:
    """What `up` would change. `file` is a unified diff from the stored file to the new one.

    `nodes` may have entries although `differs` is False, since the outdated nodes of an earlier `up` stay for a while.
    """

    differs: bool
    file: str
    mounts: Sequence[MountChange]
    objects: Sequence[ObjectChange]
    nodes: Sequence[NodeChange]


def read_diff(diff: Mapping[str, Any]) -> Diff:
    return Diff(
        differs=diff["differs"],
        file=diff.get("file", ""),
        mounts=[MountChange(entry["path"], entry["action"]) for entry in diff.get("mounts", ())],
        objects=[ObjectChange(entry["kind"], entry["name"], entry["action"]) for entry in diff.get("objects", ())],
        nodes=[NodeChange(node["id"], node["type"], node["action"], node["reason"]) for node in diff.get("nodes", ())],
    )
