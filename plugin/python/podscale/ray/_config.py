"""Translates Ray's cluster config into what the plugin takes."""

from __future__ import annotations

import json
import math
from collections.abc import Mapping
from typing import Any

from podscale._errors import InvalidError
from podscale._wire import messages
from podscale.provider import Provider

Config = dict[str, Any]

# Ray passes a node provider only the provider block, so podscale stores what else it needs under these keys.
TYPES_KEY = "_podscale_node_types"
ON_HEAD_KEY = "_podscale_on_head"
# These keys of the provider block are meant for Ray, and are not passed to the plugin.
RAY_KEYS = {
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

# Ray runs its commands by exec, so the container's own command only waits. As process 1, it also reaps orphaned
# processes.
WAIT_COMMAND = ["bash", "-c", "trap 'exit 0' TERM; while :; do sleep 86400 & wait; done"]
# This puts the cluster's token where Ray looks last, so that a token of the user's wins. Ray ignores it unless
# authentication is on. The home gets only a link, since it may be a volume that other clusters share.
OFFER_TOKEN = """if [ -n "$PODSCALE_TOKEN" ] && [ -z "$RAY_AUTH_TOKEN$RAY_AUTH_TOKEN_PATH" ]; then (
  file=/dev/shm/podscale-token
  (umask 077; printf %s "$PODSCALE_TOKEN" >$file) && [ ! -s ~/.ray/auth_token ] &&
    mkdir -p ~/.ray && ln -sf $file ~/.ray/auth_token
) 2>/dev/null; fi
exec "$@"
"""
CHECK_HEAD = '"$(command -v python || echo python3)" -m podscale.ray ~/ray_bootstrap_config.yaml'


def settings_of(provider_config: Mapping[str, Any]) -> Config:
    return {key: value for key, value in provider_config.items() if key not in RAY_KEYS and not key.startswith("_")}


def fill_defaults(config: Config) -> None:
    """Sets the defaults that Ray has for its built-in providers, but does not apply to an external one."""
    lists = ["cluster_synced_files", "initialization_commands", "head_start_ray_commands", "worker_start_ray_commands"]
    defaults: Config = {"auth": {}, "file_mounts": {}, "idle_timeout_minutes": 5, **{key: [] for key in lists}}
    for key, value in defaults.items():
        config.setdefault(key, value)
    config["provider"].setdefault("use_internal_ips", True)
    for node_type in config["available_node_types"].values():
        node_type.setdefault("resources", {})


def types_of(config: Config) -> Config:
    """Returns the role and node_config of each node type, by name."""
    return {
        name: {
            "role": "head" if name == config["head_node_type"] else "worker",
            "node_config": node_type.get("node_config", {}),
        }
        for name, node_type in config["available_node_types"].items()
    }


def bare_template(name: str, role: str, node_config: Config) -> Any:
    config = json.dumps(node_config, ensure_ascii=False, default=str)
    return messages.Template(type=name, role=role, config=config.encode())


def inspect(provider: Provider, types: Config) -> Any:
    spec = messages.Spec(templates=[bare_template(name, **parts) for name, parts in types.items()])
    return provider._host.call("Inspect", spec)


def describe_problems(inspection: Any, *, warnings: bool) -> list[str]:
    """Returns one line for each warning of an inspection or, if `warnings` is False, for each error."""
    lines = []
    for problem in inspection.problems:
        place = ["available_node_types", problem.node_type, "node_config"] if problem.node_type else ["provider"]
        if problem.warning == warnings:
            lines.append(f"{'.'.join([*place, *problem.path])}: {problem.message}")
    return lines


def templates(provider: Provider, types: Config) -> list[Any]:
    """Validates some node types, and returns a template for each whose pods are ready for Ray's commands."""
    inspection = inspect(provider, types)
    if errors := describe_problems(inspection, warnings=False):
        raise InvalidError("\n".join(errors))
    made = []
    for name, parts in types.items():
        template = bare_template(name, **parts)
        shape = inspection.shapes[name]
        process = template.process
        process.shared_memory = True
        process.run_once = True
        process.manages_nodes = parts["role"] == "head"
        # Ray's autoscaler v2 needs these two variables in a pod whose own command starts Ray.
        process.env["RAY_NODE_TYPE_NAME"] = name
        process.aliases["RAY_CLOUD_INSTANCE_ID"] = "${PODSCALE_NODE_ID}"
        if not shape.command and not shape.args:
            process.command.extend(WAIT_COMMAND)
        give_token(process, shape)
        made.append(template)
    return made


def give_token(process: Any, shape: Any) -> None:
    """Arranges for a node to have a token. Whether Ray checks it is up to the file, the image and Ray's version."""
    if {"RAY_AUTH_TOKEN", "RAY_AUTH_TOKEN_PATH"} & set(shape.env):
        return
    # "*" means that the pod sets variables whose names are not known, which could be any of these.
    if "RAY_AUTH_MODE" in shape.env and "*" not in shape.env:
        process.token_env = "RAY_AUTH_TOKEN"
    elif process.command or shape.command:  # An image's own entry point might not accept a wrapper.
        process.optional_token_env = "PODSCALE_TOKEN"
        process.wrapper.extend(["sh", "-c", OFFER_TOKEN, "podscale"])


def fill_resources(config: Config, inspection: Any) -> None:
    """Sets each node type's resources from its pod, except those that the config gives.

    CPU and GPU are always set, because Ray would otherwise detect those of the whole machine instead of the pod's.
    """
    for name, node_type in config["available_node_types"].items():
        shape = inspection.shapes[name]
        found = {resource: math.ceil(amount) for resource, amount in (shape.offered or shape.resources).items()}
        resources = {"CPU": 1, "GPU": 0, **found, **(node_type["resources"] or {})}
        has_accelerator = shape.accelerator and (resources["GPU"] or resources.get("TPU"))
        if has_accelerator and not any(resource.startswith("accelerator_type:") for resource in resources):
            resources[f"accelerator_type:{shape.accelerator}"] = 1
        node_type["resources"] = resources


def for_head(config: Config) -> Config:
    """Returns the config for the head. The head uses its service account, so the user's local settings are removed."""
    local_keys = ("kubeconfig", "context", "_config_cache_path")
    provider = {key: value for key, value in config["provider"].items() if key not in local_keys}
    provider.pop(TYPES_KEY, None)
    # Ray has already prepended setup_commands to each role's own, and its autoscaler v2 would do so a second time.
    return {**config, "provider": {**provider, ON_HEAD_KEY: True}, "setup_commands": []}
