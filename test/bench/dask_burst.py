"""Runs beside a Dask scheduler. For each number on standard input, submits that many tasks; for 0, cancels them.

It prints two times: when it submitted the tasks, and when the scheduler received them.
"""

import sys
import time

from distributed import Client, SchedulerPlugin


class Stopwatch(SchedulerPlugin):
    def update_graph(self, scheduler, **_):
        scheduler.log_event("submitted", time.time())


def await_arrival(client, submitted):
    """Returns the time at which the scheduler received the tasks that were submitted at the given time."""
    while True:
        events = client.get_events("submitted")
        if events and events[-1][1] >= submitted:
            return events[-1][1]
        time.sleep(0.05)


with Client("127.0.0.1:8786") as client:
    client.register_plugin(Stopwatch())
    tasks = []
    for line in sys.stdin:
        count = int(line) if line.strip().isdigit() else 0
        client.cancel(tasks)
        submitted = time.time()
        tasks = client.map(time.sleep, [1] * count, pure=False)
        print("answer", submitted, await_arrival(client, submitted) if count else 0, flush=True)
