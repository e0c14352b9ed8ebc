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
from podscale.ray._nodes import Nodes

# Users' commands expect the interactive login shell that Ray gives them over SSH. /etc/profile may reset the image's PATH.
PRELUDE = f"""exec 2>&3 3>&-
case :$PATH: in *:"$PODSCALE_PATH":*) ;; *) PATH=$PODSCALE_PATH:$PATH ;; esac
[ ! -f ~/.bashrc ] || . ~/.bashrc
[ ! -d {_install.FOLDER} ] || export PYTHONPATH={_install.FOLDER}${{PYTHONPATH:+:$PYTHONPATH}}
export OMP_NUM_THREADS=1 PYTHONWARNINGS=ignore
"""
LOGIN = 'export PODSCALE_PATH="$PATH"; exec bash --login -i -c "$1" 3>&2'
# How `ray exec --stop` ends its command. Ray no longer has `teardown`, and `shutdown` would not end a pod.
STOP = "; ray stop; ray teardown ~/ray_bootstrap_config.yaml --yes --workers-only; sudo shutdown -h now"


@contextlib.contextmanager
def as_rays_error() -> Iterator[None]:
    """Ray's commands print this kind without a traceback."""
    try:
        yield
    except (Error, OSError) as error:
        raise click.ClickException(str(error)) from None


def writer(stream: TextIO, prefix: str = "") -> Callable[[bytes], None]:
    def write(chunk: bytes) -> None:
        stream.flush()
        if hasattr(stream, "buffer") and not prefix:
            stream.buffer.write(chunk)
        else:
            stream.writelines(prefix + line for line in chunk.decode(errors="replace").splitlines(keepends=True))
        stream.flush()

    return write


class CommandRunner(CommandRunnerInterface):  # type: ignore[misc]
    def __init__(self, provider: Provider, nodes: Nodes, command: Command, node_id: str, log_prefix: str) -> None:
        self._provider, self._nodes, self._command, self._node_id, self._log_prefix = provider, nodes, command, node_id, log_prefix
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
        """`timeout` bounds the wait for the pod. Ray gives the same one to commands that take an hour."""
        with contextlib.ExitStack() as cleanup:
            cleanup.enter_context(as_rays_error())
            self._await_running(timeout)
            if cmd == "uptime" and run_env == "host":  # Ray's probe, which an image without procps would never pass
                return b""
            if port_forward:
                ports: Any = port_forward if isinstance(port_forward, list) else [port_forward]
                cleanup.callback(Forward(self._command, ports, self._node_id).close)
            if not cmd:
                threading.Event().wait()  # it only forwards, until it is interrupted
                return None
            if cmd.endswith(STOP):
                cmd = f"(\n{cmd.removesuffix(STOP)}\n); code=$?; ray stop; exit $code"
                cleanup.callback(lambda: self._nodes.terminate([node.id for node in self._nodes.refresh()]))
            elif shutdown_after_run:
                cleanup.callback(self._nodes.terminate, [self._node_id])
            output = bytearray()
            code = self._execute(cmd, environment_variables or {}, output.extend if with_output or silent else None)
        if code != 0:  # the command's text may hold a secret
            raise click.ClickException(f"Command failed on {self._node_id} with exit code {code}.")
        return bytes(output) if with_output else None

    def _await_running(self, seconds: float) -> None:
        deadline, pause = time.monotonic() + seconds, 0.05
        while (node := self._nodes.fetch(self._node_id)).state != "running":
            if not node.alive or time.monotonic() > deadline:
                raise UnavailableError(f"pod {node.id} is {node.state}" + (f": {node.fault.message}" if node.fault else ""))
            time.sleep(pause)
            pause = min(2 * pause, 0.5)

    def _execute(self, cmd: str, variables: Mapping[str, object], capture: Callable[[bytes], None] | None) -> int:
        exports = "".join(f"export {name}={shlex.quote(json.dumps(value, separators=(',', ':')))}\n" for name, value in variables.items())
        # The user's own commands, such as `ray exec` and `ray attach`, come from the main thread. Nodes are set up from others.
        attended = capture is None and threading.current_thread() is threading.main_thread()
        prefix = "" if attended or sys.stdout.isatty() else self._log_prefix
        with _terminal.borrow_input() if attended else contextlib.nullcontext((None, False)) as (stdin, tty):
            # With no terminal, bash complains of that as it starts.
            command = ["bash", "-c", LOGIN + ("" if tty else " 2>/dev/null"), "bash", f"{PRELUDE}{exports}(\n{cmd}\n)"]
            if tty:
                command = ["env", "TERM=" + os.environ.get("TERM", "xterm"), *command]
            stdout, stderr = capture or writer(sys.stdout, prefix), writer(sys.stderr, prefix)
            return self._provider.exec(self._node_id, command, stdin=stdin, stdout=stdout, stderr=stderr, tty=tty)

    def run_rsync_up(self, source: str, target: str, options: Mapping[str, Any] | None = None) -> None:
        with as_rays_error():
            _sync.upload(self._shell, source, target, Excludes.of(options or {}))

    def run_rsync_down(self, source: str, target: str, options: Mapping[str, Any] | None = None) -> None:
        with as_rays_error():
            _sync.download(self._shell, source, target, Excludes.of(options or {}))

    def run_init(self, *, as_head: bool, file_mounts: Mapping[str, str], sync_run_yet: bool) -> bool:
        if as_head:
            with as_rays_error():
                _install.install(self._shell)
        return False  # the node need not be set up again

    def remote_shell_command_str(self) -> str:
        where = [f"--{flag}={value}" for flag in ("namespace", "context", "kubeconfig") if (value := getattr(self._command, flag))]
        return shlex.join(["podscale", "exec", self._command.target, *where, "--node", self._node_id])
