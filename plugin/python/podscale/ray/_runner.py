"""Runs Ray's commands on a node, with no SSH, rsync or kubectl."""

from __future__ import annotations

import contextlib
import json
import os
import shlex
import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, TextIO

import click
from ray.autoscaler.command_runner import CommandRunnerInterface

from podscale._command import Command, Forward
from podscale._errors import Error, UnavailableError
from podscale.provider import Provider
from podscale.ray import _install, _sync, _terminal
from podscale.ray._excludes import Excludes
from podscale.ray._nodes import NodeCache

# Users' commands expect the interactive login shell that Ray gives them over SSH. The image's PATH is restored,
# because /etc/profile may reset it.
PRELUDE = f"""exec 2>&3 3>&-
case :$PATH: in *:"$PODSCALE_PATH":*) ;; *) PATH=$PODSCALE_PATH:$PATH ;; esac
[ ! -f ~/.bashrc ] || . ~/.bashrc
[ ! -d {_install.FOLDER} ] || export PYTHONPATH={_install.FOLDER}${{PYTHONPATH:+:$PYTHONPATH}}
export OMP_NUM_THREADS=1 PYTHONWARNINGS=ignore
"""
LOGIN = 'export PODSCALE_PATH="$PATH"; exec bash --login -i -c "$1" 3>&2'
# `ray exec --stop` appends this to the user's command. It has to be replaced, because Ray no longer has `teardown`,
# and `shutdown` would not end a pod.
STOP_SUFFIX = "; ray stop; ray teardown ~/ray_bootstrap_config.yaml --yes --workers-only; sudo shutdown -h now"


@contextlib.contextmanager
def as_click_error() -> Iterator[None]:
    """Converts errors to ClickException, which Ray's commands print without a traceback."""
    try:
        yield
    except (Error, OSError) as error:
        raise click.ClickException(str(error)) from None


def export_line(name: str, value: object) -> str:
    """Returns a shell command that exports a value as JSON, as Ray's own command runner does."""
    return f"export {name}={shlex.quote(json.dumps(value, separators=(',', ':')))}\n"


def writer(stream: TextIO, prefix: str = "") -> Callable[[bytes], None]:
    """Returns a function that writes chunks of output to a stream, with a prefix before each line."""

    def write(chunk: bytes) -> None:
        stream.flush()
        if hasattr(stream, "buffer") and not prefix:
            stream.buffer.write(chunk)
        else:
            stream.writelines(prefix + line for line in chunk.decode(errors="replace").splitlines(keepends=True))
        stream.flush()

    return write


class CommandRunner(CommandRunnerInterface):  # type: ignore[misc]
    """Runs commands and copies files on one node, by exec."""

    def __init__(self, provider: Provider, nodes: NodeCache, command: Command, node_id: str, log_prefix: str) -> None:
        self._provider = provider
        self._nodes = nodes
        self._command = command
        self._node_id = node_id
        self._log_prefix = log_prefix
        self._shell = _sync.Shell(provider, node_id)

    def run(
        self,
        cmd: str | None = None,
        timeout: int = 120,
        exit_on_fail: bool = False,
        port_forward: Sequence[tuple[int, int]] | tuple[int, int] | None = None,
        with_output: bool = False,
        environment_variables: Mapping[str, object] | None = None,
        run_env: str = "auto",
        ssh_options_override_ssh_key: str = "",
        shutdown_after_run: bool = False,
        silent: bool = False,
    ) -> bytes | None:
        """Runs a command on the node.

        `timeout` limits only the wait for the pod to run, because Ray passes the same value for commands that take
        an hour.
        """
        with contextlib.ExitStack() as cleanup:
            cleanup.enter_context(as_click_error())
            self._await_running(timeout)
            # Ray checks that a node is up by running `uptime`, which would always fail in an image without procps.
            if cmd == "uptime" and run_env == "host":
                return b""
            if port_forward:
                ports: Any = port_forward if isinstance(port_forward, list) else [port_forward]
                forward = Forward(self._command, ports, self._node_id)
                cleanup.callback(forward.close)
            if not cmd:
                threading.Event().wait()  # With no command, only forward the ports until interrupted.
                return None
            if cmd.endswith(STOP_SUFFIX):
                cmd = f"(\n{cmd.removesuffix(STOP_SUFFIX)}\n); code=$?; ray stop; exit $code"
                cleanup.callback(lambda: self._nodes.terminate([node.id for node in self._nodes.refresh()]))
            elif shutdown_after_run:
                cleanup.callback(self._nodes.terminate, [self._node_id])
            output = bytearray()
            code = self._execute(cmd, environment_variables or {}, output.extend if with_output or silent else None)
        if code != 0:
            # The message leaves the command out, because its text may contain a secret.
            raise click.ClickException(f"Command failed on {self._node_id} with exit code {code}.")
        return bytes(output) if with_output else None

    def _await_running(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        pause = 0.05
        while True:
            node = self._nodes.fetch(self._node_id)
            if node.state == "running":
                return
            if not node.alive or time.monotonic() > deadline:
                detail = f": {node.fault.message}" if node.fault else ""
                raise UnavailableError(f"pod {node.id} is {node.state}{detail}")
            time.sleep(pause)
            pause = min(2 * pause, 0.5)

    def _execute(self, cmd: str, variables: Mapping[str, object], capture: Callable[[bytes], None] | None) -> int:
        exports = "".join(export_line(name, value) for name, value in variables.items())
        # Ray runs the user's own commands, such as `ray exec` and `ray attach`, from the main thread. It sets nodes
        # up from other threads, which must not read the user's input.
        interactive = capture is None and threading.current_thread() is threading.main_thread()
        prefix = "" if interactive or sys.stdout.isatty() else self._log_prefix
        with _terminal.borrow_input() if interactive else contextlib.nullcontext((None, False)) as (stdin, tty):
            # Discard the warning that an interactive bash prints when it starts without a terminal.
            login = LOGIN if tty else LOGIN + " 2>/dev/null"
            command = ["bash", "-c", login, "bash", f"{PRELUDE}{exports}(\n{cmd}\n)"]
            if tty:
                command = ["env", "TERM=" + os.environ.get("TERM", "xterm"), *command]
            stdout = capture or writer(sys.stdout, prefix)
            stderr = writer(sys.stderr, prefix)
            return self._provider.exec(self._node_id, command, stdin=stdin, stdout=stdout, stderr=stderr, tty=tty)

    def run_rsync_up(self, source: str, target: str, options: Mapping[str, Any] | None = None) -> None:
        with as_click_error():
            _sync.upload(self._shell, source, target, Excludes.of(options or {}))

    def run_rsync_down(self, source: str, target: str, options: Mapping[str, Any] | None = None) -> None:
        with as_click_error():
            _sync.download(self._shell, source, target, Excludes.of(options or {}))

    def run_init(self, *, as_head: bool, file_mounts: Mapping[str, str], sync_run_yet: bool) -> bool:
        if as_head:
            with as_click_error():
                _install.install(self._shell)
        return False  # This tells Ray that the node need not be set up again.

    def remote_shell_command_str(self) -> str:
        flags = self._command.flags_for("namespace", "context", "kubeconfig")
        return shlex.join(["podscale", "exec", self._command.target, *flags, "--node", self._node_id])
