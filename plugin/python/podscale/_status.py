"""A cluster's status, as `podscale status -o json` gives it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Any, TypeVar

from podscale._evidence import Loss, read_loss

if TYPE_CHECKING:
    from _typeshed import DataclassInstance

Part = TypeVar("Part", bound="DataclassInstance")


@dataclass(frozen=True)
class HeadStatus:
    """The state of a cluster's head.

    `id` and `state` are empty while there is no head. `ready` says that the framework on the head responds.
    `tls` says that a client needs the cluster's certificate.
    """

    type: str
    ready: bool
    id: str = ""
    state: str = ""
    tls: bool = False


@dataclass(frozen=True)
class TypeStatus:
    """The counts of one node type's workers.

    `running` includes `idle`. If `pinned` is set, `min` and `max` come from a scale call and not from the cluster file.
    """

    name: str
    min: int
    max: int
    pinned: bool
    wanted: int
    pending: int
    running: int
    idle: int
    draining: int


@dataclass(frozen=True)
class CompanionStatus:
    """The state of a service or job that runs beside the nodes. The documentation lists the conditions."""

    name: str
    ready: int
    wanted: int
    condition: str
    address: str = ""
    message: str = ""


@dataclass(frozen=True)
class Application:
    """The state of one of the Ray Serve applications in a cluster's file. `message` is the error of one that fails."""

    name: str
    state: str
    replicas: int
    wanted: int
    route: str = ""
    message: str = ""


@dataclass(frozen=True)
class Demand:
    """A number of equal requests for resources. `source` says who asks, and `shape` describes one request."""

    source: str
    shape: str
    count: int


@dataclass(frozen=True)
class Reason:
    """One reason why the cluster differs from what was asked for. The documentation lists the codes."""

    code: str
    message: str
    type: str = ""
    source: str = ""


@dataclass(frozen=True)
class Usage:
    """What uses a cluster or since when nothing has, and when the cluster will end by itself.

    `unknown` says why the autoscaler cannot tell whether the cluster is idle. `idle_minutes` is the file's
    down_after_idle_minutes, or 0. The times are in RFC 3339, or empty.
    """

    used_by: Sequence[str] = ()
    unknown: str = ""
    idle_since: str = ""
    idle_minutes: float = 0
    idle_ends: str = ""
    lifetime_ends: str = ""


@dataclass(frozen=True)
class Cost:
    """An estimate from the prices in a cluster's file. `idle` is the part of `total` that idle nodes have cost.

    For a cluster, `per_hour` is its price now. For a job, it is the mean price while the job lasted.
    """

    per_hour: float
    total: float
    idle: float


@dataclass(frozen=True)
class Status:
    """A cluster's nodes and demand, with the reasons why anything that was asked for is missing.

    `as_of` is when the counts and the demand were current. If nothing leads the cluster, `last_report` is when its
    losses were last recorded. Both are times in RFC 3339, or empty.

    `usage` is None unless an autoscaler reports it. `detached` says that one is meant to run inside the cluster.
    """

    cluster: str
    framework: str
    autoscaling: bool
    settled: bool
    head: HeadStatus | None
    types: Mapping[str, TypeStatus]
    demand: Sequence[Demand]
    reasons: Sequence[Reason]
    companions: Mapping[str, CompanionStatus]
    losses: Sequence[Loss] = ()
    as_of: str = ""
    last_report: str = ""
    usage: Usage | None = None
    detached: bool = False
    applications: Sequence[Application] = ()
    cost: Cost | None = None


def read(part: type[Part], entry: Mapping[str, Any]) -> Part:
    """Builds a dataclass from a JSON object, and ignores the keys for which it has no field."""
    return part(**{field.name: entry[field.name] for field in fields(part) if field.name in entry})


def read_usage(usage: Mapping[str, Any] | None) -> Usage | None:
    if usage is None:
        return None
    return Usage(
        used_by=tuple(usage.get("usedBy", ())),
        unknown=usage.get("unknown", ""),
        idle_since=usage.get("idleSince", ""),
        idle_minutes=usage.get("idleMinutes", 0),
        idle_ends=usage.get("idleEnds", ""),
        lifetime_ends=usage.get("lifetimeEnds", ""),
    )


def read_cost(cost: Mapping[str, Any] | None) -> Cost | None:
    return None if cost is None else Cost(per_hour=cost["perHour"], total=cost["total"], idle=cost["idle"])


def read_status(status: Mapping[str, Any]) -> Status:
    return Status(
        cluster=status["cluster"],
        framework=status["framework"],
        autoscaling=status["autoscaling"],
        settled=status["settled"],
        head=read(HeadStatus, status["head"]) if "head" in status else None,
        types={entry["name"]: read(TypeStatus, entry) for entry in status["types"] or ()},
        demand=[read(Demand, entry) for entry in status.get("demand", ())],
        reasons=[read(Reason, entry) for entry in status.get("reasons", ())],
        companions={entry["name"]: read(CompanionStatus, entry) for entry in status.get("companions", ())},
        losses=[read_loss(entry) for entry in status.get("losses", ())],
        as_of=status.get("asOf", ""),
        last_report=status.get("lastReport", ""),
        usage=read_usage(status.get("usage")),
        detached=status.get("detached", False),
        applications=tuple(read(Application, entry) for entry in status.get("applications", ())),
        cost=read_cost(status.get("cost")),
    )
