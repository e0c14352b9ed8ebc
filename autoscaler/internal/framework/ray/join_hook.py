"""Has `ray start` ask the head before it joins. A worker's Python loads this file as `sitecustomize`.

The worker and the autoscaler each put a value under the pod's name unless there is one, and the first value stands.
A head loads it only in order to run head_hook.py.
The user's image runs this, so it must work from Python 3.8 on.
"""

import importlib
import os
import runpy
import sys
from typing import Any

HOOK = "podscale_join_hook.before_start"
FOLDER = os.path.dirname(__file__)
USERS_HOOK = os.environ.get("RAY_START_HOOK", "").replace(HOOK, "")  # A program that wraps Ray may have set it.


def is_withdrawn() -> bool:
    """Uses Ray's own client, which has the credentials of `ray start`. If that fails, so does the start."""
    gcs_client = getattr(importlib.import_module("ray._raylet"), "GcsClient", None)
    if gcs_client is None:
        return False  # This Ray is too old to answer the autoscaler at all.
    gcs = gcs_client(address="{PODSCALE_HEAD_ADDRESS}:{PODSCALE_GCS_PORT}".format_map(os.environ))
    key = os.environ["PODSCALE_NODE_ID"].encode()
    gcs.internal_kv_put(key, b"joining", False, b"podscale")
    return bool(gcs.internal_kv_get(key, b"podscale") != b"joining")


def before_start(params: Any, head: bool) -> None:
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
    # This file hides any `sitecustomize` of the image's, which must run too.
    sys.path.remove(FOLDER)
    try:
        importlib.import_module(__name__)
    except ImportError:
        sys.modules[__name__] = this


install()
