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
    """Why a node does not start, or why it stopped. If `retrying` is set, the fault may clear by itself."""

    kind: str
    message: str
    retrying: bool = False


@dataclass(frozen=True)
class Node:
    """One member of a cluster: on Kubernetes, a pod. Its state is pending, running, terminating or exited."""

    id: str
    internal_ip: str | None
    tags: Mapping[str, str]
    state: str
    ready: bool
    exit_code: int | None
    fault: Fault | None

    @property
    def alive(self) -> bool:
        """Whether the node is pending or running."""
        return self.state in ("pending", "running")


def _node(node: Any, earlier: Sequence[Node] = ()) -> Node:
    """Converts a message to a Node. In a list, a message may refer to the tags of an earlier node."""
    return Node(
        id=node.id,
        internal_ip=node.internal_ip or None,
        tags=dict(earlier[node.tags_like - 1].tags if node.tags_like else node.tags),
        state=node.state,
        ready=node.ready,
        exit_code=node.exit_code if node.HasField("exit_code") else None,
        fault=Fault(node.fault.kind, node.fault.message, node.fault.retrying) if node.HasField("fault") else None,
    )


def _nodes(answer: Any) -> Sequence[Node]:
    nodes: list[Node] = []
    for node in answer.nodes:
        nodes.append(_node(node, nodes))
    return nodes


def _close(host: Host, owner_pid: int) -> None:
    if os.getpid() == owner_pid:  # A forked process must not stop its parent's plugin.
        host.close()


class Provider:
    """Manages one cluster's nodes through a plugin process, which ends with this object or this process.

    A read sees every write that has returned. The methods are safe for concurrent use.
    `settings` is a cluster file's provider block. `plugin` is the plugin's path, by default the Kubernetes plugin's.
    """

    def __init__(
        self, cluster: str, settings: Mapping[str, Any] | None = None, *, plugin: str | os.PathLike[str] | None = None
    ) -> None:
        settings_json = json.dumps(dict(settings or {}), ensure_ascii=False)
        config = messages.Config(cluster=cluster, settings=settings_json.encode())
        self._host = Host(Path(plugin) if plugin else _programs.find(_programs.PLUGIN), config)
        self._finalize = weakref.finalize(self, _close, self._host, os.getpid())

    def close(self) -> None:
        """Stops the plugin. The nodes keep running."""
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
        """Creates workers, and returns them.

        Some workers may exist even if this raises an error. Repeating the call with the same `request_id` creates
        only those that do not exist.
        """
        template = messages.Template(type=node_type, config=json.dumps(node_config, ensure_ascii=False).encode())
        return self._create(template, count, tags or {}, request_id or uuid.uuid4().hex)

    def _create(self, template: Any, count: int, tags: Mapping[str, str], request_id: str) -> Sequence[Node]:
        request = messages.CreateRequest(id=request_id, count=count, template=template, tags=tags)
        try:
            response = self._host.call("Create", request, BULK_SECONDS)
            raise_failure(response)
        except UnavailableError as error:  # The plugin may have created some nodes before it died.
            message = f"request {request_id} may have made nodes of type {template.type}: {error}"
            raise IndeterminateError(message) from None
        return _nodes(response)

    def terminate(self, *ids: str) -> None:
        """Removes nodes. An id that names no node of this cluster counts as already removed, and is not an error."""
        self._host.call("Terminate", messages.TerminateRequest(ids=ids), BULK_SECONDS)

    def list(
        self,
        tags: Mapping[str, str] | None = None,
        *,
        label_selector: str = "",
        field_selector: str = "",
        all: bool = False,
    ) -> Sequence[Node]:
        """Returns the matching nodes, ordered by id. Terminating and exited ones are included only if `all` is set."""
        request = messages.Filter(tags=tags, label_selector=label_selector, field_selector=field_selector, all=all)
        return _nodes(self._host.call("List", request))

    def get(self, node_id: str) -> Node:
        """Returns a node in any state, or raises NotFoundError."""
        return _node(self._host.call("Get", messages.GetRequest(id=node_id)))

    def set_tags(self, node_id: str, tags: Mapping[str, str]) -> None:
        """Adds or replaces some of a node's tags, and keeps the others."""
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
        """Runs a command on a node, and returns its exit code.

        `stdout` and `stderr` are called with each chunk of output. With `tty`, an `os.terminal_size` among the items
        of `stdin` resizes the terminal.
        """

        def inputs() -> Iterator[Any]:
            start = {"target": {"node": node_id}, "command": command, "stdin": stdin is not None, "tty": tty}
            yield messages.ExecInput(start=start)
            for item in stdin or ():
                if isinstance(item, os.terminal_size):
                    yield messages.ExecInput(resize={"width": item.columns, "height": item.lines})
                else:
                    yield messages.ExecInput(stdin=item)

        code = -1
        writers = {"stdout": stdout, "stderr": stderr}
        with contextlib.closing(self._host.stream("Exec", inputs())) as outputs:
            for output in outputs:
                part = output.WhichOneof("output")
                if part == "exit_code":
                    code = output.exit_code
                elif write := writers.get(part):
                    write(getattr(output, part))
        return code
