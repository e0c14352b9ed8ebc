"""Runs a Go program as a child process that never outlives this one."""

from __future__ import annotations

import errno
import json
import logging
import os
import platform
import subprocess
import threading
from collections import deque
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import IO, cast

from podscale._backlog import backlog, log
from podscale._errors import Error, InvalidError, UnavailableError, error_of
from podscale._programs import platform_of

LEVELS = {"trace": logging.DEBUG, "debug": logging.DEBUG, "info": logging.INFO, "warning": logging.WARNING}
MAX_LINE_BYTES = 1 << 20


def log_level() -> str:
    """Returns the log level for a child that matches the current level of the "podscale" logger."""
    return next((name for name in ("debug", "info") if log.isEnabledFor(LEVELS[name])), "warning")


class Child:
    """A running Go program, whose log is relayed to the "podscale" logger.

    The program watches a pipe, the lifeline, and exits when the other end closes. This process holds that end, so
    the program exits even if this process is killed.
    """

    def __init__(self, program: Path, args: Sequence[str] = (), env: Mapping[str, str] | None = None) -> None:
        self.program = program
        self._errors: deque[str] = deque(maxlen=200)
        self._kinds: list[str] = []
        self._last_message = ""
        read_end, write_end = os.pipe()
        self._lifeline = os.fdopen(write_end, "wb")
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("PLUGIN_")}
        try:
            self.process = subprocess.Popen(
                [str(program), *args],
                env={**inherited, **(env or {}), "PODSCALE_LIFELINE": str(read_end)},
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                pass_fds=[read_end],
                start_new_session=True,  # Ctrl-C in a notebook or at a prompt must not reach the child.
            )
        except OSError as error:
            self._lifeline.close()
            if error.errno == errno.ENOEXEC:
                here = f"{platform.system()} {platform.machine()}"
                message = f"{program} is built for {platform_of(program)}, and this machine is {here}"
                raise InvalidError(message) from None
            raise UnavailableError(f"cannot start {program}: {error.strerror}") from None
        finally:
            os.close(read_end)
        self.stdout = cast(IO[bytes], self.process.stdout)
        self._relay = threading.Thread(target=self._relay_log, name="podscale-log", daemon=True)
        self._relay.start()

    def _relay_log(self) -> None:
        with cast(IO[bytes], self.process.stderr) as stderr:
            while line := stderr.readline(MAX_LINE_BYTES):
                self.relay_line(line.decode(errors="replace"))

    def relay_line(self, line: str) -> None:
        """Logs one line of the child's log, or keeps it for `failure` if it says why the child is failing."""
        try:
            fields = dict(json.loads(line))
        except (ValueError, TypeError):  # The line may be part of a panic, or the output of a credential helper.
            fields = {"level": "warning", "msg": line.strip()}
        level = fields.get("@level") or fields.get("level")
        message = str(fields.get("@message") or fields.get("msg") or "")
        if "kinds" in fields:  # Only the entries that report the command's error have this field.
            self._errors.append(message)
            self._kinds = fields["kinds"] or []
        elif message:
            self._last_message = message
            backlog.add(LEVELS.get(str(level), logging.ERROR), message)

    def stop(self, grace_seconds: float = 10) -> None:
        """Asks the child to exit, and kills it if it has not done so in time."""
        self._lifeline.close()
        self.process.terminate()  # Closing the lifeline is not enough if a fork of this process holds it too.
        try:
            self.process.wait(grace_seconds)
        except subprocess.TimeoutExpired:
            self.process.kill()
            self.process.wait()
        self._relay.join(1)
        backlog.flush()
        self.stdout.close()

    def failure(self) -> Error:
        """Returns an error that says why the child exited. Call `stop` first."""
        if self._errors:
            return error_of(self._kinds, "\n".join(self._errors))
        detail = f": {self._last_message[:500]}" if self._last_message else ""
        return UnavailableError(f"{self.program} ended with code {self.process.returncode}{detail}")
