import json
import os
import subprocess
import sys
import time
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[3]
EXAMPLES = CHECKOUT / "examples"
BIN = Path(sys.executable).parent
TIMEOUT_SECONDS = 150  # This ends a test that hangs. It is generous, because the tests do not measure speed.

# No scheduler handles this pod, so it stays pending and costs nothing on either tier of the sandbox.
UNSCHEDULED = {"spec": {"schedulerName": "none", "containers": [{"name": "main", "image": "busybox:1.36"}]}}
SMALL = {"cpu": "50m", "memory": "128Mi"}


def eventually(check):
    """Waits until `check` returns a true value, and returns that value."""
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not (result := check()):
        assert time.monotonic() < deadline, f"still {result!r}"
        time.sleep(0.2)
    return result


def attempt(*command, **options):
    """Runs a program with only the virtual environment on PATH, so that it cannot use kubectl, ssh or rsync."""
    env = {**os.environ, "PATH": str(BIN), **options.pop("env", {})}
    options.setdefault("input", "")
    words = [str(word) for word in command]
    return subprocess.run(words, capture_output=True, text=True, timeout=2 * TIMEOUT_SECONDS, env=env, **options)


def run(*command, **options):
    result = attempt(*command, **options)
    assert result.returncode == 0, f"{command}:\n{result.stdout}{result.stderr}"
    return result.stdout


def kubectl(*args, stdin=""):
    return run("kubectl", *args, input=stdin, env={"PATH": os.environ["PATH"]})


def switch_context(kubeconfig):
    """Changes a kubeconfig's namespace and current context, as a user may do at any time."""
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
        listed = json.loads(self.kubectl("get", "pods", "-l", selector, "-o", "json"))
        return {pod["metadata"]["name"]: pod for pod in listed["items"]}

    def workers(self):
        return self.pods("podscale.io/role=worker")

    def owned(self):
        kinds = "pods,services,configmaps,secrets,serviceaccounts,roles,rolebindings,leases"
        return self.kubectl("get", kinds, "-l", "podscale.io/cluster", "-o", "name").split()

    def limit_pods(self, count):
        self.kubectl("create", "quota", "limit", f"--hard=pods={count}")
        eventually(lambda: self.kubectl("get", "quota", "limit", "-o", "jsonpath={.status.used}"))


def descendants(root):
    """Returns the command line of each descendant of a process, by process id."""
    ps = ["ps", "-A", "-ww", "-o", "pid=", "-o", "ppid=", "-o", "args="]
    listed = subprocess.run(ps, capture_output=True, text=True, check=True)
    rows = [line.split(None, 2) for line in listed.stdout.splitlines()]
    found = {}
    generation = {root: ""}
    while generation:
        generation = {int(pid): args for pid, parent, args in rows if int(parent) in generation}
        found.update(generation)
    return found


def plugins_of(root):
    return [pid for pid, args in descendants(root).items() if args.endswith("podscale-provider-kubernetes")]


def is_running(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True).stdout.strip()
    return bool(state) and not state.startswith("Z")
