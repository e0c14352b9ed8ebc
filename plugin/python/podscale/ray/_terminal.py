"""Connects this process's standard input to a remote command."""

from __future__ import annotations

import contextlib
import os
import select
import sys
import termios
import threading
import tty
from collections.abc import Iterator

POLL_SECONDS = 0.1

Input = Iterator["bytes | os.terminal_size"]


@contextlib.contextmanager
def borrow_input() -> Iterator[tuple[Input | None, bool]]:
    """Yields an iterator over standard input, and whether that is a terminal.

    A terminal is in raw mode until the block ends, so that every key is passed on, and the iterator also yields each
    change of its size. The iterator is None if the input cannot be read.
    """
    try:
        descriptor = sys.stdin.fileno()
    except (AttributeError, OSError, ValueError):  # Standard input is closed, or is not a file.
        descriptor = -1
    at_terminal = descriptor >= 0 and os.isatty(descriptor)
    # A background process that reads its terminal is stopped by SIGTTIN.
    if descriptor < 0 or (at_terminal and not (sys.stdout.isatty() and in_foreground(descriptor))):
        yield None, False
        return
    finished = threading.Event()

    def read() -> Input:
        size = None
        while not finished.is_set():
            if at_terminal and (now := os.get_terminal_size(descriptor)) != size:
                size = now
                yield now
            readable, _, _ = select.select([descriptor], [], [], POLL_SECONDS)
            if readable and not finished.is_set():
                chunk = os.read(descriptor, 32 << 10)
                if not chunk:
                    return
                yield chunk

    with contextlib.ExitStack() as cleanup:
        cleanup.callback(finished.set)
        if at_terminal:
            cleanup.callback(termios.tcsetattr, descriptor, termios.TCSADRAIN, termios.tcgetattr(descriptor))
            tty.setraw(descriptor, termios.TCSADRAIN)
        yield read(), at_terminal


def in_foreground(terminal: int) -> bool:
    try:
        return os.tcgetpgrp(terminal) == os.getpgrp()
    except OSError:  # It is not this process's controlling terminal, so reading it cannot stop the process.
        return True
