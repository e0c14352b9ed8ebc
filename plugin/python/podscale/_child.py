"""A Go program that runs beside this process, and never outlives it."""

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

from podscale._errors import Error, InvalidError, UnavailableError, error_of
from podscale._programs import platform_of

log = logging.getLogger("podscale")

LEVELS = {"trace": logging.DEBUG, "debug": logging.DEBUG, "info": logging.INFO, "warning": logging.WARNING}
LONGEST_LINE = 1 << 20


def log_level() -> str:
    """How much a child should say, for the logger as it is set."""
    return next((name for name in ("debug", "info") if log.isEnabledFor(LEVELS[name])), "warning")


class Child:
    """It ends when its end of a pipe does, which happens however this process ends."""

    def __init__(self, program: Path, args: Sequence[str] = (), env: Mapping[str, str] | None = None) -> None:
        self.program = program
        self._errors: deque[str] = deque(maxlen=200)
        self._kinds: list[str] = []
        self._last_words = ""
        theirs, ours = os.pipe()
        self._lifeline = os.fdopen(ours, "wb")
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("PLUGIN_")}
        try:
            self.process = subprocess.Popen(
                [str(program), *args],
                env={**inherited, **(env or {}), "PODSCALE_LIFELINE": str(theirs)},
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                pass_fds=[theirs],
                start_new_session=True,  # Ctrl-C in a notebook or a prompt is not meant for it
            )
        except OSError as error:
            self._lifeline.close()
            if error.errno == errno.ENOEXEC:
                here = f"{platform.system()} {platform.machine()}"
                raise InvalidError(f"{program} is built for {platform_of(program)}, and this machine is {here}") from None
            raise UnavailableError(f"cannot start {program}: {error.strerror}") from None
        finally:
            os.close(theirs)
        self.stdout = cast(IO[bytes], self.process.stdout)
        self._relay = threading.Thread(target=self._relay_log, name="podscale-log", daemon=True)
        self._relay.start()

    def _relay_log(self) -> None:
        with cast(IO[bytes], self.process.stderr) as stderr:
            while line := stderr.readline(LONGEST_LINE):
                self.hear(line.decode(errors="replace"))

    def hear(self, line: str) -> None:
        """Takes a line of the child's log."""
        try:
            fields = dict(json.loads(line))
        except (ValueError, TypeError):  # a panic, or a credential helper's words
            fields = {"level": "warning", "msg": line.strip()}
        level, message = fields.get("@level") or fields.get("level"), str(fields.get("@message") or fields.get("msg") or "")
        if "kinds" in fields:  # why the command fails, which becomes an exception
            self._errors.append(message)
            self._kinds = fields["kinds"] or []
        elif message:
            self._last_words = message
            log.log(LEVELS.get(str(level), logging.ERROR), "%s", message)

    def stop(self, patience: float = 10) -> None:
        self._lifeline.close()
        self.process.terminate()  # a forked copy of this process may hold the lifeline too
        try:
            self.process.wait(patience)
        except subprocess.TimeoutExpired:
            self.process.kill()
            self.process.wait()
        self._relay.join(1)
        self.stdout.close()

    def failure(self) -> Error:
        """Why it ended. It must have been stopped."""
        if self._errors:
            return error_of(self._kinds, "\n".join(self._errors))
        words = f": {self._last_words[:500]}" if self._last_words else ""
        return UnavailableError(f"{self.program} ended with code {self.process.returncode}{words}")
