"""The pre-stop hook of a worker's pod. It has the worker's results moved, which a signal alone would lose.

The user's image runs it, so it must work from Python 3.8 on.
"""

import contextlib
import json
import os
import re
import signal
import ssl
import sys
import time
import urllib.request
from pathlib import Path


def ignores_sigterm() -> bool:
    """Says whether Dask is the container's first process, and has no handler for SIGTERM yet.

    Such a process never gets the signal. The worker would go on to join and take work, and then be killed.
    """
    status = Path("/proc/1/status").read_text()
    if not re.match(r"Name:\s(dask|python)", status):
        return False
    handled = int(status.split("SigCgt:")[1].split()[0], 16)
    return not handled & 1 << (signal.SIGTERM - 1)


def refused(worker: str) -> bool:
    """Asks the scheduler to retire a worker, and says whether the worker must stay for now."""
    body = {"workers": [worker], "pod": os.environ["PODSCALE_NODE_ID"], "force": True}
    tls = None
    if os.environ.get("PODSCALE_SCHEME") == "tls":
        tls = ssl.create_default_context(cafile="/podscale/tls/ca.crt")
        tls.load_cert_chain("/podscale/tls/tls.crt", "/podscale/tls/tls.key")
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}), urllib.request.HTTPSHandler(context=tls))
    request = urllib.request.Request(
        f"{'https' if tls else 'http'}://{os.environ['PODSCALE_HEAD_ADDRESS']}:8790/workers",
        json.dumps(body).encode(),
        {"Authorization": "Bearer " + os.environ["PODSCALE_TOKEN"]},
    )
    try:
        with opener.open(request) as response:
            return bool(json.load(response)["refused"])
    except OSError:
        return False  # Without a scheduler, there are no results to save.


# The last worker is refused until its replacement has joined.
while refused(os.environ[sys.argv[1]]):
    time.sleep(1)
with contextlib.suppress(OSError):
    Path("/dev/shm/podscale-stopping").touch()  # If the start script still waits, this makes it exit.
while ignores_sigterm():
    time.sleep(0.05)
