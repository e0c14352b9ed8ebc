"""Ray's cluster config, as the plugin takes it."""

from __future__ import annotations

import json
import math
from collections.abc import Mapping
from typing import Any

from podscale._errors import InvalidError
from podscale._wire import messages
from podscale.provider import Provider

Config = dict[str, Any]

# The provider block is all that Ray shows a provider, so these keys carry more in it.
TYPES_KEY = "_podscale_node_types"
ON_HEAD_KEY = "_podscale_on_head"
RAYS_KEYS = {
    "type",
    "module",
    "use_internal_ips",
    "cache_stopped_nodes",
    "disable_node_updaters",
    "disable_launch_config_check",
    "foreground_node_launch",
    "worker_liveness_check",
    "worker_rpc_drain",
}

# Ray's commands run by exec, so the container only waits. As the first process it also collects the ones that end.
IDLE = ["bash", "-c", "trap 'exit 0' TERM; while :; do sleep 86400 & wait; done"]
CHECK_HEAD = '"$(command -v python || echo python3)" -m podscale.ray ~/ray_bootstrap_config.yaml'


def settings_of(provider_config: Mapping[str, Any]) -> Config:
    return {key: value for key, value in provider_config.items() if key not in RAYS_KEYS and not key.startswith("_")}


def fill_defaults(config: Config) -> None:
    """Ray gives an external provider none."""
    lists = ["cluster_synced_files", "initialization_commands", "head_start_ray_commands", "worker_start_ray_commands"]
    defaults: Config = {"auth": {}, "file_mounts": {}, "idle_timeout_minutes": 5, **{key: [] for key in lists}}
    for key, value in defaults.items():
        config.setdefault(key, value)
    config["provider"].setdefault("use_internal_ips", True)
    for node_type in config["available_node_types"].values():
        node_type.setdefault("resources", {})


def types_of(config: Config) -> Config:
    """Each type's role and pod."""
    return {
        name: {"role": "head" if name == config["head_node_type"] else "worker", "node_config": node_type.get("node_config", {})}
        for name, node_type in config["available_node_types"].items()
    }


def bare_template(name: str, role: str, node_config: Config) -> Any:
    return messages.Template(type=name, role=role, config=json.dumps(node_config, ensure_ascii=False, default=str).encode())


def inspect(provider: Provider, types: Config) -> Any:
    return provider._host.call("Inspect", messages.Spec(templates=[bare_template(name, **parts) for name, parts in types.items()]))


def describe_problems(inspection: Any, *, warnings: bool) -> list[str]:
    lines = []
    for problem in inspection.problems:
        place = ["available_node_types", problem.node_type, "node_config"] if problem.node_type else ["provider"]
        if problem.warning == warnings:
            lines.append(f"{'.'.join([*place, *problem.path])}: {problem.message}")
    return lines


def templates(provider: Provider, types: Config) -> list[Any]:
    inspection = inspect(provider, types)
    if mistakes := describe_problems(inspection, warnings=False):
        raise InvalidError("\n".join(mistakes))
    made = []
    for name, parts in types.items():
        template, shape = bare_template(name, **parts), inspection.shapes[name]
        process = template.process
        process.shared_memory, process.run_once, process.manages_nodes = True, True, parts["role"] == "head"
        # Ray's v2 needs these of a pod that starts Ray by itself.
        process.env["RAY_NODE_TYPE_NAME"], process.aliases["RAY_CLOUD_INSTANCE_ID"] = name, "${PODSCALE_NODE_ID}"
        if not shape.command and not shape.args:
            process.command.extend(IDLE)
        if "RAY_AUTH_MODE" in shape.env and not {"RAY_AUTH_TOKEN", "RAY_AUTH_TOKEN_PATH", "*"} & set(shape.env):
            process.token_env = "RAY_AUTH_TOKEN"
        made.append(template)
    return made


def fill_resources(config: Config, inspection: Any) -> None:
    """They are given in full. Left to look for itself, Ray would count the whole machine's."""
    for name, node_type in config["available_node_types"].items():
        found = {resource: math.ceil(amount) for resource, amount in inspection.shapes[name].resources.items()}
        node_type["resources"] = {"CPU": 1, "GPU": 0, **found, **(node_type["resources"] or {})}


def for_head(config: Config) -> Config:
    """The head uses its service account. Where the user's credentials are is none of its business."""
    provider = {key: value for key, value in config["provider"].items() if key not in ("kubeconfig", "context", "_config_cache_path")}
    provider.pop(TYPES_KEY, None)
    # Ray has already put setup_commands before each role's own, and v2 would do so again.
    return {**config, "provider": {**provider, ON_HEAD_KEY: True}, "setup_commands": []}
