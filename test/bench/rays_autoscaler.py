"""Runs one of Ray's own autoscalers over a provider that costs nothing, and gives it a burst of tasks.

It prints the seconds from their submission to the first launch and to the last, and the number of launched nodes.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import ray
from ray.autoscaler.node_provider import NodeProvider

TASKS = 1000
TIMEOUT_SECONDS = 60
LAUNCHES = Path("launches")


class FreeProvider(NodeProvider):
    def __init__(self, provider_config, cluster_name):
        super().__init__(provider_config, cluster_name)
        self.nodes = {"head": {"ray-node-type": "head", "ray-user-node-type": "head", "ray-node-status": "up-to-date"}}

    def non_terminated_nodes(self, tag_filters):
        return [node for node, tags in list(self.nodes.items()) if tag_filters.items() <= tags.items()]

    def is_running(self, node_id):
        return node_id == "head"

    def is_terminated(self, node_id):
        return node_id not in self.nodes

    def node_tags(self, node_id):
        return self.nodes[node_id]

    def set_node_tags(self, node_id, tags):
        self.nodes[node_id].update(tags)

    def internal_ip(self, node_id):
        return "127.0.0.1" if node_id == "head" else node_id

    def create_node(self, node_config, tags, count):
        self.nodes.update({os.urandom(8).hex(): dict(tags) for _ in range(count)})
        with LAUNCHES.open("a") as launches:
            print(time.time(), count, file=launches)

    def terminate_node(self, node_id):
        self.nodes.pop(node_id, None)


def measure(version):
    from ray.autoscaler._private.util import prepare_config

    config = {
        "cluster_name": "bench",
        "max_workers": TASKS,
        "upscaling_speed": 1000,
        "provider": {"type": "external", "module": "rays_autoscaler.FreeProvider", "disable_node_updaters": True},
        "auth": {},
        "file_mounts": {},
        "cluster_synced_files": [],
        "idle_timeout_minutes": 5,
        "head_node_type": "head",
        "available_node_types": {
            "head": {"resources": {}, "node_config": {}, "max_workers": 0},
            "worker": {"resources": {"CPU": 1}, "node_config": {}, "max_workers": TASKS},
        },
    }
    for key in ("setup", "head_setup", "worker_setup", "initialization", "head_start_ray", "worker_start_ray"):
        config[key + "_commands"] = []
    Path("config.json").write_text(json.dumps(prepare_config(config)))
    LAUNCHES.write_text("")
    os.environ.update(
        RAY_enable_autoscaler_v2=str(int(version == "v2")),
        PYTHONUNBUFFERED="1",
        RAY_CLOUD_INSTANCE_ID="head",
        RAY_NODE_TYPE_NAME="head",
        PYTHONPATH=str(Path(__file__).parent),
    )
    start = [
        Path(sys.executable).with_name("ray"),
        "start",
        "--head",
        "--block",
        "--num-cpus=0",
        "--include-dashboard=false",
    ]
    with subprocess.Popen(
        [*start, "--autoscaling-config=config.json"], stdout=subprocess.PIPE, stderr=subprocess.STDOUT
    ) as head:
        try:
            next(line for line in head.stdout if b"Ray runtime started" in line)
            ray.init("127.0.0.1:6379", logging_level="error", log_to_driver=False)
            time.sleep(6)  # keeps the autoscaler's start and first round out of the measurement
            task = ray.remote(num_cpus=1)(lambda: None)
            launches = []
            submitted = time.time()
            tasks = [task.remote() for _ in range(TASKS)]
            while sum(int(count) for _, count in launches) < len(tasks) and time.time() < submitted + TIMEOUT_SECONDS:
                time.sleep(0.2)
                launches = [line.split() for line in LAUNCHES.read_text().splitlines()]
            times = [float(at) - submitted for at, _ in launches] or [TIMEOUT_SECONDS]
            print("answer", times[0], times[-1], sum(int(count) for _, count in launches), flush=True)
        finally:
            ray.shutdown()
            head.terminate()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as os.environ["RAY_TMPDIR"]:
        measure(sys.argv[1])
