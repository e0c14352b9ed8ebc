"""Build hooks that compile the Go programs into the wheel. GOOS and GOARCH choose the wheel's platform."""

from __future__ import annotations

import os
import re
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface
from hatchling.metadata.plugin.interface import MetadataHookInterface

CHECKOUT = Path(__file__).resolve().parents[2]
# The programs are statically linked, so one Linux wheel works with both glibc and musl.
PLATFORMS = {
    ("linux", "amd64"): "manylinux2014_x86_64.musllinux_1_1_x86_64",
    ("linux", "arm64"): "manylinux2014_aarch64.musllinux_1_1_aarch64",
    ("darwin", "amd64"): "macosx_12_0_x86_64",
    ("darwin", "arm64"): "macosx_12_0_arm64",
}


def output(*command: str) -> str:
    return subprocess.run(command, cwd=CHECKOUT, check=True, stdout=subprocess.PIPE, text=True).stdout.strip()


class Version(MetadataHookInterface):
    """Derives the wheel's version from `git describe`."""

    def update(self, metadata: dict[str, Any]) -> None:
        described = output("make", "--silent", "version")
        tagged = re.fullmatch(r"v(\d+\.\d+\.\d+)(.*)", described)
        release, rest = tagged.groups() if tagged else ("0.0.0", described)
        local = ".".join(re.findall(r"[A-Za-z0-9]+", rest))
        metadata["version"] = f"{release}+{local}" if local else release


# The number of type arguments of BuildHookInterface differs between releases of hatchling.
class Programs(BuildHookInterface):  # type: ignore[type-arg]
    """Builds the Go programs, and adds them and the licence to the wheel."""

    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        system, architecture = output("go", "env", "GOOS", "GOARCH").split()
        if (system, architecture) not in PLATFORMS:
            raise RuntimeError(f"podscale has no wheel for {system}/{architecture}")
        self.folder = tempfile.TemporaryDirectory()
        output("make", "--silent", "build", "programs", "BIN=" + self.folder.name)
        for name in os.listdir(self.folder.name):
            build_data["force_include"][os.path.join(self.folder.name, name)] = "podscale/bin/" + name
        build_data["force_include"][str(CHECKOUT / "LICENSE")] = "podscale/LICENSE"
        build_data.update(pure_python=False, tag="py3-none-" + PLATFORMS[system, architecture])

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self.folder.cleanup()
