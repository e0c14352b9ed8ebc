"""A Dask cluster on Kubernetes that by default lasts as long as the program that created it."""

from podscale.dask._kube_cluster import KubeCluster

__all__ = ["KubeCluster"]
