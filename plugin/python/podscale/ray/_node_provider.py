"""Implements Ray's NodeProvider interface with the plugin."""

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
from podscale.ray._nodes import NodeCache, log
from podscale.ray._runner import CommandRunner, as_click_error

# This record marks the cluster as Ray's, so that podscale's own autoscaler refuses to manage it.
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
        self._nodes = NodeCache(self._provider)
        self._command = Command(
            cluster_name, None, settings.get("namespace"), settings.get("context"), settings.get("kubeconfig")
        )
        self._on_head = _config.ON_HEAD_KEY in provider_config

    @staticmethod
    def fillout_available_node_types_resources(cluster_config: Config) -> Config:
        _config.fill_defaults(cluster_config)
        with plugin_for(cluster_config) as provider:
            _config.fill_resources(cluster_config, _config.inspect(provider, _config.types_of(cluster_config)))
        return cluster_config

    @staticmethod
    def bootstrap_config(cluster_config: Config) -> Config:
        """Validates the config.

        It creates nothing in Kubernetes, because Ray skips this call when it has a cached config, and also makes it
        for `ray down`.
        """
        config = copy.deepcopy(cluster_config)
        types = _config.types_of(config)
        config["provider"][_config.TYPES_KEY] = types
        with as_click_error(), plugin_for(config) as provider:
            inspection = _config.inspect(provider, types)
        errors = _config.describe_problems(inspection, warnings=False)
        if inspection.object.name:
            errors.append("provider.object: Ray's own autoscaler runs plain pods; remove this key")
        if errors:
            raise click.ClickException("\n".join(errors))
        for warning in _config.describe_problems(inspection, warnings=True):
            log.warning("%s", warning)
        config["head_start_ray_commands"].insert(0, _config.CHECK_HEAD)
        return config

    def prepare_for_head_node(self, cluster_config: Config) -> Config:
        # create_node also bootstraps, but Ray does not call it when the file has changed and the head stays.
        with as_click_error():
            self._bootstrap(_config.types_of(cluster_config))
        return _config.for_head(cluster_config)

    def _bootstrap(self, types: Config) -> None:
        self._refuse_if_run_by_podscale()
        spec = messages.Spec(templates=_config.templates(self._provider, types), record=json.dumps(RECORD).encode())
        raise_failure(self._provider._host.call("Bootstrap", messages.BootstrapRequest(spec=spec), BULK_SECONDS))

    def cleanup_cluster_resources(self) -> None:
        """Removes the cluster's objects at the end of `ray down`, and any worker that the head launched as it died."""
        try:
            self._refuse_if_run_by_podscale()
            raise_failure(self._provider._host.call("Teardown", messages.TeardownRequest(), BULK_SECONDS))
        except Error as error:
            log.error("%s", error)  # Ray shows the error only with -v.
            raise

    def _refuse_if_run_by_podscale(self) -> None:
        """Raises if podscale's own autoscaler runs the cluster. `ray up` would replace its head as outdated."""
        if self._on_head:
            return
        try:
            record = self._provider._host.call("ReadRecord", messages.Empty())
        except (NotFoundError, DeniedError):
            return
        if not json.loads(record.data).get("runByRay"):
            raise ConflictError(
                f"cluster {self.cluster_name} is run by podscale's autoscaler; use podscale's commands on it"
            )

    def non_terminated_nodes(self, tag_filters: Mapping[str, str]) -> list[str]:
        nodes = self._nodes.refresh()
        exited = [node.id for node in nodes if node.state == "exited"]
        if self._on_head and exited:
            # Ray never sees these pods, so it would never remove them. `refresh` has logged why they exited.
            self._nodes.terminate(exited)
        wanted = tag_filters.items()
        return [
            node.id for node in nodes if node.alive and TAG_RAY_NODE_KIND in node.tags and wanted <= node.tags.items()
        ]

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
        """Always lists the nodes again, because pods' addresses are reused."""
        for node in self._nodes.refresh():
            if node.alive and node.internal_ip == ip_address:
                return node.id
        raise ValueError(f"cluster {self.cluster_name} has no node with the address {ip_address}")

    def set_node_tags(self, node_id: str, tags: Mapping[str, str]) -> None:
        with contextlib.suppress(NotFoundError):  # Ray may tag a node as failed after the node has gone.
            self._nodes.set_tags(node_id, tags)

    def create_node(self, node_config: Config, tags: Mapping[str, str], count: int) -> dict[str, Any]:
        name = tags[TAG_RAY_USER_NODE_TYPE]
        role = "head" if tags[TAG_RAY_NODE_KIND] == "head" else "worker"
        types = {name: {"role": role, "node_config": node_config}}
        all_tags = {**tags, TAG_RAY_CLUSTER_NAME: self.cluster_name}
        if role == "worker":
            try:
                return self._create(types, all_tags, count)
            except Error as error:
                log.warning("%s", error)  # Ray's autoscaler v2 does not report the reason.
                category = type(error).__name__.removesuffix("Error") or "Failed"
                raise NodeLaunchException(category, str(error), sys.exc_info()) from error
        with as_click_error():
            self._bootstrap(self.provider_config.get(_config.TYPES_KEY, types))
            self._nodes.terminate([node.id for node in self._nodes.refresh() if node.state == "exited"])
            # The Services in old cluster files select the head by this label.
            all_tags["cluster.ray.io/component"] = f"{self.cluster_name}-ray-head"
            return self._create(types, all_tags, count)

    def _create(self, types: Config, tags: Mapping[str, str], count: int) -> dict[str, Any]:
        (template,) = _config.templates(self._provider, types)
        # Ray's own launch request id is shared by several batches and retries, so it cannot identify this request.
        request_id = uuid.uuid4().hex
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
        with as_click_error():
            self._refuse_if_run_by_podscale()
        self._nodes.terminate(node_ids)

    def get_command_runner(self, log_prefix: str, node_id: str, *_: Any, **__: Any) -> CommandRunner:
        return CommandRunner(self._provider, self._nodes, self._command, node_id, log_prefix)
