"""Runs on a head of the framework that its argument names. For each line but the first, it runs one task.

It answers twice: with the time just before it submits the task, and with the time at which the task has run.
"""

import sys
import time

if sys.argv[1] == "ray":
    import ray

    ray.init(address="127.0.0.1:6379", logging_level="error", log_to_driver=False)
    task = ray.remote(num_cpus=1)(lambda: time.time())

    def run():
        return ray.get(task.remote(), timeout=120)
else:
    from distributed import Client

    client = Client("127.0.0.1:8786")

    def run():
        return client.submit(time.time, pure=False).result(timeout=120)


sys.stdin.readline()
print("answer 0", flush=True)
for _ in sys.stdin:
    print("answer", time.time(), flush=True)
    print("answer", run(), flush=True)
