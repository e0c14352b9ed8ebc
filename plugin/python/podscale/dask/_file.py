"""Builds the cluster file that a KubeCluster runs."""

from __future__ import annotations

import dataclasses
import json
import os
import sys
import uuid
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Union

import distributed
import yaml

from podscale._command import Command, timeout_flag
from podscale._errors import InvalidError

Source = Union[str, "os.PathLike[str]", Mapping[str, Any], None]

DEFAULT_MAX_WORKERS = 100
MAX_FILE_BYTES = 1 << 20
# The scheduler's pod is the same as a worker's, but without these keys.
WORKERS_ONLY = ("gpu", "limits", "command", "args")
NVIDIA_GPU = "nvidia.com/gpu"


@dataclasses.dataclass(frozen=True)
class File:
    """A cluster file on disk, with its parsed content."""

    path: Path
    content: dict[str, Any]
    # This is False if the source was a pod or keywords. Those give no limits, so the cluster starts at a fixed size.
    has_sizes: bool


def default_image() -> str:
    """Returns the image with this program's Dask and Python. Pickled functions break in another version of Python."""
    return f"ghcr.io/dask/dask:{distributed.__version__}-py{sys.version_info.major}.{sys.version_info.minor}"


def scheduler_config(worker: Mapping[str, Any]) -> dict[str, Any]:
    """Returns the scheduler's node_config: the worker's, without its command and its accelerators."""
    scheduler = {key: value for key, value in worker.items() if key not in WORKERS_ONLY}
    requests, limits = worker.get("requests") or {}, worker.get("limits") or {}
    tolerations = worker.get("tolerations") or []
    if not (isinstance(requests, Mapping) and isinstance(limits, Mapping) and isinstance(tolerations, (list, tuple))):
        return scheduler  # podscale reports the mistake.
    if requests:
        scheduler["requests"] = {name: size for name, size in requests.items() if "/" not in name}
    # Machines with accelerators are often tainted, and only a pod that asks for one is given the toleration.
    # The selector stays, since it may also say where the user's work is allowed to run.
    sizes = {NVIDIA_GPU: worker.get("gpu"), **requests, **limits}
    accelerators = [name for name, size in sizes.items() if "/" in name and size and size != "0"]
    taints = {NVIDIA_GPU if name.startswith("nvidia.com/") else name for name in accelerators}
    taints -= {toleration.get("key") for toleration in tolerations if isinstance(toleration, Mapping)}
    if worker.get("node_selector") and taints:
        added = [{"key": key, "operator": "Exists", "effect": "NoSchedule"} for key in sorted(taints)]
        scheduler["tolerations"] = [*tolerations, *added]
    return scheduler


def from_keywords(node_config: Mapping[str, Any]) -> dict[str, Any]:
    """Returns a cluster file with one scheduler and one type of worker, whose pods the keywords describe."""
    worker = {"image": default_image(), "cpu": 1, "memory": "2Gi", **node_config}
    types = {"scheduler": {"node_config": scheduler_config(worker)}, "worker": {"node_config": worker}}
    return {
        "framework": "dask",
        "max_workers": DEFAULT_MAX_WORKERS,
        "head_node_type": "scheduler",
        "available_node_types": types,
    }


def is_pod(path: Path) -> bool:
    try:
        if not path.is_file() or path.stat().st_size > MAX_FILE_BYTES:  # It may never end, as /dev/zero does not.
            return False
        return "containers" in yaml.load(path.read_bytes(), yaml.BaseLoader)["spec"]
    except (OSError, yaml.YAMLError, LookupError, TypeError, RecursionError):
        return False  # If the file is invalid, `podscale convert` will say why.


def source_path(folder: Path, source: Source, node_config: Mapping[str, Any]) -> Path:
    """Returns the path of the user's file. Keywords or a dict are first written to a file in `folder`."""
    if source is not None and node_config:
        raise TypeError(f"{', '.join(node_config)}: a pod is described by keywords or by a file or spec, not by both")
    if source is not None and not isinstance(source, Mapping):
        return Path(source).expanduser().absolute()
    content = from_keywords(node_config) if source is None else dict(source)
    path = folder / "KubeCluster.json"
    path.write_text(json.dumps(content, indent=1, ensure_ascii=False), "utf-8")
    return path


def override_keys(text: bytes, overrides: Mapping[str, float]) -> str:
    """Sets top-level keys of a YAML document. It edits the syntax tree, so that other values stay as written."""
    root = yaml.compose(text)
    kept = [(key, value) for key, value in root.value if key.value not in overrides]
    root.value = kept + yaml.compose(yaml.safe_dump(dict(overrides))).value
    return str(yaml.serialize(root))


def write(
    folder: Path,
    source: Source,
    node_config: Mapping[str, Any],
    command: Command,
    overrides: Mapping[str, float],
    timeout: float | None = None,
) -> File:
    """Converts the source to podscale's own format, applies `overrides` to its top level, and writes it to `folder`."""
    given = source_path(folder, source, node_config)
    has_sizes = source is not None and not is_pod(given)
    if not has_sizes:
        command = dataclasses.replace(command, name=command.name or f"dask-{uuid.uuid4().hex[:8]}")
        overrides = {"max_workers": DEFAULT_MAX_WORKERS, **overrides}
    converted = dataclasses.replace(command, target=str(given)).text("convert", [timeout_flag(timeout)], output="yaml")
    path = folder / "cluster.yaml"
    path.write_text(override_keys(converted, overrides), "utf-8")
    content = yaml.load(path.read_bytes(), yaml.BaseLoader)
    if content.get("framework") != "dask":
        raise InvalidError(f"{given} is not a Dask cluster: it lacks `framework: dask`")
    return File(path, content, has_sizes)
