"""Finds the Go programs."""

from __future__ import annotations

import os
import shutil
import sys
from pathlib import Path

from podscale._errors import NotFoundError

COMMAND = "podscale"
PLUGIN = "podscale-provider-kubernetes"
PACKAGE = Path(__file__).parent


def find(name: str) -> Path:
    """Returns the path of a Go program: the copy in the wheel or, when running from source, the one on PATH."""
    bundled = PACKAGE / "bin" / name
    found = bundled if bundled.is_file() else shutil.which(name)
    if found is None:
        raise NotFoundError(
            f"{name} is neither in {bundled.parent} nor on PATH; install the wheel that `make wheel` builds"
        )
    return Path(found)


def platform_of(program: Path) -> str:
    """Returns the platform that a program was built for, in the format of `uname -sm`."""
    with program.open("rb") as file:
        header = file.read(20)
    if header[:4] == b"\x7fELF":
        return {b"\x3e\0": "Linux x86_64", b"\xb7\0": "Linux aarch64"}.get(header[18:], "Linux on another processor")
    if header[:4] == b"\xcf\xfa\xed\xfe":  # Mach-O
        return "Darwin arm64" if header[4] == 12 else "Darwin x86_64"
    return "an unknown system"


def main() -> None:
    """The entry point of the `podscale` script, which replaces this process with the Go program."""
    program = PACKAGE / "bin" / COMMAND
    os.execv(program, [str(program), *sys.argv[1:]])
