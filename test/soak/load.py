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
        wait(client.map(work, [chance.uniform(1, 4) for _ in range(chance.randint(1, 5))], pure=False, resources={"work": 1}))
        time.sleep(chance.uniform(0, 2))
    time.sleep(1)  # for the last events
    for (pod, began), ended in {(pod, began): ended for _, (pod, began, ended) in client.get_events("soak")}.items():
        print(pod, began, ended)
print("done")
