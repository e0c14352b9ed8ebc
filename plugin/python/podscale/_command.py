"""Runs the `podscale` command, so that Python and Go share one implementation of every call."""

from __future__ import annotations

import json
import logging
import os
import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from podscale import _programs
from podscale._backlog import backlog
from podscale._child import Child, log_level
from podscale._errors import Error, NotFoundError

DEFAULT_TIMEOUT = 600.0
RESTART_PAUSE_SECONDS = 1
VERBS_WITHOUT_TARGET = ("list", "jobs list", "run")


def timeout_flag(seconds: float | None) -> str:
    # To the command, a timeout of 0 means that there is no limit.
    return f"--timeout={0 if seconds is None else max(seconds, 0.001):f}s"


def absolute_kubeconfig(kubeconfig: str | os.PathLike[str] | None) -> str | None:
    """Makes the path of a kubeconfig absolute, or each path if it is a list like that in KUBECONFIG."""
    if not kubeconfig:
        return None
    text = os.fspath(kubeconfig)
    is_one_file = os.path.exists(os.path.expanduser(text))
    files = [text] if is_one_file else text.split(os.pathsep)
    return os.pathsep.join(os.path.abspath(os.path.expanduser(file)) for file in files if file)


@dataclass(frozen=True)
class Command:
    """The `podscale` command, bound to one `target`: a cluster's file or name, or a job's name."""

    target: str
    name: str | None = None
    namespace: str | None = None
    context: str | None = None
    kubeconfig: str | None = None

    def flags_for(self, *fields: str) -> list[str]:
        """Returns a flag for each of the named fields that is set."""
        return [f"--{field}={getattr(self, field)}" for field in fields if getattr(self, field)]

    def start(
        self,
        verb: str,
        flags: Sequence[str] = (),
        args: Sequence[str] = (),
        output: str = "json",
        env: Mapping[str, str] | None = None,
    ) -> Child:
        output_flags = ["--log-format=json", f"--log-level={log_level()}", f"--output={output}"]
        cluster_flags = self.flags_for("name", "namespace", "context", "kubeconfig")
        target = [] if verb in VERBS_WITHOUT_TARGET else [self.target]
        words = [*verb.split(), *output_flags, *cluster_flags, *flags, "--", *target, *args]
        return Child(_programs.find(_programs.COMMAND), words, env)

    def text(
        self,
        verb: str,
        flags: Sequence[str] = (),
        args: Sequence[str] = (),
        output: str = "json",
        good_codes: Sequence[int] = (0,),
    ) -> bytes:
        """Runs the command and returns its standard output, or raises the error that it reported."""
        child = self.start(verb, flags, args, output)
        try:
            text = child.stdout.read()
            code = child.process.wait()
        finally:
            child.stop()
        if code not in good_codes:
            raise child.failure()
        return text

    def run(self, verb: str, flags: Sequence[str] = (), args: Sequence[str] = ()) -> Any:
        """Runs the command and returns its parsed JSON output."""
        return json.loads(self.text(verb, flags, args))


class Service:
    """A long-running command, which is restarted whenever it exits, until it is closed."""

    def __init__(self, command: Command, verb: str, flags: Sequence[str] = (), args: Sequence[str] = ()) -> None:
        self._command = command
        self._verb = verb
        self._flags = flags
        self._args = args
        self._child = command.start(verb, flags, args)
        self._closing = threading.Event()
        self._supervisor = threading.Thread(target=self._supervise, name=f"podscale-{verb}", daemon=True)
        try:
            self._await_ready()
        except BaseException:
            self._child.stop()
            raise
        self._supervisor.start()

    def _await_ready(self) -> None:
        """Waits until the first child is ready for use. Subclasses may override this."""

    def _supervise(self) -> None:
        while not self._closing.wait(RESTART_PAUSE_SECONDS):
            if self._child.process.poll() is None:
                continue
            self._child.stop()
            failure = self._child.failure()
            if isinstance(failure, NotFoundError):  # The cluster has been taken down.
                return
            backlog.add(logging.WARNING, f"{failure}; starting `podscale {self._verb}` again")
            try:
                self._child = self._command.start(self._verb, self._flags, self._args)
            except Error as error:
                backlog.add(logging.WARNING, str(error))

    def close(self) -> None:
        self._closing.set()
        self._supervisor.join()
        self._child.stop()


class Forward(Service):
    """Forwards loopback ports to a node. Each is given as (local, remote), and a local port of 0 picks a free one."""

    def __init__(self, command: Command, ports: Sequence[tuple[int, int]], node: str = "") -> None:
        self.local_ports: dict[int, int] = {}  # by remote port
        super().__init__(command, "forward", [f"--node={node}"], [f"{local}:{remote}" for local, remote in ports])

    def _await_ready(self) -> None:
        """Reads the JSON list of ports that the command prints once it is listening."""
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
        # After a restart, the command must listen on the same local ports.
        self._args = [f"{local}:{remote}" for local, remote in ports]
