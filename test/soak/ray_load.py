"""Runs on Ray's head, and submits bursts of tasks until /tmp/load.stop exists.

Then it prints each run of a task: the pod, when it began, and when it ended, or 0 if it was cut short.
"""

import os
import random
import sys
import time

import ray


@ray.remote(num_cpus=0, resources={"node:__internal_head__": 0.01})
class Diary:
    def __init__(self):
        self.runs = {}

    def note(self, pod, began, ended):
        self.runs[pod, began] = ended

    def read(self):
        return self.runs


@ray.remote(resources={"work": 1}, max_retries=-1)
def work(diary, seconds):
    run = [os.environ["PODSCALE_NODE_ID"], time.time()]
    ray.get(diary.note.remote(*run, 0))
    time.sleep(seconds)
    ray.get(diary.note.remote(*run, time.time()))


# Ray prints notices to the driver's stdout at any time.
report, sys.stdout = sys.stdout, sys.stderr
chance = random.Random(int(sys.argv[1]))
ray.init()
diary = Diary.remote()
while not os.path.exists("/tmp/load.stop"):
    ray.get([work.remote(diary, chance.uniform(1, 4)) for _ in range(chance.randint(1, 5))])
    time.sleep(chance.uniform(0, 2))
for (pod, began), ended in ray.get(diary.read.remote()).items():
    print(pod, began, ended, file=report)
print("done", file=report, flush=True)
