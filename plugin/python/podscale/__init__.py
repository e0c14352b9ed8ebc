"""Run and autoscale Ray and Dask clusters on Kubernetes.

`run` starts a job, and `Job` follows it. `Cluster` creates, scales and removes a cluster.
`podscale.ray` has a node provider for Ray's own autoscaler, `podscale.dask` has a `KubeCluster`,
and `podscale.provider` has the plugin's low-level calls on nodes. All of them log to the logger "podscale".
"""

from podscale._cluster import Bundle, Cluster, list_clusters
from podscale._diff import Diff, MountChange, NodeChange, ObjectChange
from podscale._errors import (
    ConflictError,
    DeniedError,
    Error,
    IndeterminateError,
    InvalidError,
    NoCapacityError,
    NotFoundError,
    UnavailableError,
    UnsupportedError,
    WaitTimeoutError,
)
from podscale._evidence import Evidence, Loss
from podscale._job import Job, list_jobs
from podscale._job_status import Attempt, JobStatus
from podscale._run import run
from podscale._status import Application, CompanionStatus, Cost, Demand, HeadStatus, Reason, Status, TypeStatus, Usage
from podscale._summary import ClusterSummary

__all__ = [
    "Application",
    "Attempt",
    "Bundle",
    "Cluster",
    "ClusterSummary",
    "CompanionStatus",
    "ConflictError",
    "Cost",
    "Demand",
    "DeniedError",
    "Diff",
    "Error",
    "Evidence",
    "HeadStatus",
    "IndeterminateError",
    "InvalidError",
    "Job",
    "JobStatus",
    "Loss",
    "MountChange",
    "NoCapacityError",
    "NodeChange",
    "NotFoundError",
    "ObjectChange",
    "Reason",
    "Status",
    "TypeStatus",
    "UnavailableError",
    "UnsupportedError",
    "Usage",
    "WaitTimeoutError",
    "list_clusters",
    "list_jobs",
    "run",
]
