"""Runs in a terminated worker's grace period, and has its results moved: a signal alone would lose them."""

import json
import os
import sys
import time
import urllib.request


def refused(worker: str) -> bool:
    request = urllib.request.Request(
        f"http://{os.environ['PODSCALE_HEAD_ADDRESS']}:8790/workers",
        json.dumps({"workers": [worker], "force": True}).encode(),
        {"Authorization": "Bearer " + os.environ["PODSCALE_TOKEN"]},
    )
    try:
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as response:
            return bool(json.load(response)["refused"])
    except OSError:
        return False  # with no scheduler there is nothing to save


# The last worker is refused until its replacement has joined.
while refused(os.environ[sys.argv[1]]):
    time.sleep(1)
