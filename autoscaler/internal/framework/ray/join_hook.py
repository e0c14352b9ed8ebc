"""Has `ray start` ask the head before it joins. A worker's Python loads this file as `sitecustomize`.

The worker and the autoscaler each put a value under the pod's name unless there is one, and the first value stands.
A head runs head_hook.py instead. On both, the hook also spares `ray start` some work.
The user's image runs this, so it must work from Python 3.8 on.
"""

import importlib
import os
import runpy
import sys
import time
from typing import Any

HOOK = "podscale_join_hook.before_start"
FOLDER = os.path.dirname(__file__)
USERS_HOOK = os.environ.get("RAY_START_HOOK", "").replace(HOOK, "")  # A program that wraps Ray may have set it.
# Ray's command imports these for other subcommands, and does without any that fails. They take most of its time.
UNUSED_MODULES = ("ray.serve.scripts", "ray.dashboard.modules.job.cli", "ray.util.state.state_cli")


def is_withdrawn() -> bool:
    """Uses Ray's own client, which has the credentials of `ray start`. If that fails, so does the start."""
    gcs_client = getattr(importlib.import_module("ray._raylet"), "GcsClient", None)
    if gcs_client is None:
        return False  # This Ray is too old to answer the autoscaler at all.
    gcs = gcs_client(address="{PODSCALE_HEAD_ADDRESS}:{PODSCALE_GCS_PORT}".format_map(os.environ))
    key = os.environ["PODSCALE_NODE_ID"].encode()
    gcs.internal_kv_put(key, b"joining", False, b"podscale")
    return bool(gcs.internal_kv_get(key, b"podscale") != b"joining")


def pause_between_polls() -> None:
    """`ray start` asks for its node in a loop with no pause, and so takes a core from the processes it waits for."""
    services: Any = importlib.import_module("ray._private.services")
    get_node = getattr(services, "get_node", None)

    def get_node_or_pause(*args: Any, **keywords: Any) -> Any:
        try:
            return get_node and get_node(*args, **keywords)
        except RuntimeError:
            time.sleep(0.05)
            raise

    if get_node:
        services.get_node = get_node_or_pause


def before_start(params: Any, head: bool) -> None:
    for module in UNUSED_MODULES:
        if sys.modules.get(module, sys) is None:
            del sys.modules[module]
    pause_between_polls()
    # The processes that Ray starts get the environment as the user made it.
    path = [folder for folder in os.environ.pop("PYTHONPATH").split(":") if folder != FOLDER]
    if path:
        os.environ["PYTHONPATH"] = ":".join(path)
    del os.environ["RAY_START_HOOK"]
    if USERS_HOOK:
        os.environ["RAY_START_HOOK"] = USERS_HOOK
        module, _, name = USERS_HOOK.rpartition(".")
        getattr(importlib.import_module(module), name)(params, head)
    if head:
        runpy.run_path(os.path.join(FOLDER, "podscale_head_hook.py"))["prepare"](params)
    elif is_withdrawn():
        sys.exit("podscale: this pod was withdrawn before it joined")


def install() -> None:
    this = sys.modules["podscale_join_hook"] = sys.modules.pop(__name__)
    if "start" in sys.argv and os.path.basename(sys.argv[0]) == "ray":
        os.environ["RAY_START_HOOK"] = HOOK
        if sys.argv[1] == "start":
            sys.modules.update(dict.fromkeys(UNUSED_MODULES))  # type: ignore[arg-type]  # None fails an import.
    # This file hides any `sitecustomize` of the image's, which must run too.
    sys.path.remove(FOLDER)
    try:
        importlib.import_module(__name__)
    except ImportError:
        sys.modules[__name__] = this


install()
