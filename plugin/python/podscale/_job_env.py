"""Hands a job's variables to the `podscale` command, with no value on its command line, which any user can read."""

from __future__ import annotations

from collections.abc import Mapping

from podscale._errors import InvalidError

# Under its own name, a variable such as HOME or KUBECONFIG would change how the command itself runs.
PREFIX = "PODSCALE_JOB_ENV_"


def split_env(env: Mapping[str, str]) -> tuple[list[str], dict[str, str]]:
    """Returns the --env flags, and the variables to add to the command's environment."""
    for name, value in env.items():
        # The messages quote no value, since it may be a secret.
        if not name or "=" in name or "\0" in name:
            raise InvalidError("env: a variable's name cannot be empty, or have '=' or a NUL in it")
        if not isinstance(value, str) or "\0" in value:
            raise InvalidError(f"env: the value of {name} must be a string without a NUL")
    return [f"--env={name}" for name in env], {PREFIX + name: value for name, value in env.items()}
