"""Dask clusters that outlive the program that made them."""

import asyncio
import os
import sys

import pytest
from distributed import Client
from helpers import EXAMPLES, SMALL, descendants, eventually, run

import podscale
from podscale.dask import KubeCluster


def runs_an_autoscaler():
    return any(" autoscale " in args for args in descendants(os.getpid()).values())


def test_a_second_process_takes_over_a_cluster_and_finds_its_data(real_pods, namespace):
    first = f"""
from distributed import Client
from podscale.dask import KubeCluster
cluster = KubeCluster(
    name="kept", namespace="{namespace}", requests={SMALL}, max_workers=3,
    shutdown_on_close=False, down_after_idle="30 minutes", max_lifetime="2 hours",
)
cluster.adapt(maximum=1)
client = Client(cluster)
answer = client.submit(pow, 2, 10)
answer.result()
client.publish_dataset(answer=answer)
"""
    run(sys.executable, "-c", first)
    by_name = podscale.Cluster("kept", namespace=namespace)
    assert "abandon_timeout" not in by_name.stored_file()
    eventually(lambda: "publish" in str(by_name.status().usage))
    status = by_name.status()
    assert (status.detached, status.autoscaling, status.usage.idle_minutes) == (True, True, 30)
    assert status.usage.lifetime_ends
    (listed,) = podscale.list_clusters(namespace=namespace)
    assert listed.usage.used_by

    with KubeCluster.from_name("kept", namespace=namespace) as cluster, Client(cluster) as client:
        assert not runs_an_autoscaler()
        assert client.get_dataset("answer").result() == 1024
        cluster.scale(2)  # This is above the maximum that the first process has left.
        client.wait_for_workers(2)
        with pytest.raises(podscale.InvalidError, match="above the maximum of 3"):
            cluster.scale(4)
    assert len(namespace.workers()) == 2

    KubeCluster.from_name("kept", namespace=namespace, shutdown_on_close=True).close()
    assert namespace.owned() == []


def test_a_cluster_with_no_autoscaler_gets_one_while_it_is_attached(real_pods, namespace, tmp_path):
    text = (EXAMPLES / "dask" / "cluster.yaml").read_text()
    file = tmp_path / "cluster.yaml"
    file.write_text(text)
    made = podscale.Cluster(file, namespace=namespace)
    made.up()

    async def main():
        async with (
            KubeCluster.from_name("frames", namespace=namespace, asynchronous=True) as cluster,
            Client(cluster, asynchronous=True) as client,
        ):
            assert runs_an_autoscaler()
            await cluster.adapt(maximum=1)
            assert await client.submit(pow, 2, 3) == 8

    asyncio.run(main())
    assert not runs_an_autoscaler()
    assert made.status().head.ready

    made.scale({"small": 1}, wait=True)
    assert not made.diff().differs
    file.write_text(text.replace("memory: 1Gi", "memory: 3Gi"))
    head, worker = made.diff(restart_head=True).nodes
    assert (head.action, worker.action, worker.reason) == ("replaced", "replaced", "its head is replaced")


def test_only_a_dask_cluster_that_is_up_can_be_attached(namespace):
    with pytest.raises(podscale.NotFoundError, match="there is no cluster pool"):
        KubeCluster.from_name("pool", namespace=namespace)
    pool = podscale.Cluster(EXAMPLES / "pods" / "cluster.yaml", namespace=namespace)
    pool.up()
    with pytest.raises(podscale.InvalidError, match="not a Dask cluster: its framework is none"):
        KubeCluster.from_name("pool", namespace=namespace, shutdown_on_close=True)
    assert pool.status().cluster == "pool"


def test_a_lasting_cluster_that_cannot_start_leaves_nothing(namespace):
    namespace.kubectl("create", "quota", "limit", "--hard=count/deployments.apps=0")
    eventually(lambda: namespace.kubectl("get", "quota", "limit", "-o", "jsonpath={.status.used}"))
    with pytest.raises(podscale.Error, match="quota"):
        KubeCluster(namespace=namespace, requests=SMALL, shutdown_on_close=False, autoscaler_image="podscale:dev")
    assert namespace.owned() == []
