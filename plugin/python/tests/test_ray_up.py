"""Runs Ray's own commands and autoscalers with the node provider."""

import os
import re
import subprocess
import urllib.request

import pytest
from helpers import BIN, EXAMPLES, attempt, eventually, run


def fetch(address):
    try:
        with urllib.request.urlopen(address, timeout=10) as response:
            return response.read()
    except OSError:
        return b""


def start(*command, env):
    return subprocess.Popen(command, stdin=subprocess.DEVNULL, env={**os.environ, "PATH": str(BIN), **env})


def launcher(folder, namespace, edit=lambda text: text, **env):
    """Converts an old example file for Ray, and returns a function that runs one of Ray's commands on it."""
    file = folder / "cluster.yaml"
    # A relative file mount is first looked up in the working directory, so convert from one that has no such file.
    converted = run("podscale", "convert", "--to", "ray", "-n", namespace, EXAMPLES / "ray-up" / "old.yaml", cwd=folder)
    file.write_text(edit(converted))

    def ray(verb, *args, how=run, **options):
        return how("ray", verb, file, *args, env={"TMPDIR": str(folder), **env}, **options)

    return ray


@pytest.mark.parametrize("version", [1, 2])
def test_a_job_takes_an_old_file_from_no_workers_to_two_and_back(real_pods, namespace, tmp_path, version):
    ray = launcher(tmp_path, namespace, RAY_UP_enable_autoscaler_v2=str(version - 1))
    ray("up", "--yes")
    ((name, head),) = namespace.pods().items()
    assert ray("get-head-ip").split()[-1] == head["status"]["podIP"]
    imported = attempt("podscale", "exec", tmp_path / "cluster.yaml", "--", "python", "-c", "import podscale")
    assert imported.returncode == 1
    monitor = "autoscaler/v2/monitor.py" if version == 2 else "autoscaler/_private/monitor.py"
    assert monitor in namespace.kubectl("exec", name, "--", "ps", "-o", "args")

    answer = ray("exec", "python ~/work/job.py")
    assert "there are 283146 primes below 4000000" in answer
    assert set(re.findall(r"pod (\S+) computed", answer)) == set(namespace.workers())
    setup_logs = [namespace.kubectl("exec", worker, "--", "cat", "setup.log") for worker in namespace.workers()]
    assert setup_logs == ["set up\n"] * 2

    (tmp_path / "up.txt").write_text("there ")
    ray("rsync-up", tmp_path / "up.txt", "~/trip/")
    ray("exec", "cat >> ~/trip/up.txt", input="and back")
    ray("rsync-down", "~/trip/up.txt", tmp_path / "down.txt")
    assert (tmp_path / "down.txt").read_text() == "there and back"

    eventually(lambda: not namespace.workers())
    ray("down", "--yes")
    assert namespace.owned() == []


def test_rays_other_commands_work_and_a_quota_reaches_its_log(real_pods, namespace, tmp_path):
    ray = launcher(tmp_path, namespace, RAY_UP_enable_autoscaler_v2="0")
    ray("up", "--yes")
    (head,) = namespace.pods()
    ray("up", "--yes", "--no-restart")
    assert list(namespace.pods()) == [head]
    assert "42" in ray("attach", input="echo $((6 * 7)); exit\n")

    namespace.limit_pods(2)
    (tmp_path / "ask.py").write_text(
        "import ray.autoscaler.sdk\nray.init()\nray.autoscaler.sdk.request_resources(num_cpus=2)\n"
    )
    ray("submit", tmp_path / "ask.py")
    monitor_log = "/tmp/ray/session_latest/logs/monitor.log"
    eventually(lambda: "exceeded quota" in namespace.kubectl("exec", head, "--", "cat", monitor_log))
    eventually(lambda: "exceeded quota" in namespace.kubectl("exec", head, "--", "ray", "status", "-v"))

    with ray("dashboard", how=start) as dashboard:
        try:
            eventually(lambda: b"ray_version" in fetch("http://127.0.0.1:8265/api/version"))
        finally:
            dashboard.terminate()

    assert len(namespace.pods()) == 2
    ray("exec", "--stop", "true")
    assert all("deletionTimestamp" in pod["metadata"] for pod in namespace.pods().values())
    ray("down", "--yes")
    assert namespace.owned() == []


def test_ray_up_fails_if_the_head_lacks_its_rights(real_pods, namespace, tmp_path):
    ray = launcher(tmp_path, namespace, lambda text: text.replace("get, watch, list,", "get,"))
    result = ray("up", "--yes", how=attempt)
    assert result.returncode == 1
    assert re.search("could not work from the head: .*list.*pods", result.stdout + result.stderr)
