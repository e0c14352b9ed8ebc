"""Runs inside the head's `ray start`, just before Ray starts. It works for a user's own start commands too.

The user's image runs this, so it must work from Python 3.8 on.
"""

import os
import re
import socket
import sys
import time
from typing import Any

import ray

FIRST_WITH_TOKEN = (2, 52)
REDIS_WAIT_SECONDS = 120


def check_token() -> None:
    """Ends a head that would run open. An older Ray ignores the variable that asks for a token."""
    if tuple(int(part) for part in re.findall(r"\d+", ray.__version__)[:2]) < FIRST_WITH_TOKEN:
        sys.exit(f"podscale: the file asks for a token, which Ray has from 2.52 on, and this is Ray {ray.__version__}")
    if os.environ.get("RAY_AUTH_MODE", "").lower() != "token":
        sys.exit("podscale: the file asks for a token, and something on the head has changed RAY_AUTH_MODE")


def await_redis(address: str) -> None:
    """Ray gives up on a Redis that is still starting."""
    host, _, port = address.rpartition("://")[2].rpartition(":")
    deadline = time.monotonic() + REDIS_WAIT_SECONDS
    while True:
        try:
            socket.create_connection((host.strip("[]"), int(port)), timeout=2).close()
            return
        except OSError as error:
            if time.monotonic() > deadline:
                sys.exit(f"podscale: head_fault_tolerance: cannot reach Redis at {address}: {error}")
            time.sleep(0.3)


def use_redis(params: Any) -> None:
    # The names without a prefix are KubeRay's.
    for name in ("USERNAME", "PASSWORD"):
        value = os.environ.get("PODSCALE_REDIS_" + name) or os.environ.get("REDIS_" + name)
        if value:
            setattr(params, "redis_" + name.lower(), value)
    await_redis(os.environ["PODSCALE_REDIS_ADDRESS"])


def prepare(params: Any) -> None:
    if os.environ.get("PODSCALE_NEEDS_TOKEN"):
        check_token()
    if os.environ.get("PODSCALE_STORE"):
        use_redis(params)
