import asyncio
import contextlib
import os
import signal
import socket
import subprocess
import sys
import urllib.request
import uuid
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import distributed
import pytest
from distributed import Client, Security
from helpers import EXAMPLES, SMALL, descendants, eventually, is_running, run, switch_context

import podscale
from podscale.dask import KubeCluster

IMAGE = "daskdev/dask:2026.8.0"


def autoscaler_pids():
    return [pid for pid, args in descendants(os.getpid()).items() if " autoscale " in args]


def test_the_example_adapts_and_leaves_nothing(real_pods, namespace, tmp_path):
    env = {"KUBECONFIG": str(namespace.kubeconfig(tmp_path))}
    output = run(sys.executable, EXAMPLES / "dask" / "kube_cluster.py", env=env)
    assert "the sum of the squares below 20 is 2470" in output
    assert "computed on dask-" in output
    assert namespace.owned() == []


def test_a_pod_spec_scales_down_with_its_results_and_goes_after_an_exception(real_pods, namespace):
    spec = {"spec": {"containers": [{"name": "dask", "image": IMAGE, "args": ["dask-worker", "--nthreads", "1"]}]}}
    before = descendants(os.getpid()).keys()
    with (
        pytest.raises(ZeroDivisionError),
        KubeCluster(spec, namespace=namespace, n_workers=2) as cluster,
        Client(cluster) as client,
    ):
        client.wait_for_workers(2)
        futures = [
            client.submit(lambda: uuid.uuid4(), pure=False, workers=[w], allow_other_workers=True)
            for w in client.nthreads()
        ]
        first = client.gather(futures)
        assert len({holders[0] for holders in client.who_has(futures).values()}) == 2
        assert len(cluster.get_logs()) == 4  # the cluster's, the scheduler's and each worker's
        assert urllib.request.urlopen(cluster.dashboard_link.replace("/status", "/health")).read() == b"ok"

        (autoscaler,) = autoscaler_pids()
        os.kill(autoscaler, signal.SIGKILL)
        eventually(lambda: set(autoscaler_pids()) - {autoscaler})
        cluster.scale(1)
        eventually(lambda: len(namespace.workers()) == 1)
        assert client.gather(futures) == first

        with pytest.raises(podscale.InvalidError, match="above the maximum of 100"):
            cluster.scale(101)
        with pytest.raises(podscale.ConflictError, match="exists"):
            KubeCluster(spec, namespace=namespace, name=cluster.name)
        assert cluster.podscale.status().types["worker"].running == 1
        client.submit(lambda: 1 / 0).result()
    assert namespace.owned() == []
    assert not [args for pid, args in descendants(os.getpid()).items() if pid not in before and "podscale" in args]


def test_the_scheduler_has_this_python_and_tolerates_the_machines_of_gpu_workers(real_pods, namespace):
    selector = {"kubernetes.io/os": "linux"}
    accelerators = {"amd.com/gpu": 1}
    with KubeCluster(
        gpu=1, limits=accelerators, requests={**SMALL, **accelerators}, node_selector=selector, namespace=namespace
    ):
        (scheduler,) = namespace.pods().values()
    spec = scheduler["spec"]
    python = f"{sys.version_info.major}.{sys.version_info.minor}"
    assert spec["containers"][0]["image"] == f"ghcr.io/dask/dask:{distributed.__version__}-py{python}"
    assert spec["nodeSelector"] == selector
    assert {"nvidia.com/gpu", "amd.com/gpu"} <= {toleration["key"] for toleration in spec["tolerations"]}


