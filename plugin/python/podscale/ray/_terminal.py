"""Lends this process's standard input to a remote command."""

from __future__ import annotations

import contextlib
import os
import select
import sys
import termios
import threading
import tty
from collections.abc import Iterator

GLANCE_SECONDS = 0.1

Input = Iterator["bytes | os.terminal_size"]


@contextlib.contextmanager
def borrow_input() -> Iterator[tuple[Input | None, bool]]:
    """Yields the input, and whether it is a terminal's. A terminal then passes every key on, and each change of its size."""
    try:
        descriptor = sys.stdin.fileno()
    except (AttributeError, OSError, ValueError):  # closed, or not a file
        descriptor = -1
    at_terminal = descriptor >= 0 and os.isatty(descriptor)
    # Reading a terminal from the background would stop this process.
    if descriptor < 0 or (at_terminal and not (sys.stdout.isatty() and in_foreground(descriptor))):
        yield None, False
        return
    returned = threading.Event()

    def read() -> Input:
        size = None
        while not returned.is_set():
            if at_terminal and (now := os.get_terminal_size(descriptor)) != size:
                size = now
                yield now
            if select.select([descriptor], [], [], GLANCE_SECONDS)[0] and not returned.is_set():
                if not (chunk := os.read(descriptor, 32 << 10)):
                    return
                yield chunk

    with contextlib.ExitStack() as cleanup:
        cleanup.callback(returned.set)
        if at_terminal:
            cleanup.callback(termios.tcsetattr, descriptor, termios.TCSADRAIN, termios.tcgetattr(descriptor))
            tty.setraw(descriptor, termios.TCSADRAIN)
        yield read(), at_terminal


def in_foreground(terminal: int) -> bool:
    try:
        return os.tcgetpgrp(terminal) == os.getpgrp()
    except OSError:  # it is not this process's controlling terminal
        return True
