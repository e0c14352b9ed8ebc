"""The provider plugin's calls on nodes, for a program that decides for itself what to launch."""

from __future__ import annotations

import contextlib
import json
import os
import uuid
import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from podscale import _programs
from podscale._errors import IndeterminateError, UnavailableError
from podscale._host import BULK_SECONDS, Host, raise_failure
from podscale._wire import messages

__all__ = ["Fault", "Node", "Provider"]


@dataclass(frozen=True)
class Fault:
    """Why a node does not start, or why it stopped."""

    kind: str
    message: str


@dataclass(frozen=True)
class Node:
    """A pod. Its state is pending, running, terminating or exited."""

    id: str
    internal_ip: str | None
    tags: Mapping[str, str]
    state: str
    ready: bool
    exit_code: int | None
    fault: Fault | None

    @property
    def alive(self) -> bool:
        return self.state in ("pending", "running")


def _node(node: Any, earlier: Sequence[Node] = ()) -> Node:
    return Node(
        node.id,
        node.internal_ip or None,
        dict(earlier[node.tags_like - 1].tags if node.tags_like else node.tags),
        node.state,
        node.ready,
        node.exit_code if node.HasField("exit_code") else None,
        Fault(node.fault.kind, node.fault.message) if node.HasField("fault") else None,
    )


def _nodes(answer: Any) -> Sequence[Node]:
    nodes: list[Node] = []
    for node in answer.nodes:
        nodes.append(_node(node, nodes))
    return nodes


def _close(host: Host, owner: int) -> None:
    if os.getpid() == owner:  # a forked copy must leave its parent's plugin alone
        host.close()


class Provider:
    """One cluster's nodes, through a plugin that ends with this object or this process.

    A read sees every write that has returned. The calls are safe for concurrent use.
    `settings` is a cluster file's provider block. `plugin` is the program, if not the Kubernetes one.
    """

    def __init__(self, cluster: str, settings: Mapping[str, Any] | None = None, *, plugin: str | os.PathLike[str] | None = None) -> None:
        config = messages.Config(cluster=cluster, settings=json.dumps(dict(settings or {}), ensure_ascii=False).encode())
        self._host = Host(Path(plugin) if plugin else _programs.find(_programs.PLUGIN), config)
        self._finalize = weakref.finalize(self, _close, self._host, os.getpid())

    def close(self) -> None:
        """Ends the plugin. The nodes keep running."""
        self._finalize()

    def __enter__(self) -> Provider:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def create(
        self,
        node_type: str,
        node_config: Mapping[str, Any],
        count: int = 1,
        *,
        tags: Mapping[str, str] | None = None,
        request_id: str | None = None,
    ) -> Sequence[Node]:
        """Makes workers. Repeating a request id makes only those that do not exist. After an error, some may."""
        template = messages.Template(type=node_type, config=json.dumps(node_config, ensure_ascii=False).encode())
        return self._create(template, count, tags or {}, request_id or uuid.uuid4().hex)

    def _create(self, template: Any, count: int, tags: Mapping[str, str], request_id: str) -> Sequence[Node]:
        request = messages.CreateRequest(id=request_id, count=count, template=template, tags=tags)
        try:
            response = self._host.call("Create", request, BULK_SECONDS)
            raise_failure(response)
        except UnavailableError as error:  # a plugin that has died may have made some
            raise IndeterminateError(f"request {request_id} may have made nodes of type {template.type}: {error}") from None
        return _nodes(response)

    def terminate(self, *ids: str) -> None:
        """An id that names no node of this cluster is already gone."""
        self._host.call("Terminate", messages.TerminateRequest(ids=ids), BULK_SECONDS)

    def list(
        self, tags: Mapping[str, str] | None = None, *, label_selector: str = "", field_selector: str = "", all: bool = False
    ) -> Sequence[Node]:
        """The pending and running nodes that match, by id. `all` adds the terminating and the exited."""
        request = messages.Filter(tags=tags, label_selector=label_selector, field_selector=field_selector, all=all)
        return _nodes(self._host.call("List", request))

    def get(self, node_id: str) -> Node:
        return _node(self._host.call("Get", messages.GetRequest(id=node_id)))

    def set_tags(self, node_id: str, tags: Mapping[str, str]) -> None:
        """Merges tags into a node's."""
        self._host.call("SetTags", messages.SetTagsRequest(id=node_id, tags=tags))

    def exec(
        self,
        node_id: str,
        command: Sequence[str],
        *,
        stdin: Iterable[bytes | os.terminal_size] | None = None,
        stdout: Callable[[bytes], object] | None = None,
        stderr: Callable[[bytes], object] | None = None,
        tty: bool = False,
    ) -> int:
        """Runs a command and returns its exit code. With `tty`, a size among the input resizes the terminal."""

        def inputs() -> Iterator[Any]:
            yield messages.ExecInput(start={"target": {"node": node_id}, "command": command, "stdin": stdin is not None, "tty": tty})
            for item in stdin or ():
                if isinstance(item, os.terminal_size):
                    yield messages.ExecInput(resize={"width": item.columns, "height": item.lines})
                else:
                    yield messages.ExecInput(stdin=item)

        code, writers = -1, {"stdout": stdout, "stderr": stderr}
        with contextlib.closing(self._host.stream("Exec", inputs())) as outputs:
            for output in outputs:
                part = output.WhichOneof("output")
                if part == "exit_code":
                    code = output.exit_code
                elif write := writers.get(part):
                    write(getattr(output, part))
        return code