def test_a_file_with_tls_works_asynchronously(real_pods, namespace, tmp_path):
    def read_after_another_connection_broke():
        context = Security().get_listen_args("worker")["ssl_context"]
        with socket.create_server(("127.0.0.1", 0)) as silent, ThreadPoolExecutor() as pool:
            peers = [pool.submit(lambda: context.wrap_socket(silent.accept()[0], server_side=True)) for _ in range(2)]
            connect = Security().get_connection_args("worker")["ssl_context"].wrap_socket
            sound, broken = (connect(socket.create_connection(silent.getsockname())) for _ in peers)
        with sound, broken:
            sound.setblocking(False)
            with contextlib.suppress(OSError):
                sound.recv(1)  # This ends the handshake, which would clear the error.
            socket.socket.shutdown(broken, socket.SHUT_WR)
            with contextlib.suppress(OSError):
                broken.send(b"x")
            try:
                return sound.recv(1)
            except OSError as error:
                return type(error).__name__

    async def main():
        file = tmp_path / "cluster.yaml"
        file.write_text((EXAMPLES / "dask" / "cluster.yaml").read_text() + "security: {tls: true}\n")
        async with (
            KubeCluster(file, namespace=namespace, asynchronous=True) as cluster,
            Client(cluster, asynchronous=True) as client,
        ):
            assert client.scheduler.address.startswith("tls://")
            cluster.scale(2)
            await cluster.scale(0)
            await cluster.adapt(maximum=1, worker_group="big")
            assert (await client.submit(socket.gethostname, resources={"big": 1})).startswith("frames-big-")
            assert cluster.podscale.status().types["small"].max == 0
            on_workers = await client.run(read_after_another_connection_broke)
            on_scheduler = await client.run_on_scheduler(read_after_another_connection_broke)
            assert [*on_workers.values(), on_scheduler] == ["SSLWantReadError"] * 2

    asyncio.run(main())
    assert namespace.owned() == []


def test_it_goes_even_after_the_kubeconfig_context_has_changed(real_pods, namespace, tmp_path, monkeypatch):
    kubeconfig = namespace.kubeconfig(tmp_path)
    original = os.environ["KUBECONFIG"]
    monkeypatch.setenv("KUBECONFIG", str(kubeconfig))
    with KubeCluster(requests=SMALL):
        assert namespace.owned()
        switch_context(kubeconfig)
        monkeypatch.setenv("KUBECONFIG", str(tmp_path / "absent"))
    monkeypatch.setenv("KUBECONFIG", original)
    assert namespace.owned() == []


def test_a_cluster_that_cannot_start_says_why_and_leaves_nothing(real_pods, namespace):
    with pytest.raises(podscale.Error, match="the head cannot start.*no-such-image"):
        # The name is invalid, because a registry that does not answer is tried for a minute and a half.
        KubeCluster(image="localhost/no-such-image::1", requests=SMALL, namespace=namespace)
    with pytest.raises(podscale.InvalidError, match="memry: unknown key; did you mean memory"):
        KubeCluster(memry="1Gi", namespace=namespace)
    assert namespace.owned() == []


def test_the_pods_of_a_killed_program_end_by_themselves(real_pods, namespace):
    program = f"""
import sys
from helpers import eventually
from podscale.dask import KubeCluster
cluster = KubeCluster(requests={SMALL}, namespace="{namespace}", name="left", n_workers=1, abandon_timeout=10)
cluster.wait_for_workers(1)

def last_heartbeat():
    (worker,) = cluster.sync(cluster.scheduler_comm.identity)["workers"].values()
    return worker["last_seen"]

# While the program lives, the scheduler and its worker must outlast the abandon timeout.
first = last_heartbeat()
eventually(lambda: last_heartbeat() > first + 12)
print("ready", flush=True)
sys.stdin.read()
"""
    command = [sys.executable, "-c", program]
    with subprocess.Popen(command, cwd=Path(__file__).parent, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdout.readline() == b"ready\n"
        children = descendants(process.pid)
        assert len(children) == 4  # the autoscaler and the port forward, each with its plugin
        process.kill()
    eventually(lambda: not any(map(is_running, children)))
    # This worker must end as well, although it may start too late to join the scheduler.
    run("podscale", "-n", namespace, "nodes", "create", "left", "--type", "worker")
    eventually(lambda: {pod["status"]["phase"] for pod in namespace.pods().values()} <= {"Succeeded", "Failed"})
    assert len(namespace.pods()) == 3
