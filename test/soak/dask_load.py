"""Runs beside the scheduler, and submits bursts of tasks until /tmp/load.stop exists.

Then it prints each run of a task: the pod, when it began, and when it ended, or 0 if it was cut short.
"""

import os
import random
import sys
import time

from distributed import Client, get_worker, wait


def work(seconds):
    run = [os.environ["PODSCALE_NODE_ID"], time.time()]
    get_worker().log_event("soak", [*run, 0])
    time.sleep(seconds)
    get_worker().log_event("soak", [*run, time.time()])


chance = random.Random(int(sys.argv[1]))
with Client("127.0.0.1:8786") as client:
    while not os.path.exists("/tmp/load.stop"):
        durations = [chance.uniform(1, 4) for _ in range(chance.randint(1, 5))]
        wait(client.map(work, durations, pure=False, resources={"work": 1}))
        time.sleep(chance.uniform(0, 2))
    # A worker sends a task's events before its result, on the same stream, so the scheduler has them all by now.
    runs = {(pod, began): ended for _, (pod, began, ended) in client.get_events("soak")}
    for (pod, began), ended in runs.items():
        print(pod, began, ended)
print("done")
