"""Calls the node provider in the way that Ray does. No Ray process runs."""

import copy
import glob
import json
import os

import click
import pytest
import yaml
from helpers import CHECKOUT, EXAMPLES, UNSCHEDULED, attempt, eventually, run
from ray.autoscaler._private.commands import _bootstrap_config
from ray.autoscaler._private.util import prepare_config, validate_config
from ray.autoscaler.node_launch_exception import NodeLaunchException

import podscale
from podscale.ray import NodeProvider

WORKER = {"ray-node-type": "worker", "ray-user-node-type": "a type/é", "ray-node-status": "uninitialized"}
HEAD = {"ray-node-type": "head", "ray-user-node-type": "head"}
RAY_FILES = [
    *CHECKOUT.glob("config/testdata/ray*.yaml"),
    EXAMPLES / "ray" / "cluster.yaml",
    *glob.glob(os.environ.get("RAY_FILES", "")),
]


def convert(path, namespace):
    return yaml.safe_load(run("podscale", "convert", "--to", "ray", "-n", namespace, path))


def provider_in(namespace, **more):
    return NodeProvider(
        {"type": "external", "module": "podscale.ray.NodeProvider", "namespace": namespace, **more}, "c"
    )


@pytest.mark.parametrize("path", RAY_FILES, ids=os.path.basename)
def test_every_form_converts_to_what_ray_accepts(path):
    written = convert(path, "elsewhere")
    validate_config(written)
    config = _bootstrap_config(written, no_config_cache=True)
    assert config["provider"]["namespace"] == "elsewhere"
    flag = "--autoscaling-config=~/ray_bootstrap_config.yaml"
    assert any(flag in command for command in config["head_start_ray_commands"])
    assert all("CPU" in node_type["resources"] for node_type in config["available_node_types"].values())


def test_resources_come_from_the_pod_unless_the_type_gives_them():
    written = convert(CHECKOUT / "config/testdata/ray-node-types.yaml", "n")
    types = _bootstrap_config(written, no_config_cache=True)["available_node_types"]
    assert types["main"]["resources"] == {"CPU": 2, "GPU": 0}
    assert types["large"]["resources"] == {"CPU": 8, "GPU": 1, "licence": 2}


def test_a_bad_pod_is_refused_before_any_write():
    config = convert(EXAMPLES / "ray" / "cluster.yaml", "n")
    config["available_node_types"]["worker"]["node_config"]["memry"] = "1Gi"
    message = "available_node_types.worker.node_config.memry: unknown key; did you mean memory"
    with pytest.raises(click.ClickException, match=message):
        _bootstrap_config(config, no_config_cache=True)


def test_the_head_gets_its_rights_and_none_of_the_users(namespace):
    config = convert(EXAMPLES / "ray" / "cluster.yaml", namespace)
    config["provider"].update(kubeconfig=os.environ["KUBECONFIG"])
    config["setup_commands"] = ["once"]
    config = _bootstrap_config(config, no_config_cache=True)
    provider = NodeProvider(config["provider"], config["cluster_name"])
    (head,) = provider.create_node(config["available_node_types"]["head"]["node_config"], HEAD, 1)
    for_head = provider.prepare_for_head_node(copy.deepcopy(config))
    assert "kubeconfig" not in json.dumps(for_head)
    assert prepare_config(for_head)["worker_setup_commands"] == ["once"]
    account = f"--as=system:serviceaccount:{namespace}:{namespace.pods()[head]['spec']['serviceAccountName']}"
    eventually(lambda: "pods/exec" in namespace.kubectl("auth", "can-i", "--list", account))
    assert "secrets" not in namespace.kubectl("auth", "can-i", "--list", account)

    for command in (
        ["autoscale", "demo"],
        ["up", EXAMPLES / "ray" / "cluster.yaml"],
        ["scale", "demo", "worker=1"],
        ["status", "demo"],
    ):
        refusal = attempt("podscale", "-n", namespace, *command)
        assert refusal.returncode == 1, refusal.stderr
        assert "is run by Ray's own autoscaler" in refusal.stderr
    assert list(namespace.pods()) == [head]
    run("podscale", "-n", namespace, "down", "demo", "--yes")
    assert namespace.owned() == []


def test_ray_leaves_a_cluster_of_podscales_alone(namespace):
    cluster = podscale.Cluster(EXAMPLES / "pods" / "cluster.yaml", name="c", namespace=namespace)
    cluster.up()
    cluster.scale({"worker": 1})
    before = namespace.owned()
    provider = provider_in(namespace)
    provider.non_terminated_nodes({})
    for call in (
        lambda: provider.terminate_nodes(list(namespace.pods())),
        lambda: provider.create_node(UNSCHEDULED, HEAD, 1),
    ):
        with pytest.raises(click.ClickException, match="is run by podscale's autoscaler"):
            call()
    cluster.scale({"worker": 0}, wait=True)
    provider.non_terminated_nodes({})
    with pytest.raises(podscale.ConflictError):
        provider.cleanup_cluster_resources()
    assert namespace.owned() == [name for name in before if not name.startswith("pod/")]


def test_reads_of_single_nodes_come_from_the_cache(namespace):
    provider = provider_in(namespace, _config_cache_path="/nowhere", foreground_node_launch=True)
    kept, ended, vanished = provider.create_node_with_resources_and_labels(UNSCHEDULED, WORKER, 3, {"CPU": 1}, {})
    assert provider.non_terminated_nodes(WORKER) == sorted([kept, ended, vanished])
    namespace.kubectl("delete", "pod", vanished)
    eventually(lambda: vanished not in provider.non_terminated_nodes({}))
    provider.set_node_tags(vanished, {"ray-node-status": "update-failed"})
    provider.set_node_tags(kept, {"ray-node-status": "up-to-date"})
    provider.terminate_nodes([ended, vanished])
    provider._provider.close()

    provider.node_tags(kept).clear()
    expected = {**WORKER, "ray-node-status": "up-to-date", "ray-cluster-name": "c"}
    assert provider.node_tags(kept).items() >= expected.items()
    assert provider.node_tags(vanished)["ray-user-node-type"] == "a type/é"
    assert [provider.is_terminated(node) for node in (kept, ended, vanished)] == [False, True, True]
    assert (provider.is_running(kept), provider.internal_ip(kept)) == (False, None)


def test_a_launch_fails_with_its_reason(namespace):
    namespace.limit_pods(1)
    provider = provider_in(namespace)
    with pytest.raises(NodeLaunchException) as raised:
        provider.create_node(UNSCHEDULED, WORKER, 2)
    assert raised.value.category == "NoCapacity"
    assert "exceeded quota" in raised.value.description
    assert len(provider.non_terminated_nodes({})) == 1


def test_the_head_clears_dead_pods_away_and_says_why_they_died(namespace):
    (node,) = provider_in(namespace).create_node(UNSCHEDULED, WORKER, 1)
    status = {"status": {"phase": "Failed", "reason": "Evicted", "message": "the disk is full"}}
    namespace.kubectl("patch", "pod", node, "--subresource=status", "--type=merge", "-p", json.dumps(status))
    assert provider_in(namespace).non_terminated_nodes({}) == []
    assert list(namespace.pods()) == [node]
    on_head = provider_in(namespace, _podscale_on_head=True)
    assert on_head.non_terminated_nodes({}) == []
    assert on_head._nodes.get(node).fault.message == "the disk is full"
    eventually(lambda: not namespace.pods())
