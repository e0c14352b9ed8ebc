import json
import os
import subprocess
import sys
import time
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[3]
EXAMPLES = CHECKOUT / "examples"
BIN = Path(sys.executable).parent
PATIENCE = 150  # it ends a test that has failed, and measures nothing

# No scheduler takes it, so it costs nothing on either tier.
UNPLACED = {"spec": {"schedulerName": "none", "containers": [{"name": "main", "image": "busybox:1.36"}]}}
SMALL = {"cpu": "50m", "memory": "128Mi"}


def eventually(check):
    deadline = time.monotonic() + PATIENCE
    while not (result := check()):
        assert time.monotonic() < deadline, f"still {result!r}"
        time.sleep(0.2)
    return result


def attempt(*command, **options):
    """Runs a program with none but the environment's own on PATH: no kubectl, ssh or rsync."""
    env = {**os.environ, "PATH": str(BIN), **options.pop("env", {})}
    return subprocess.run([*map(str, command)], capture_output=True, text=True, timeout=2 * PATIENCE, env=env, **{"input": "", **options})


def run(*command, **options):
    result = attempt(*command, **options)
    assert result.returncode == 0, f"{command}:\n{result.stdout}{result.stderr}"
    return result.stdout


def kubectl(*args, stdin=""):
    return run("kubectl", *args, input=stdin, env={"PATH": os.environ["PATH"]})


def move_on(kubeconfig):
    """Points a kubeconfig elsewhere, as its user may at any time."""
    kubectl("--kubeconfig", kubeconfig, "config", "set-context", "--current", "--namespace", "elsewhere")
    kubectl("--kubeconfig", kubeconfig, "config", "set-context", "other")
    kubectl("--kubeconfig", kubeconfig, "config", "use-context", "other")


class Namespace(str):
    def kubeconfig(self, folder):
        path = folder / "kubeconfig"
        path.write_text(kubectl("config", "view", "--raw", "--flatten"))
        kubectl("--kubeconfig", path, "config", "set-context", "--current", "--namespace", self)
        return path

    def kubectl(self, *args, stdin=""):
        return kubectl("-n", self, *args, stdin=stdin)

    def pods(self, selector="podscale.io/cluster"):
        return {pod["metadata"]["name"]: pod for pod in json.loads(self.kubectl("get", "pods", "-l", selector, "-o", "json"))["items"]}

    def workers(self):
        return self.pods("podscale.io/role=worker")

    def owned(self):
        kinds = "pods,services,configmaps,secrets,serviceaccounts,roles,rolebindings,leases"
        return self.kubectl("get", kinds, "-l", "podscale.io/cluster", "-o", "name").split()

    def limit_pods(self, count):
        self.kubectl("create", "quota", "limit", f"--hard=pods={count}")
        eventually(lambda: self.kubectl("get", "quota", "limit", "-o", "jsonpath={.status.used}"))


def descendants(root):
    """The command line of each process below one, by id."""
    listed = subprocess.run(["ps", "-A", "-ww", "-o", "pid=", "-o", "ppid=", "-o", "args="], capture_output=True, text=True, check=True)
    rows, found = [line.split(None, 2) for line in listed.stdout.splitlines()], {}
    while more := {int(pid): args for pid, parent, args in rows if int(parent) in (root, *found) and int(pid) not in found}:
        found.update(more)
    return found


def plugins_of(root):
    return [pid for pid, args in descendants(root).items() if args.endswith("podscale-provider-kubernetes")]


def is_running(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True).stdout.strip()
    return bool(state) and not state.startswith("Z")
