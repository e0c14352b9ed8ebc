"""Tests of how the package fits a user's kubeconfig and pods. They need no real pods."""

import dataclasses
import os
from pathlib import Path

import pytest
from helpers import Namespace

import podscale
from podscale.dask._remote import open_cluster, pinned_command
from podscale.ray import NodeProvider


def test_a_kubeconfig_of_several_files_is_pinned(
    namespace: Namespace, tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    (tmp_path / "empty").write_text("{apiVersion: v1, kind: Config}")
    file = tmp_path / "cluster.yaml"
    file.write_text("{cluster_name: c, framework: none, available_node_types: {w: {node_config: {image: x}}}}")
    several = os.pathsep.join(["empty", namespace.kubeconfig(tmp_path).name])
    with monkeypatch.context() as changes:
        changes.chdir(tmp_path)
        changes.setenv("KUBECONFIG", several)
        command = pinned_command("c", {})
        given = podscale.Cluster("c", kubeconfig=several)
        changes.chdir("/")
        changes.setenv("KUBECONFIG", str(tmp_path / "absent"))
        open_cluster(dataclasses.replace(command, target=str(file))).up()
        assert list(given.status().types) == ["w"]
        open_cluster(command).down()
    assert namespace.owned() == []


def test_rays_launcher_learns_the_size_of_the_pod() -> None:
    pod = {"spec": {"resources": {"limits": {"cpu": 16}}, "containers": [{"image": "x"}]}}
    config = {
        "cluster_name": "c",
        "provider": {"type": "external", "module": "podscale.ray.NodeProvider"},
        "head_node_type": "head",
        "available_node_types": {"head": {"node_config": pod, "resources": {}}},
    }
    filled = NodeProvider.fillout_available_node_types_resources(config)
    assert filled["available_node_types"]["head"]["resources"] == {"CPU": 16, "GPU": 0}
