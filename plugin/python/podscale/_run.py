"""The call that starts a job."""

from __future__ import annotations

import dataclasses
import json
import os
from collections.abc import Mapping, Sequence

from podscale._command import Command, absolute_kubeconfig, timeout_flag
from podscale._job import Job
from podscale._job_env import split_env

# An interrupted `podscale run` takes up to a minute to remove a cluster that has no autoscaler yet.
UNDO_SECONDS = 70


def run(
    file: str | os.PathLike[str] | None,
    command: str | Sequence[str] = (),
    *,
    on: str | os.PathLike[str] | None = None,
    job: str | None = None,
    workdir: str | os.PathLike[str] | None = None,
    env: Mapping[str, str] | None = None,
    pip: str | os.PathLike[str] | None = None,
    retries: int | None = None,
    deadline: float | None = None,
    start_timeout: float | None = None,
    keep: float | None = None,
    name: str | None = None,
    namespace: str | None = None,
    context: str | None = None,
    kubeconfig: str | os.PathLike[str] | None = None,
    timeout: float | None = None,
) -> Job:
    """Starts a job, and returns once its cluster has taken it over. The job then needs this process no more.

    `file` is a cluster file, a RayJob or a DaskJob. The job gets a cluster of its own, unless `on` names one that is
    up; `file` may then be None. `command` is a list of words, or one string for `sh -c`. The default is the file's.

    The keywords are the flags of `podscale run`, and override the file. `job` is the job's name, and `name` the
    cluster's. Times are in seconds. `timeout` bounds this call, and `deadline` the job.
    """
    # An absolute path cannot be taken for a flag, or for a cluster's name.
    files = [] if file is None else [os.path.abspath(file)]
    cluster = os.path.abspath(on) if isinstance(on, os.PathLike) else on
    values = {"on": cluster, "job": job, "retries": retries}
    paths = {"workdir": workdir, "pip": pip}
    durations = {"deadline": deadline, "start-timeout": start_timeout, "keep": keep}
    flags, carried = split_env(env or {})
    flags += [f"--{flag}={value}" for flag, value in values.items() if value is not None]
    flags += [f"--{flag}={os.fspath(path)}" for flag, path in paths.items() if path is not None]
    flags += [f"--{flag}={seconds:f}s" for flag, seconds in durations.items() if seconds is not None]
    words = ["sh", "-c", command] if isinstance(command, str) else command

    where = Command("", name, namespace, context, absolute_kubeconfig(kubeconfig))
    if cluster and _is_file(cluster):
        where = _with_connection_of(cluster, where, timeout)
    for path in files:
        where = _with_connection_of(path, where, timeout)

    child = where.start("run", ["--detach", timeout_flag(timeout), *flags, *files], words, env=carried)
    try:
        text = child.stdout.read()
        code = child.process.wait()
    finally:
        child.stop(UNDO_SECONDS)
    if code != 0:
        raise child.failure()
    return Job(json.loads(text)["name"], namespace=where.namespace, context=where.context, kubeconfig=where.kubeconfig)


def _is_file(file_or_name: str) -> bool:
    """Tells a cluster's file from its name, as the command does."""
    if os.path.isfile(file_or_name) and not os.access(file_or_name, os.X_OK):
        return True
    return os.sep in file_or_name or file_or_name.lower().endswith((".yaml", ".yml", ".json"))


def _with_connection_of(file: str, command: Command, timeout: float | None) -> Command:
    """Fills in the namespace, context and kubeconfig from a file, since the later calls on a job take no file."""
    flags = ["--log-level=error", timeout_flag(timeout)]  # `run` gives the file's warnings.
    provider = dataclasses.replace(command, target=file).run("convert", flags).get("provider") or {}
    return dataclasses.replace(
        command,
        namespace=command.namespace or provider.get("namespace"),
        context=command.context or provider.get("context"),
        kubeconfig=command.kubeconfig or absolute_kubeconfig(provider.get("kubeconfig")),
    )
