"""Ray's own commands and autoscalers."""

import re

import pytest
from helpers import EXAMPLES, attempt, eventually, run


def launcher(folder, namespace, text=lambda text: text, **env):
    file = folder / "cluster.yaml"
    # A relative mount is looked for in the working folder first, so that must be one with nothing near it.
    file.write_text(text(run("podscale", "convert", "--to", "ray", "-n", namespace, EXAMPLES / "ray-up" / "old.yaml", cwd=folder)))
    return lambda verb, *args, how=run, **options: how("ray", verb, file, *args, env={"TMPDIR": str(folder), **env}, **options)


@pytest.mark.parametrize("version", [1, 2])
def test_a_job_takes_an_old_file_from_no_workers_to_two_and_back(real_pods, namespace, tmp_path, version):
    ray = launcher(tmp_path, namespace, RAY_UP_enable_autoscaler_v2=str(version - 1))
    ray("up", "--yes")
    ((name, head),) = namespace.pods().items()
    assert ray("get-head-ip").split()[-1] == head["status"]["podIP"]
    assert attempt("podscale", "exec", tmp_path / "cluster.yaml", "--", "python", "-c", "import podscale").returncode == 1
    monitor = "autoscaler/v2/monitor.py" if version == 2 else "autoscaler/_private/monitor.py"
    assert monitor in namespace.kubectl("exec", name, "--", "ps", "-o", "args")

    answer = ray("exec", "python ~/work/job.py")
    assert "there are 283146 primes below 4000000" in answer
    assert set(re.findall(r"pod (\S+) computed", answer)) == set(namespace.workers())
    assert [namespace.kubectl("exec", worker, "--", "cat", "setup.log") for worker in namespace.workers()] == ["set up\n"] * 2

    (tmp_path / "up.txt").write_text("there ")
    ray("rsync-up", tmp_path / "up.txt", "~/trip/")
    ray("exec", "cat >> ~/trip/up.txt", input="and back")
    ray("rsync-down", "~/trip/up.txt", tmp_path / "down.txt")
    assert (tmp_path / "down.txt").read_text() == "there and back"

    eventually(lambda: not namespace.workers())
    ray("down", "--yes")
    assert namespace.owned() == []


def test_ray_up_fails_if_the_head_lacks_its_rights(real_pods, namespace, tmp_path):
    ray = launcher(tmp_path, namespace, lambda text: text.replace("get, watch, list,", "get,"))
    result = ray("up", "--yes", how=attempt)
    assert result.returncode == 1
    assert re.search("could not work from the head: .*list.*pods", result.stdout + result.stderr)
