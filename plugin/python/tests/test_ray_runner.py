import io
import os
import pty
import socket
import subprocess
import sys
import tarfile
import termios

import click
import pytest
from helpers import SMALL, eventually

from podscale.ray import NodeProvider, _sync
from podscale.ray._excludes import Excludes

POD = {"image": "rayproject/ray:2.54.0", "requests": SMALL}
TAGS = {"ray-node-type": "worker", "ray-user-node-type": "worker"}


@pytest.fixture
def runner(real_pods, namespace):
    provider = NodeProvider({"namespace": namespace}, "c")
    (node,) = provider.create_node(POD, TAGS, 1)
    runner = provider.get_command_runner("", node, {}, "c", subprocess, True, None)
    runner.run("uptime", run_env="host")
    assert provider.get_node_id(provider.internal_ip(node)) == node
    return runner


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def read(folder):
    return {str(path.relative_to(folder)): path.read_text() for path in folder.rglob("*") if path.is_file()}


def test_commands_run_in_a_login_shell(runner, capfd):
    runner.run("echo 'export FROM=bashrc' >> ~/.bashrc # a comment")
    variables = {"COUNT": 1, "RESOURCES": {"it's": "$(x)"}}
    output = runner.run('echo "$FROM $COUNT $RESOURCES"', with_output=True, environment_variables=variables)
    assert output == b'bashrc 1 {"it\'s":"$(x)"}\n'
    runner.run("sleep 1000 >/dev/null 2>&1 & echo out; echo err >&2")
    assert capfd.readouterr() == ("out\n", "err\n")
    with pytest.raises(click.ClickException, match="exit code 3") as raised:
        runner.run("SECRET=hidden; exit 3")
    assert "hidden" not in str(raised.value)
    runner.run("true", shutdown_after_run=True)
    with pytest.raises(click.ClickException, match="is terminating"):
        runner.run("true")


def test_files_go_where_rsync_would_put_them(runner, tmp_path):
    kept = {"a.txt": "a", "it's $x/é b": "b", "sub/.gitignore": "/built\n", "built": "top", "big": "x" * 3_000_000}
    write(tmp_path / "src", {**kept, "a.log": "", ".git/HEAD": "", "sub/built/o": ""})
    (tmp_path / "src" / "a.txt").chmod(0o750)
    options = {"rsync_exclude": ["*.log", "**/.git"], "rsync_filter": [".gitignore"]}
    runner.run_rsync_up(f"{tmp_path}/src/", "~/con tents/", options)
    runner.run_rsync_up(f"{tmp_path}/src", "named", options)
    runner.run_rsync_up(f"{tmp_path}/src/a.txt", "/tmp/new/renamed", options)
    runner.run_rsync_up(f"{tmp_path}/src/a.txt", "/tmp/new", options)
    runner.run(
        "test -x /tmp/new/renamed && ln -s /nowhere ~/named/src/link && cd ~/named/src && touch late.log sub/built"
    )

    runner.run_rsync_down("~/con tents/", f"{tmp_path}/contents")
    runner.run_rsync_down("named/src", f"{tmp_path}/named", options)
    runner.run_rsync_down("/tmp/new/renamed", f"{tmp_path}/files/again")
    runner.run_rsync_down("/tmp/new/a.txt", f"{tmp_path}/files")
    assert read(tmp_path / "contents") == read(tmp_path / "named" / "src") == kept
    assert os.readlink(tmp_path / "named" / "src" / "link") == "/nowhere"
    assert read(tmp_path / "files") == {"again": "a", "a.txt": "a"}

    with pytest.raises(click.ClickException, match="/home/ray/absent does not exist"):
        runner.run_rsync_down("~/absent", f"{tmp_path}/absent")
    with pytest.raises(click.ClickException, match="writing /etc/x/ on .*Permission denied"):
        runner.run_rsync_up(f"{tmp_path}/src/", "/etc/x/")
    assert not (tmp_path / "absent").exists()


@pytest.mark.parametrize(
    "members", [[("../out", "")], [("up", ".."), ("up/out", "")], [("up", ".."), ("up/out", "anywhere")]]
)
def test_a_download_stays_in_its_target(tmp_path, members):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as archive:
        for name, link in members:
            member = tarfile.TarInfo(name)
            member.type = tarfile.SYMTYPE if link else tarfile.REGTYPE
            member.linkname = link
            archive.addfile(member)
    packed.seek(0)
    with tarfile.open(fileobj=packed) as archive, pytest.raises(tarfile.OutsideDestinationError):
        _sync.unpack(archive, tmp_path / "in", into_folder=True, excludes=Excludes())
    assert os.listdir(tmp_path) == ["in"]


def test_a_terminal_and_a_port_reach_the_command(runner, namespace):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    serve = "import socket; s = socket.create_server(('', 9000)); print('listening'); s.accept()[0].send(b'hello')"
    command = f'python -uc "{serve}"; read -r line; echo "got $line on $(stty size)"'
    user = f"""
from podscale.ray import NodeProvider
runner = NodeProvider({{"namespace": "{namespace}"}}, "c").get_command_runner("", "{runner._node_id}")
runner.run({command!r}, port_forward=[({port}, 9000)])
"""
    keyboard, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (31, 97))
    settings = termios.tcgetattr(terminal)
    screen = b""
    with subprocess.Popen([sys.executable, "-c", user], stdin=terminal, stdout=terminal, stderr=terminal) as process:
        while b"listening" not in screen:
            screen += os.read(keyboard, 1000)
            assert b"Traceback" not in screen
        with socket.create_connection(("127.0.0.1", port)) as connection:
            assert connection.recv(10) == b"hello"
        os.write(keyboard, b"keys\r")
        assert process.wait(100) == 0
    assert b"got keys on 31 97" in os.read(keyboard, 1000)
    assert termios.tcgetattr(terminal) == settings


def test_a_plugin_that_the_head_cannot_run_is_named(runner, tmp_path, monkeypatch):
    (tmp_path / "plugin").write_bytes(b"\xcf\xfa\xed\xfe\x0c" + bytes(100))
    monkeypatch.setenv("PODSCALE_HEAD_PLUGIN", str(tmp_path / "plugin"))
    message = "is built for Darwin arm64, and the head runs Linux .*GOOS=linux GOARCH=a"
    with pytest.raises(click.ClickException, match=message):
        runner.run_init(as_head=True, file_mounts={}, sync_run_yet=True)


def test_a_pod_that_does_not_start_says_why(real_pods, namespace):
    provider = NodeProvider({"namespace": namespace}, "c")
    (node,) = provider.create_node({**POD, "node_selector": {"pool": "absent"}}, TAGS, 1)
    runner = provider.get_command_runner("", node)
    eventually(lambda: provider._nodes.fetch(node).fault)
    with pytest.raises(click.ClickException, match="is pending: .*didn't match Pod's node affinity"):
        runner.run("uptime", timeout=0, run_env="host")
