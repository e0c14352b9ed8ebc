"""Runs beside a Dask scheduler. For each number, submits that many tasks; for 0, cancels them.

It prints two times: of the submission, and of when the scheduler had the tasks.
"""

import sys
import time

from distributed import Client, SchedulerPlugin


class Stopwatch(SchedulerPlugin):
    def update_graph(self, scheduler, **_):
        scheduler.log_event("submitted", time.time())


with Client("127.0.0.1:8786") as client:
    client.register_plugin(Stopwatch())
    tasks = []
    for line in sys.stdin:
        count = int(line) if line.strip().isdigit() else 0
        client.cancel(tasks)
        submitted = time.time()
        tasks = client.map(time.sleep, [1] * count, pure=False)
        time.sleep(0.5)
        print("answer", submitted, client.get_events("submitted")[-1][1] if count else 0, flush=True)
