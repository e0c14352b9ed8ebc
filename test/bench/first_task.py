"""Runs on a head of the framework that its argument names. For each line but the first, it runs one task.

It answers twice: with the time at which it submits the task, and, a second after that began, with when it did.
"""

import sys
import time


def work():
    began = time.time()
    time.sleep(1)  # A shorter task might never be seen to take a spare worker.
    return began


if sys.argv[1] == "ray":
    import ray

    ray.init(address="127.0.0.1:6379", logging_level="error", log_to_driver=False)
    task = ray.remote(num_cpus=1)(work)

    def run():
        return ray.get(task.remote(), timeout=120)
else:
    from distributed import Client

    client = Client("127.0.0.1:8786")

    def run():
        return client.submit(work, pure=False).result(timeout=120)


sys.stdin.readline()
print("answer 0", flush=True)
for _ in sys.stdin:
    print("answer", time.time(), flush=True)
    print("answer", run(), flush=True)
