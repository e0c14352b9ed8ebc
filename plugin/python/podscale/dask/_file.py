"""The cluster file that a KubeCluster runs."""

from __future__ import annotations

import dataclasses
import json
import os
import uuid
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Union

import distributed
import yaml

from podscale._command import Command
from podscale._errors import InvalidError

Source = Union[str, "os.PathLike[str]", Mapping[str, Any], None]

DEFAULT_MAX_WORKERS = 100
# The scheduler gets a worker's pod without these.
WORKERS_ONLY = ("gpu", "limits", "command", "args")


@dataclasses.dataclass(frozen=True)
class File:
    path: Path
    content: dict[str, Any]
    # A pod or keywords say nothing of size, so the cluster then starts with a fixed one.
    has_sizes: bool


def from_keywords(node_config: Mapping[str, Any]) -> dict[str, Any]:
    worker = {"image": f"daskdev/dask:{distributed.__version__}", "cpu": 1, "memory": "2Gi", **node_config}
    scheduler = {key: value for key, value in worker.items() if key not in WORKERS_ONLY}
    types = {"scheduler": {"node_config": scheduler}, "worker": {"node_config": worker}}
    return {"framework": "dask", "max_workers": DEFAULT_MAX_WORKERS, "head_node_type": "scheduler", "available_node_types": types}


def is_pod(path: Path) -> bool:
    try:
        return "containers" in yaml.load(path.read_bytes(), yaml.BaseLoader)["spec"]
    except (OSError, yaml.YAMLError, LookupError, TypeError, RecursionError):  # podscale says what is wrong, if anything is
        return False


def write(folder: Path, source: Source, node_config: Mapping[str, Any], where: Command, overrides: Mapping[str, float]) -> File:
    """Has podscale turn any form into today's, and then sets some keys at its top level."""
    if source is not None and node_config:
        raise TypeError(f"{', '.join(node_config)}: a pod is described by keywords or by a file or spec, not by both")
    if source is None or isinstance(source, Mapping):
        given = folder / "KubeCluster.json"
        given.write_text(json.dumps(from_keywords(node_config) if source is None else dict(source), indent=1, ensure_ascii=False), "utf-8")
    else:
        given = Path(source).expanduser().absolute()
    has_sizes = source is not None and not is_pod(given)
    if not has_sizes:
        where = dataclasses.replace(where, name=where.name or f"dask-{uuid.uuid4().hex[:8]}")
        overrides = {"max_workers": DEFAULT_MAX_WORKERS, **overrides}
    # The tree keeps each value as it was typed.
    root = yaml.compose(dataclasses.replace(where, target=str(given)).text("convert", output="yaml"))
    root.value = [pair for pair in root.value if pair[0].value not in overrides] + yaml.compose(yaml.safe_dump(dict(overrides))).value
    path = folder / "cluster.yaml"
    path.write_text(yaml.serialize(root), "utf-8")
    content = yaml.load(path.read_bytes(), yaml.BaseLoader)
    if content.get("framework") != "dask":
        raise InvalidError(f"{given} is not a Dask cluster: it lacks `framework: dask`")
    return File(path, content, has_sizes)
