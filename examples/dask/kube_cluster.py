"""Starts a Dask cluster from this program, scales it with the workload, and deletes it at the end."""

import socket
import time

from distributed import Client

from podscale.dask import KubeCluster


def square(n: int) -> tuple[int, str]:
    time.sleep(1)  # stands in for real work
    return n * n, socket.gethostname()


small = {"cpu": "100m", "memory": "256Mi"}  # so that it all fits on a laptop
with (
    KubeCluster(cpu=1, memory="1Gi", requests=small) as cluster,
    Client(cluster) as client,
):
    cluster.adapt(minimum=0, maximum=3)
    print("the dashboard is at", cluster.dashboard_link)
    results = client.gather(client.map(square, range(20)))
    print("computed on", *sorted({pod for _, pod in results}))
    print("the sum of the squares below 20 is", sum(value for value, _ in results))
