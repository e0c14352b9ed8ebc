"""Copies this package and the plugin to the head, whose image need not contain them."""

from __future__ import annotations

import hashlib
import os
from pathlib import Path

from podscale import _programs
from podscale._errors import InvalidError
from podscale.ray._excludes import Excludes
from podscale.ray._sync import Shell, pack, walk

FOLDER = "~/.podscale"
PLUGIN_VARIABLE = "PODSCALE_HEAD_PLUGIN"

# An autoscaler may be running from the old copy, so the new copy is unpacked beside it and then replaces it, instead
# of overwriting its files.
UNPACK = f"""set -e
[ -w ~ ] || {{ echo "user $(id -u) cannot write to its home, $HOME" >&2; exit 1; }}
rm -rf {FOLDER}.new && mkdir {FOLDER}.new && tar -xzof - -C {FOLDER}.new
echo "$1" > {FOLDER}.new/digest
rm -rf {FOLDER} && mv {FOLDER}.new {FOLDER}
"""


def install(shell: Shell) -> None:
    """Installs the package and the plugin on a node, unless the node already has the same version of both."""
    plugin = Path(os.environ.get(PLUGIN_VARIABLE) or _programs.find(_programs.PLUGIN)).resolve(strict=True)
    answer = bytearray()
    shell.run("looking for podscale", f"uname -sm && cat {FOLDER}/digest 2>/dev/null; true", stdout=answer.extend)
    platform, _, installed = answer.decode().strip().partition("\n")
    if (built_for := _programs.platform_of(plugin)) != platform:
        architecture = {"Linux x86_64": "amd64", "Linux aarch64": "arm64"}.get(platform, "ARCH")
        raise InvalidError(
            f"{plugin} is built for {built_for}, and the head runs {platform}; "
            f"set {PLUGIN_VARIABLE} to the {_programs.PLUGIN} that `GOOS=linux GOARCH={architecture} make build` gives"
        )
    entries = list(walk(_programs.PACKAGE, "podscale/", Excludes().within("podscale/", b"__pycache__\n/bin")))
    entries.append((plugin, "podscale/bin/" + _programs.PLUGIN))
    digest = hashlib.sha256()
    for path, name in entries:
        digest.update(name.encode() + (path.read_bytes() if path.is_file() else b""))
    if digest.hexdigest() != installed:
        shell.run("installing podscale", UNPACK, digest.hexdigest(), stdin=pack(entries))
