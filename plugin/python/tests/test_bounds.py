import os

import pytest

import podscale
from podscale.dask import KubeCluster
from podscale.ray._excludes import Excludes
from podscale.ray._sync import walk


def test_a_cluster_file_that_never_ends_is_refused():
    with pytest.raises(podscale.InvalidError, match="limit of 1 MiB"):
        KubeCluster("/dev/zero")


def test_a_cluster_file_that_never_comes_times_out(tmp_path):
    os.mkfifo(tmp_path / "cluster.yaml")
    with pytest.raises(TimeoutError, match="still reading"):
        KubeCluster(tmp_path / "cluster.yaml", timeout=1)
    with pytest.raises(TimeoutError, match="still reading"):
        podscale.Cluster(tmp_path / "cluster.yaml").status(timeout=0.1)


def test_a_huge_filter_file_is_refused(tmp_path):
    (tmp_path / ".gitignore").write_bytes(b"#" * (2 << 20))
    with pytest.raises(podscale.InvalidError, match="limit of 1 MiB"):
        list(walk(tmp_path, "", Excludes.of({"rsync_filter": [".gitignore"]})))
