"""Runs on a Ray head. For each number on standard input, submits that many tasks that fit no node; for 0, cancels them.

It prints three times: when it submitted the tasks, when the GCS first showed any of them, and when it showed all.
"""

import multiprocessing
import sys
import time

import ray
from ray._raylet import GcsClient
from ray.core.generated.autoscaler_pb2 import GetClusterResourceStateReply


def watch(pipe):
    """Polls the GCS. It runs in a separate process, because the driver is busy submitting."""
    gcs = GcsClient(address="127.0.0.1:6379")
    while True:
        count = pipe.recv()
        first, shown = None, -1
        while shown != count:
            time.sleep(0.005)
            state = GetClusterResourceStateReply.FromString(gcs.get_cluster_resource_state()).cluster_resource_state
            shown = sum(request.count for request in state.pending_resource_requests)
            first = first or (shown > 0 and time.time())
        pipe.send((first or 0, time.time()))


if __name__ == "__main__":
    ours, theirs = multiprocessing.Pipe()
    multiprocessing.Process(target=watch, args=(theirs,), daemon=True).start()
    ray.init(logging_level="error", log_to_driver=False)
    task = ray.remote(num_cpus=1)(lambda: None)
    tasks = []
    for line in sys.stdin:
        count = int(line) if line.strip().isdigit() else 0
        for waiting in tasks:
            ray.cancel(waiting)
        ours.send(count)
        submitted = time.time()
        tasks = [task.remote() for _ in range(count)]
        print("answer", submitted, *ours.recv(), flush=True)
