"""Runs the `podscale` command, which has the one planner."""

from __future__ import annotations

import json
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from podscale import _programs
from podscale._child import Child, log, log_level
from podscale._errors import Error, NotFoundError

RESTART_PAUSE = 1


@dataclass(frozen=True)
class Command:
    """The command, about one cluster."""

    target: str
    name: str | None = None
    namespace: str | None = None
    context: str | None = None
    kubeconfig: str | None = None

    def start(self, verb: str, flags: Sequence[str] = (), args: Sequence[str] = (), output: str = "json") -> Child:
        where = [f"--{flag}={getattr(self, flag)}" for flag in ("name", "namespace", "context", "kubeconfig") if getattr(self, flag)]
        words = [verb, "--log-format=json", f"--log-level={log_level()}", f"--output={output}", *where, *flags, "--", self.target, *args]
        return Child(_programs.find(_programs.COMMAND), words)

    def text(self, verb: str, flags: Sequence[str] = (), args: Sequence[str] = (), output: str = "json") -> bytes:
        child = self.start(verb, flags, args, output)
        try:
            text = child.stdout.read()
            code = child.process.wait()
        finally:
            child.stop()
        if code != 0:
            raise child.failure()
        return text

    def run(self, verb: str, flags: Sequence[str] = (), args: Sequence[str] = ()) -> Any:
        return json.loads(self.text(verb, flags, args))


class Service:
    """A command that runs until it is closed, and is started again if it is killed."""

    def __init__(self, command: Command, verb: str, flags: Sequence[str] = (), args: Sequence[str] = ()) -> None:
        self._command, self._verb, self._flags, self._args = command, verb, flags, args
        self._child = command.start(verb, flags, args)
        self._closing = threading.Event()
        self._keeper = threading.Thread(target=self._keep, name=f"podscale-{verb}", daemon=True)
        try:
            self._started()
        except BaseException:
            self._child.stop()
            raise
        self._keeper.start()

    def _started(self) -> None:
        """Waits until the first run is of use."""

    def _keep(self) -> None:
        while not self._closing.wait(RESTART_PAUSE):
            if self._child.process.poll() is None:
                continue
            self._child.stop()
            failure = self._child.failure()
            if isinstance(failure, NotFoundError):  # the cluster has been taken down
                return
            log.warning("%s; starting `podscale %s` again", failure, self._verb)
            try:
                self._child = self._command.start(self._verb, self._flags, self._args)
            except Error as error:
                log.warning("%s", error)

    def close(self) -> None:
        self._closing.set()
        self._keeper.join()
        self._child.stop()


class Forward(Service):
    """Loopback ports that lead to a node's, given as (local, remote). A local port of 0 takes any that is free."""

    def __init__(self, command: Command, ports: Sequence[tuple[int, int]], node: str = "") -> None:
        self.local_ports: dict[int, int] = {}
        super().__init__(command, "forward", [f"--node={node}"], [f"{local}:{remote}" for local, remote in ports])

    def _started(self) -> None:
        text = b""
        while not text.endswith(b"\n]\n"):
            line = self._child.stdout.readline()
            if not line:
                self._child.process.wait()
                self._child.stop()
                raise self._child.failure()
            text += line
        ports = [(int(entry["local"].rpartition(":")[2]), entry["remote"]) for entry in json.loads(text)]
        self.local_ports = {remote: local for local, remote in ports}
        self._args = [f"{local}:{remote}" for local, remote in ports]  # a later run takes the same ones
