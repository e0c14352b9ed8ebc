import json
import logging
import os
import signal
import subprocess
import sys
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from helpers import (
    BIN,
    CHECKOUT,
    UNSCHEDULED,
    descendants,
    eventually,
    is_running,
    kubectl,
    plugins_of,
    run,
    switch_context,
)

import podscale
from podscale import _programs
from podscale.provider import Provider

PLUGIN = _programs.find(_programs.PLUGIN)


def script(folder, text):
    path = folder / "program"
    path.write_text("#!/bin/sh\n" + text)
    path.chmod(0o755)
    return path


def test_the_wheel_is_what_runs_and_gives_the_command():
    assert CHECKOUT not in Path(podscale.__file__).parents
    assert PLUGIN.parent.parent == Path(podscale.__file__).parent
    assert run(BIN / "podscale", "version").startswith("podscale ")


def test_a_read_sees_each_write(namespace):
    with Provider("c", {"namespace": namespace}) as provider:
        first, second = provider.create("worker", UNSCHEDULED, 2, tags={"team": "a b/é"}, request_id="one")
        assert {node.id for node in provider.create("worker", UNSCHEDULED, 2, request_id="one")} == {
            first.id,
            second.id,
        }
        provider.set_tags(first.id, {"team": "other"})
        assert [node.id for node in provider.list({"team": "a b/é"})] == [second.id]
        provider.terminate(second.id, "no-such-node")
        assert [(node.id, node.state, node.internal_ip) for node in provider.list()] == [(first.id, "pending", None)]
    assert list(namespace.pods()) == [first.id]


def test_errors_have_their_kinds(namespace, tmp_path):
    namespace.limit_pods(1)
    with Provider("c", {"namespace": namespace}) as provider:
        with pytest.raises(podscale.NotFoundError, match="has no node"):
            provider.get("absent")
        with pytest.raises(podscale.InvalidError, match="did you mean image"):
            provider.create("worker", {"imag": "busybox:1.36"})
        with pytest.raises(podscale.NoCapacityError, match="exceeded quota"):
            provider.create("worker", UNSCHEDULED, 2)
    with pytest.raises(podscale.UnavailableError, match="closed"):
        provider.list()
    with (
        Provider("c", {"kubeconfig": str(tmp_path / "absent")}) as provider,
        pytest.raises(podscale.DeniedError, match="kubeconfig"),
    ):
        provider.list()


def test_threads_finish_their_creates_exactly_and_in_the_same_place_when_the_plugin_is_killed(namespace, tmp_path):
    before = set(plugins_of(os.getpid()))
    kubeconfig = namespace.kubeconfig(tmp_path)
    with Provider("c", {"kubeconfig": str(kubeconfig)}) as provider, ThreadPoolExecutor() as threads:
        switch_context(kubeconfig)
        (plugin,) = set(plugins_of(os.getpid())) - before
        creates = [threads.submit(provider.create, f"type-{i}", UNSCHEDULED, 50) for i in range(4)]
        while not provider.list() and not any(create.done() for create in creates):
            pass
        os.kill(plugin, signal.SIGKILL)
        made = [node.id for create in creates for node in create.result()]
        assert sorted(made) == sorted(namespace.pods()) == [node.id for node in provider.list()]
        assert len(made) == 200
    assert set(plugins_of(os.getpid())) == before


def test_the_plugin_ends_with_a_killed_host_even_if_a_fork_of_that_lives():
    host = """
import os, sys, threading
from podscale.provider import Provider
held = []
starter = threading.Thread(target=lambda: held.append(Provider("c")))
starter.start()
starter.join()
if os.fork():
    print("ready", flush=True)
sys.stdin.read()
"""
    with (
        tempfile.TemporaryDirectory(dir="/tmp") as folder,
        subprocess.Popen(
            [sys.executable, "-c", host],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env={**os.environ, "TMPDIR": folder},
        ) as process,
    ):
        assert process.stdout.readline() == b"ready\n"
        (plugin,) = plugins_of(process.pid)
        (fork,) = descendants(process.pid).keys() - {plugin}
        assert [path.stat().st_mode & 0o777 for path in Path(folder).iterdir()] == [0o700]
        process.kill()
        eventually(lambda: not is_running(plugin))
        assert is_running(fork)
        assert os.listdir(folder) == []


def test_a_handler_that_blocks_holds_up_no_call_and_hears_what_it_missed(namespace, tmp_path, caplog):
    reading = threading.Event()

    class Blocked(logging.Handler):
        def emit(self, record):
            reading.wait()

    handler = Blocked()
    logging.getLogger("podscale").addHandler(handler)
    noisy_plugin = script(tmp_path, f"yes $(printf '%01000d' 0) | head -n 10000 >&2\nexec {PLUGIN}")
    try:
        with Provider("c", {"namespace": namespace}, plugin=noisy_plugin) as provider:
            assert provider.list() == []
    finally:
        reading.set()
        logging.getLogger("podscale").removeHandler(handler)

    def accounted_for():
        messages = [record.getMessage() for record in caplog.records]
        dropped = sum(int(message.split()[0]) for message in messages if "were dropped" in message)
        return dropped > 0 and dropped + messages.count("0" * 1000) == 10000

    eventually(accounted_for)
    caplog.clear()


def test_megabytes_of_log_hang_nothing(namespace, tmp_path, caplog):
    noise = "yes $(printf '%01000d' 0) | head -n 2000 >&2\n"
    config = json.loads(kubectl("config", "view", "--raw", "--flatten", "-o", "json"))
    credential = {
        "apiVersion": "client.authentication.k8s.io/v1",
        "kind": "ExecCredential",
        "status": config["users"][0]["user"],
    }
    # A credential helper inherits the pipe with which go-plugin has replaced the plugin's standard error.
    helper = {"command": "sh", "args": ["-c", noise + 'echo "$0"', json.dumps(credential)], "interactiveMode": "Never"}
    config["users"][0]["user"] = {"exec": {"apiVersion": credential["apiVersion"], **helper}}
    (tmp_path / "kubeconfig").write_text(json.dumps(config))
    settings = {"namespace": namespace, "kubeconfig": str(tmp_path / "kubeconfig")}
    noisy_plugin = script(tmp_path, f"{noise}exec {PLUGIN}")
    with caplog.at_level(logging.WARNING), Provider("c", settings, plugin=noisy_plugin) as provider:
        assert provider.list() == []
        eventually(lambda: sum(record.getMessage().count("0") for record in caplog.records) == 4_000_000)
    caplog.clear()


@pytest.mark.parametrize(
    "text, kind, message",
    [
        (
            "echo '1|7|unix|/nowhere|grpc|'; exec sleep 100",
            podscale.InvalidError,
            "speaks protocol version 7, and this package version 1",
        ),
        ("echo hello", podscale.UnavailableError, "did not start as a podscale plugin: hello"),
        ("echo no room >&2; exit 3", podscale.UnavailableError, "ended with code 3: no room"),
    ],
)
def test_a_program_that_is_no_plugin_is_named(tmp_path, text, kind, message):
    with pytest.raises(kind, match=message):
        Provider("c", plugin=script(tmp_path, text))
    assert not [args for args in descendants(os.getpid()).values() if "sleep" in args]


def test_a_plugin_for_another_system_is_named(tmp_path):
    other = script(tmp_path, "")
    other.write_bytes(b"\x7fELF".ljust(18, b"\0") + b"\x08\0" + bytes(100))
    with pytest.raises(podscale.InvalidError, match="is built for Linux on another processor, and this machine is"):
        Provider("c", plugin=other)
