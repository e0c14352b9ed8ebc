"""Ray's contract, over the plugin."""

from __future__ import annotations

import contextlib
import copy
import json
import sys
import uuid
from collections.abc import Mapping
from typing import Any

import click
from ray.autoscaler import node_provider
from ray.autoscaler.node_launch_exception import NodeLaunchException
from ray.autoscaler.tags import TAG_RAY_CLUSTER_NAME, TAG_RAY_NODE_KIND, TAG_RAY_USER_NODE_TYPE

from podscale._command import Command
from podscale._errors import ConflictError, DeniedError, Error, IndeterminateError, NotFoundError
from podscale._host import BULK_SECONDS, raise_failure
from podscale._wire import messages
from podscale.provider import Provider
from podscale.ray import _config
from podscale.ray._config import Config
from podscale.ray._nodes import Nodes, log
from podscale.ray._runner import CommandRunner, as_rays_error

# It makes podscale's own autoscaler keep off the cluster.
RECORD = {"format": 1, "generation": 1, "file": "", "runByRay": True}
CREATE_ATTEMPTS = 3


def plugin_for(config: Config) -> Provider:
    return Provider(config["cluster_name"], _config.settings_of(config["provider"]))


class NodeProvider(node_provider.NodeProvider):  # type: ignore[misc]
    """Runs Ray's nodes as pods, for `ray up` and for both of Ray's autoscalers."""

    def __init__(self, provider_config: Config, cluster_name: str) -> None:
        super().__init__(provider_config, cluster_name)
        settings = _config.settings_of(provider_config)
        self._provider = Provider(cluster_name, settings)
        self._nodes = Nodes(self._provider)
        self._command = Command(cluster_name, None, settings.get("namespace"), settings.get("context"), settings.get("kubeconfig"))
        self._on_head = _config.ON_HEAD_KEY in provider_config

    @staticmethod
    def fillout_available_node_types_resources(cluster_config: Config) -> Config:
        _config.fill_defaults(cluster_config)
        with plugin_for(cluster_config) as provider:
            _config.fill_resources(cluster_config, _config.inspect(provider, _config.types_of(cluster_config)))
        return cluster_config

    @staticmethod
    def bootstrap_config(cluster_config: Config) -> Config:
        """Writes nothing: Ray skips this when it has a cached config, and runs it for `ray down` too."""
        config = copy.deepcopy(cluster_config)
        types = config["provider"][_config.TYPES_KEY] = _config.types_of(config)
        with as_rays_error(), plugin_for(config) as provider:
            inspection = _config.inspect(provider, types)
        mistakes = _config.describe_problems(inspection, warnings=False)
        if inspection.object.name:
            mistakes.append("provider.object: Ray's own autoscaler runs plain pods; remove this key")
        if mistakes:
            raise click.ClickException("\n".join(mistakes))
        for warning in _config.describe_problems(inspection, warnings=True):
            log.warning("%s", warning)
        config["head_start_ray_commands"].insert(0, _config.CHECK_HEAD)
        return config

    def prepare_for_head_node(self, cluster_config: Config) -> Config:
        with as_rays_error():
            self._bootstrap(_config.types_of(cluster_config))  # for a head that stays while the file changes
        return _config.for_head(cluster_config)

    def _bootstrap(self, types: Config) -> None:
        self._refuse_podscales_cluster()
        spec = messages.Spec(templates=_config.templates(self._provider, types), record=json.dumps(RECORD).encode())
        raise_failure(self._provider._host.call("Bootstrap", messages.BootstrapRequest(spec=spec), BULK_SECONDS))

    def cleanup_cluster_resources(self) -> None:
        """The end of `ray down`. It also removes a worker that the head launched as it died."""
        try:
            self._refuse_podscales_cluster()
            raise_failure(self._provider._host.call("Teardown", messages.TeardownRequest(), BULK_SECONDS))
        except Error as error:
            log.error("%s", error)  # Ray would show it only with -v
            raise

    def _refuse_podscales_cluster(self) -> None:
        """`ray up` would take its head for an outdated one, and replace it."""
        with contextlib.suppress(NotFoundError, DeniedError):
            if not self._on_head and not json.loads(self._provider._host.call("ReadRecord", messages.Empty()).data).get("runByRay"):
                raise ConflictError(f"cluster {self.cluster_name} is run by podscale's autoscaler; use podscale's commands on it")

    def non_terminated_nodes(self, tag_filters: Mapping[str, str]) -> list[str]:
        nodes = self._nodes.refresh()
        if self._on_head and (dead := [node.id for node in nodes if node.state == "exited"]):
            self._nodes.terminate(dead)  # Ray never learns of them. Their reasons have been logged
        wanted = tag_filters.items()
        return [node.id for node in nodes if node.alive and TAG_RAY_NODE_KIND in node.tags and wanted <= node.tags.items()]

    def is_running(self, node_id: str) -> bool:
        return not self.is_terminated(node_id) and self._nodes.get(node_id).state == "running"

    def is_terminated(self, node_id: str) -> bool:
        try:
            return not self._nodes.get(node_id).alive
        except NotFoundError:
            return True

    def node_tags(self, node_id: str) -> dict[str, str]:
        return dict(self._nodes.get(node_id).tags)

    def internal_ip(self, node_id: str) -> str | None:
        return self._nodes.get(node_id).internal_ip

    def external_ip(self, node_id: str) -> str | None:
        return self.internal_ip(node_id)

    def get_node_id(self, ip_address: str, use_internal_ip: bool = False) -> str:
        """Never from a cache, since pods' addresses are used again."""
        for node in self._nodes.refresh():
            if node.alive and node.internal_ip == ip_address:
                return node.id
        raise ValueError(f"cluster {self.cluster_name} has no node with the address {ip_address}")

    def set_node_tags(self, node_id: str, tags: Mapping[str, str]) -> None:
        with contextlib.suppress(NotFoundError):  # Ray marks a node as failed after it has gone
            self._nodes.set_tags(node_id, tags)

    def create_node(self, node_config: Config, tags: Mapping[str, str], count: int) -> dict[str, Any]:
        name, role = tags[TAG_RAY_USER_NODE_TYPE], "head" if tags[TAG_RAY_NODE_KIND] == "head" else "worker"
        types = {name: {"role": role, "node_config": node_config}}
        all_tags = {**tags, TAG_RAY_CLUSTER_NAME: self.cluster_name}
        if role == "worker":
            try:
                return self._create(types, all_tags, count)
            except Error as error:
                log.warning("%s", error)  # v2 does not pass the reason on
                raise NodeLaunchException(type(error).__name__.removesuffix("Error") or "Failed", str(error), sys.exc_info()) from error
        with as_rays_error():
            self._bootstrap(self.provider_config.get(_config.TYPES_KEY, types))
            self._nodes.terminate([node.id for node in self._nodes.refresh() if node.state == "exited"])
            # Services in old files select the head by this.
            return self._create(types, {**all_tags, "cluster.ray.io/component": f"{self.cluster_name}-ray-head"}, count)

    def _create(self, types: Config, tags: Mapping[str, str], count: int) -> dict[str, Any]:
        # Ray's own launch request is shared by batches and retries, so it cannot name this one.
        (template,), request_id = _config.templates(self._provider, types), uuid.uuid4().hex
        for attempts_left in reversed(range(CREATE_ATTEMPTS)):
            try:
                nodes = self._provider._create(template, count, tags, request_id)
                break
            except IndeterminateError:
                if not attempts_left:
                    raise
        self._nodes.created(nodes)
        return {node.id: {} for node in nodes}

    def terminate_node(self, node_id: str) -> None:
        self.terminate_nodes([node_id])

    def terminate_nodes(self, node_ids: list[str]) -> None:
        with as_rays_error():
            self._refuse_podscales_cluster()
        self._nodes.terminate(node_ids)

    def get_command_runner(self, log_prefix: str, node_id: str, *_: Any, **__: Any) -> CommandRunner:
        return CommandRunner(self._provider, self._nodes, self._command, node_id, log_prefix)
