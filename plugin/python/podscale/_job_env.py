"""Hands a job's variables to the `podscale` command, with as few values as possible on its command line."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping

from podscale._errors import InvalidError

# These change how the command, its plugin or a kubeconfig's credential helper runs, or whom it acts as.
STEERS_THE_COMMAND = re.compile(
    r"""
    PATH | HOME | USER | LOGNAME | PWD | TMPDIR | TZ | LANG | BASH_ENV | (LC|XDG|LD|DYLD|GIT)_.*
    | KUBECONFIG | KUBECACHEDIR | (PODSCALE|PLUGIN|KUBE|KUBERNETES)_.* | POD_NAMESPACE
    | GO(GC|DEBUG|MAXPROCS|MEMLIMIT|TRACEBACK) | (GRPC|HTTP2)_.* | DISABLE_HTTP2 | PYTHON.*
    | (?i:(HTTPS?|ALL|NO)_PROXY) | SSL_CERT_(FILE|DIR) | (REQUESTS|CURL)_CA_BUNDLE
    | (AWS|AZURE|AAD|ARM|CLOUDSDK|OCI_CLI)_.* | GOOGLE_APPLICATION_CREDENTIALS
    """,
    re.VERBOSE,
)


def split_env(env: Mapping[str, str]) -> tuple[list[str], dict[str, str]]:
    """Returns the --env flags, and the variables to add to the command's environment.

    Every user of a machine can read a command line, so a flag has a value only if the environment cannot carry it.
    """
    flags = []
    carried = {}
    for name, value in env.items():
        # The messages quote no value, since it may be a secret.
        if not name or "=" in name or "\0" in name:
            raise InvalidError("env: a variable's name cannot be empty, or have '=' or a NUL in it")
        if not isinstance(value, str) or "\0" in value:
            raise InvalidError(f"env: the value of {name} must be a string without a NUL")
        if STEERS_THE_COMMAND.fullmatch(name) and os.environ.get(name) != value:
            flags.append(f"--env={name}={value}")
        else:
            flags.append(f"--env={name}")
            carried[name] = value
    return flags, carried
