"""Has a job's driver wait for the last lines of its tasks before it leaves Ray. `ray.init` calls `at_init`.

Those lines reach the driver a moment after the tasks' results, and Ray drops them once it has been shut down.
The user's image runs this, so it must work from Python 3.8 on.
"""

import importlib
import time
from typing import Any

QUIET_SECONDS = 1.0
LONGEST_WAIT_SECONDS = 10.0


def at_init(runtime_env: Any) -> Any:
    worker = importlib.import_module("ray._private.worker")
    disconnect = worker.disconnect
    if getattr(disconnect, "waits_for_logs", False):
        return runtime_env
    last_heard = [0.0]

    def hear(_: Any) -> None:
        last_heard[0] = time.monotonic()

    def wait_and_disconnect(*arguments: Any, **options: Any) -> Any:
        if worker.global_worker.connected:
            began = last_heard[0] = time.monotonic()
            while time.monotonic() < min(last_heard[0] + QUIET_SECONDS, began + LONGEST_WAIT_SECONDS):
                time.sleep(0.05)
        return disconnect(*arguments, **options)

    vars(wait_and_disconnect)["waits_for_logs"] = True
    worker.global_worker_stdstream_dispatcher.add_handler("podscale", hear)
    vars(worker)["disconnect"] = wait_and_disconnect
    return runtime_env
