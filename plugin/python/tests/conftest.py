"""The tests use the installed wheel, and the sandbox that `make test-python` starts."""

import os
import uuid

import pytest
from helpers import CHECKOUT, Namespace, eventually, kubectl


def require_tier(tiers, what, test):
    """Skips a test unless the sandbox is of one of the tiers. In CI, it fails the test instead."""
    if os.environ.get("SANDBOX_TIER") in tiers:
        return
    if os.environ.get("CI") == "true":
        pytest.fail(what)
    if (skipped := CHECKOUT / ".cache" / "skipped").exists():
        with skipped.open("a") as file:
            print(f"left out {test.name}: {what}", file=file)
    pytest.skip(what)


@pytest.fixture
def namespace(request):
    require_tier(["node", "control-plane"], "it needs the sandbox; run `make test-python`", request.node)
    name = "t-" + uuid.uuid4().hex[:8]
    kubectl("create", "namespace", name)
    made = Namespace(name)
    eventually(lambda: made.kubectl("get", "serviceaccounts", "-o", "name"))
    yield made
    kubectl("delete", "--raw", f"/api/v1/namespaces/{name}/pods?gracePeriodSeconds=0")


@pytest.fixture
def real_pods(request):
    require_tier(["node"], "real pods need Linux and root", request.node)
