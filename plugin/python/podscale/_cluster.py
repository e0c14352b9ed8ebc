"""The calls that create, scale, inspect and remove a cluster."""

from __future__ import annotations

import dataclasses
import json
import os
from collections.abc import Mapping, Sequence
from typing import Literal, Union

from podscale._command import DEFAULT_TIMEOUT, Command, absolute_kubeconfig, timeout_flag
from podscale._diff import Diff, read_diff
from podscale._errors import InvalidError
from podscale._evidence import Evidence, read_evidence
from podscale._job import Job
from podscale._run import run
from podscale._status import Status, read_status
from podscale._summary import ClusterSummary, read_summary

Size = Union[int, tuple[int, int], Literal["auto"]]


@dataclasses.dataclass(frozen=True)
class Bundle:
    """A number of equal sets of resources, each of which must fit on one node.

    The names and units are Ray's: CPU, GPU, and memory in bytes.
    """

    resources: Mapping[str, float]
    count: int = 1


def size_argument(node_type: str, size: Size) -> str:
    if isinstance(size, (tuple, list)):
        return f"{node_type}=" + ":".join(map(str, size))
    return f"{node_type}={size}"


def bundle_flag(bundle: Bundle) -> str:
    for name in bundle.resources:
        if "," in name or "=" in name:
            raise InvalidError(f"cannot request {name!r}: a resource's name has no ',' or '='")
    return f"--bundle={bundle.count}x" + ",".join(f"{name}={amount}" for name, amount in bundle.resources.items())


def list_clusters(
    *,
    namespace: str | None = None,
    all_namespaces: bool = False,
    context: str | None = None,
    kubeconfig: str | os.PathLike[str] | None = None,
    timeout: float | None = DEFAULT_TIMEOUT,
) -> list[ClusterSummary]:
    """Returns the clusters in a namespace, or in all that the user may read, ordered by namespace and name."""
    command = Command("", None, namespace, context, os.fspath(kubeconfig) if kubeconfig else None)
    listed = command.run("list", [f"--all-namespaces={all_namespaces}", timeout_flag(timeout)])
    return [read_summary(entry) for entry in listed]


