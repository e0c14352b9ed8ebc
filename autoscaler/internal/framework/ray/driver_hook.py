"""Has a job's driver wait for the last lines of its tasks before it leaves Ray. Python loads this as `sitecustomize`.

Those lines reach the driver a moment after the tasks' results, and Ray drops them once it has been shut down.
The user's image runs this, so it must work from Python 3.8 on.
"""

import importlib
import importlib.machinery
import os
import sys
import time
from typing import Any

QUIET_SECONDS = 1.0
LONGEST_WAIT_SECONDS = 10.0


def wait_before_disconnect(worker: Any) -> None:
    disconnect = worker.disconnect
    last_heard = [0.0]

    def hear(_: Any) -> None:
        last_heard[0] = time.monotonic()

    def wait_and_disconnect(*arguments: Any, **options: Any) -> Any:
        if worker.global_worker.connected:
            began = last_heard[0] = time.monotonic()
            while time.monotonic() < min(last_heard[0] + QUIET_SECONDS, began + LONGEST_WAIT_SECONDS):
                time.sleep(0.05)
        return disconnect(*arguments, **options)

    worker.global_worker_stdstream_dispatcher.add_handler("podscale", hear)
    worker.disconnect = wait_and_disconnect


class OnImport:
    """Changes Ray's module once it has been loaded, so that a program which does not use Ray need not import it."""

    def find_spec(self, name: str, path: Any, target: Any = None) -> Any:
        spec: Any = importlib.machinery.PathFinder.find_spec(name, path) if name == "ray._private.worker" else None
        if spec is None:
            return None
        load = spec.loader.exec_module

        def load_and_change(module: Any) -> None:
            load(module)
            if hasattr(module, "disconnect") and hasattr(module, "global_worker_stdstream_dispatcher"):
                wait_before_disconnect(module)

        spec.loader.exec_module = load_and_change
        return spec


def install() -> None:
    sys.meta_path.insert(0, OnImport())
    # This file hides any `sitecustomize` of the image's, which must run too.
    this = sys.modules["podscale_driver_hook"] = sys.modules.pop(__name__)
    sys.path[:] = [folder for folder in sys.path if folder != os.path.dirname(__file__)]
    try:
        importlib.import_module(__name__)
    except ImportError:
        sys.modules[__name__] = this


install()
