"""Passes lines to the "podscale" logger in the background, so that a handler which blocks holds up nothing."""

from __future__ import annotations

import atexit
import contextlib
import logging
import os
import threading
from collections import deque

log = logging.getLogger("podscale")

MAX_BYTES = 8 << 20
LINE_OVERHEAD_BYTES = 128
FLUSH_SECONDS = 1


class Backlog:
    """The lines that wait to be logged. If too many pile up, the oldest are dropped and counted."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        """Forgets everything. A forked process needs this, since it has no copy of the thread that logs."""
        self._changed = threading.Condition()
        self._lines: deque[tuple[int, str]] = deque()
        self._bytes = 0
        self._dropped = 0
        self._draining = False

    def add(self, level: int, message: str) -> None:
        if not log.isEnabledFor(level):
            return
        with self._changed:
            self._lines.append((level, message))
            self._bytes += len(message) + LINE_OVERHEAD_BYTES
            while self._bytes > MAX_BYTES and len(self._lines) > 1:
                self._pop()
                self._dropped += 1
            if not self._draining:
                # While Python exits, it starts no more threads.
                with contextlib.suppress(RuntimeError):
                    threading.Thread(target=self._drain, name="podscale-backlog", daemon=True).start()
                    self._draining = True

    def flush(self) -> None:
        """Waits a moment for the lines to be logged."""
        with self._changed:
            self._changed.wait_for(lambda: not self._draining, FLUSH_SECONDS)

    def _pop(self) -> tuple[int, str]:
        level, message = self._lines.popleft()
        self._bytes -= len(message) + LINE_OVERHEAD_BYTES
        return level, message

    def _drain(self) -> None:
        while True:
            with self._changed:
                if not self._lines:
                    self._draining = False
                    self._changed.notify_all()
                    return
                level, message = self._pop()
                dropped, self._dropped = self._dropped, 0
            with contextlib.suppress(Exception):  # A handler that fails on one line must still get the next.
                if dropped:
                    log.warning("%d lines of the log were dropped, because nothing was reading it", dropped)
                log.log(level, "%s", message)


backlog = Backlog()
atexit.register(backlog.flush)
os.register_at_fork(after_in_child=backlog.reset)