class Cluster:
    """A handle on a cluster, given its cluster file or its name. The keyword arguments override the file.

    The methods work whether or not an autoscaler is running, and are safe for concurrent use.
    Each timeout is in seconds, and None means no limit.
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
        is_file = isinstance(file_or_name, os.PathLike) or (
            os.path.isfile(file_or_name) and not os.access(file_or_name, os.X_OK)
        )
        # Paths are made absolute because the program may change its working directory later.
        target = os.path.abspath(file_or_name) if is_file else str(file_or_name)
        self._command = Command(target, name, namespace, context, absolute_kubeconfig(kubeconfig))

    def up(
        self, *, detach: bool = False, autoscaler_image: str | None = None, timeout: float | None = DEFAULT_TIMEOUT
    ) -> Status:
        """Creates or updates the cluster from its file.

        With `detach`, an autoscaler runs inside the cluster, from `autoscaler_image` if that is given. Without it, the
        cluster is left with no autoscaler, and one that runs inside it is removed.
        """
        flags = ["--detach" if detach else "--no-autoscale", timeout_flag(timeout)]
        if autoscaler_image:
            if not detach:
                raise InvalidError("autoscaler_image needs detach=True")
            flags.append(f"--autoscaler-image={autoscaler_image}")
        return read_status(self._command.run("up", flags)["status"])

    def diff(self, *, restart_head: bool = False, timeout: float | None = DEFAULT_TIMEOUT) -> Diff:
        """Returns what `podscale up` would change, which leaves a detached autoscaler in place. It writes nothing."""
        flags = [f"--restart-head={restart_head}", timeout_flag(timeout)]
        return read_diff(json.loads(self._command.text("diff", flags, good_codes=(0, 1))))  # 1 means a difference.

    def stored_file(self, *, timeout: float | None = DEFAULT_TIMEOUT) -> str:
        """Returns the text of the file that the cluster runs from, in a form that is fit for `up`."""
        return self._command.text("get", [timeout_flag(timeout)], output="").decode()

    def client_env(
        self, folder: str | os.PathLike[str] | None = None, *, timeout: float | None = DEFAULT_TIMEOUT
    ) -> dict[str, str]:
        """Returns the variables with which a Ray or Dask client on this machine connects through forwarded ports.

        The token and the keys go into files that only the user can read, in `folder` or the user's cache folder.
        """
        flags = [] if folder is None else [f"--dir={os.fspath(folder)}"]
        return dict(self._command.run("env", [*flags, timeout_flag(timeout)]))

    def scale(
        self,
        sizes: Mapping[str, Size],
        *,
        wait: bool = False,
        force: bool = False,
        timeout: float | None = DEFAULT_TIMEOUT,
    ) -> None:
        """Sets the number of workers of some node types.

        A size is a fixed number, a pair (minimum, maximum), or "auto" to return to the cluster file's limits.
        Busy workers finish their work before they are removed, unless `force` is set.
        """
        args = [size_argument(name, size) for name, size in sizes.items()]
        self._command.text("scale", [f"--wait={wait}", f"--force={force}", timeout_flag(timeout)], args, output="")

    def request(self, *bundles: Bundle, cpus: int = 0, timeout: float | None = DEFAULT_TIMEOUT) -> None:
        """Keeps the cluster large enough to hold some resources.

        Each call replaces the previous request. A call with no resources clears it.
        """
        flags = [bundle_flag(bundle) for bundle in bundles]
        if cpus:
            flags.append(f"--cpus={cpus}")
        self._command.text("request", [*(flags or ["--clear"]), timeout_flag(timeout)], output="")

    def wait(self, *, timeout: float | None = DEFAULT_TIMEOUT) -> Status:
        """Waits until the head and every wanted worker are running.

        It fails at once if more has been requested than the cluster's limits allow.
        """
        return read_status(self._command.run("wait", [timeout_flag(timeout)]))

    def status(self, *, timeout: float | None = DEFAULT_TIMEOUT) -> Status:
        """Returns the cluster's current status."""
        return read_status(self._command.run("status", [timeout_flag(timeout)]))

    def evidence(self, node: str = "", *, timeout: float | None = DEFAULT_TIMEOUT) -> Evidence:
        """Returns what was kept of a lost node or, with no node, of the head that was lost last.

        The last few losses of each type are kept. For any other node it raises `NotFoundError`.
        """
        return read_evidence(self._command.run("logs", ["--lost", f"--node={node}", timeout_flag(timeout)]))

    def run(
        self,
        command: str | Sequence[str] = (),
        *,
        job: str | None = None,
        workdir: str | os.PathLike[str] | None = None,
        env: Mapping[str, str] | None = None,
        pip: str | os.PathLike[str] | None = None,
        retries: int | None = None,
        deadline: float | None = None,
        start_timeout: float | None = None,
        timeout: float | None = DEFAULT_TIMEOUT,
    ) -> Job:
        """Starts a job on this cluster, which must be up and have an autoscaler. The cluster stays afterwards.

        The arguments are those of `podscale.run`.
        """
        return run(
            None,
            command,
            on=self._command.target,
            job=job,
            workdir=workdir,
            env=env,
            pip=pip,
            retries=retries,
            deadline=deadline,
            start_timeout=start_timeout,
            name=self._command.name,
            namespace=self._command.namespace,
            context=self._command.context,
            kubeconfig=self._command.kubeconfig,
            timeout=timeout,
        )

    def down(self, *, volumes: bool = False, timeout: float | None = DEFAULT_TIMEOUT) -> None:
        """Removes everything that the cluster owns. Stored data is removed only if `volumes` is set.

        It is not an error if the cluster does not exist.
        """
        self._command.run("down", ["--yes", f"--volumes={volumes}", timeout_flag(timeout)])
