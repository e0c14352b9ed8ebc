"""Scale calls."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, Union

from podscale._command import Command
from podscale._errors import InvalidError
from podscale._status import Status, read_status

Size = Union[int, tuple[int, int], Literal["auto"]]
DEFAULT_TIMEOUT = 600.0


@dataclass(frozen=True)
class Bundle:
    """A number of equal sets of resources, each on one node. The names and units are Ray's: CPU, GPU, memory in bytes."""

    resources: Mapping[str, float]
    count: int = 1


def timeout_flag(seconds: float | None) -> str:
    return f"--timeout={0 if seconds is None else max(seconds, 0.001):f}s"


def bundle_flag(bundle: Bundle) -> str:
    for name in bundle.resources:
        if "," in name or "=" in name:
            raise InvalidError(f"cannot request {name!r}: a resource's name has no ',' or '='")
    return f"--bundle={bundle.count}x" + ",".join(f"{name}={amount}" for name, amount in bundle.resources.items())


class Cluster:
    """A handle on a cluster, given its file or its name. Each keyword wins over the file.

    The calls work whether or not an autoscaler runs, and are safe for concurrent use.
    A timeout is in seconds, or None for ever.
    """

    def __init__(
        self,
        file_or_name: str | os.PathLike[str],
        *,
        name: str | None = None,
        namespace: str | None = None,
        context: str | None = None,
        kubeconfig: str | os.PathLike[str] | None = None,
    ) -> None:
        # The program may change its working folder later.
        is_file = isinstance(file_or_name, os.PathLike) or (os.path.isfile(file_or_name) and not os.access(file_or_name, os.X_OK))
        target = os.path.abspath(file_or_name) if is_file else str(file_or_name)
        self._command = Command(target, name, namespace, context, os.path.abspath(os.path.expanduser(kubeconfig)) if kubeconfig else None)

    def up(self, *, timeout: float | None = DEFAULT_TIMEOUT) -> Status:
        """Makes or updates the cluster from its file, and leaves it with no autoscaler."""
        return read_status(self._command.run("up", ["--no-autoscale", timeout_flag(timeout)])["status"])

    def scale(self, sizes: Mapping[str, Size], *, wait: bool = False, force: bool = False, timeout: float | None = DEFAULT_TIMEOUT) -> None:
        """Pins node types at a number, bounds them by (least, most), or frees them with "auto".

        Busy workers finish their work first, unless `force` is set.
        """
        args = [f"{name}={':'.join(map(str, size)) if isinstance(size, (tuple, list)) else size}" for name, size in sizes.items()]
        self._command.text("scale", [f"--wait={wait}", f"--force={force}", timeout_flag(timeout)], args, output="")

    def request(self, *bundles: Bundle, cpus: int = 0, timeout: float | None = DEFAULT_TIMEOUT) -> None:
        """Keeps the cluster large enough for some resources. Each call replaces the last, and one with none clears it."""
        flags = [bundle_flag(bundle) for bundle in bundles] + ([f"--cpus={cpus}"] if cpus else [])
        self._command.text("request", [*(flags or ["--clear"]), timeout_flag(timeout)], output="")

    def wait(self, *, timeout: float | None = DEFAULT_TIMEOUT) -> Status:
        """Returns when the head and every wanted worker run. It fails at once if the request is past the cluster's limits."""
        return read_status(self._command.run("wait", [timeout_flag(timeout)]))

    def status(self) -> Status:
        return read_status(self._command.run("status"))

    def down(self, *, volumes: bool = False, timeout: float | None = DEFAULT_TIMEOUT) -> None:
        """Removes all that the cluster owns: its stored data only with `volumes`. A cluster that is not there is no error."""
        self._command.run("down", ["--yes", f"--volumes={volumes}", timeout_flag(timeout)])
