"""What podscale keeps of the nodes that were lost."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Loss:
    """A node that failed, or went although podscale had not removed it. `at` is a time in RFC 3339.

    `cause` and `last_lines` come from the node's log, and can hold secrets. `no_log` says why that could not be read.
    If `found_now` is set, no autoscaler has seen the loss, and `at` is when this call found it.
    """

    node: str
    type: str
    code: str
    message: str
    at: str
    found_now: bool = False
    cause: str = ""
    last_lines: str = ""
    no_log: str = ""


@dataclass(frozen=True)
class Evidence:
    """The reason, the exit code and the end of the log of a lost node, as plain text.

    `cause` is the error in the log that most likely ended the process. `exit_code` is None if it was still running.
    """

    node: str
    type: str
    role: str
    code: str
    message: str
    at: str
    log: str
    container: str = ""
    exit_code: int | None = None
    cause: str = ""
    no_log: str = ""


def read_loss(entry: Mapping[str, Any]) -> Loss:
    return Loss(
        node=entry["node"],
        type=entry["type"],
        code=entry["code"],
        message=entry["message"],
        at=entry["at"],
        found_now=entry.get("foundNow", False),
        cause=entry.get("cause", ""),
        last_lines=entry.get("lastLines", ""),
        no_log=entry.get("noLog", ""),
    )


def read_evidence(entry: Mapping[str, Any]) -> Evidence:
    return Evidence(
        node=entry["node"],
        type=entry["type"],
        role=entry["role"],
        code=entry["code"],
        message=entry["message"],
        at=entry["at"],
        log=entry["log"],
        container=entry.get("container", ""),
        exit_code=entry.get("exitCode"),
        cause=entry.get("cause", ""),
        no_log=entry.get("noLog", ""),
    )
