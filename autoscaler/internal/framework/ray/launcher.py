"""Runs a job's command in its Ray runtime environment. The arguments are the command.

Ray prepares a runtime environment only for workers. So an actor is started in it on this node, and the command gets
that actor's variables and folder. The actor also holds the driver's resources.
The user's image runs this, so it must work from Python 3.8 on.
"""

from __future__ import annotations

import json
import logging
import os
import signal
import subprocess
import sys
import time
from typing import Any

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

FOLDER = os.path.dirname(os.path.abspath(__file__))
STARTED_FILE = "/dev/termination-log"
# Ray sets these for the actor's own sake.
OF_THE_ACTOR = ["OMP_NUM_THREADS", "RAY_JOB_ID", "RAY_RAYLET_PID", "RAY_worker_niceness", "SPT_NOENV"]


class JobDriver:
    def describe(self) -> tuple[dict[str, str], str]:
        return dict(os.environ), os.getcwd()


def start_actor(resources: dict[str, float]) -> Any:
    here = NodeAffinitySchedulingStrategy(ray.get_runtime_context().get_node_id(), soft=False)
    options = {"num_cpus": resources.pop("CPU", 0), "num_gpus": resources.pop("GPU", 0), "resources": resources}
    return ray.remote(JobDriver).options(scheduling_strategy=here, **options).remote()


def run(command: list[str], variables: dict[str, str], folder: str) -> int:
    with open(STARTED_FILE, "w") as mark:
        mark.write(str(int(time.time())))
    # The shell gives a command that cannot be run the usual message and code.
    child = subprocess.Popen(["sh", "-c", 'exec "$@"', "podscale", *command], env=variables, cwd=folder)
    signal.signal(signal.SIGTERM, lambda *_: None)  # The command gets the signal too, and its end is waited for.
    code = child.wait()
    return code if code >= 0 else 128 - code


def main() -> int:
    with open(os.path.join(FOLDER, "job.json"), encoding="utf-8") as file:
        job = json.load(file)
    given, resources = job["runtime_env"], job.pop("resources") or {}
    has_own_folder = given.get("working_dir", FOLDER).startswith(FOLDER)
    restored = OF_THE_ACTOR if resources.get("GPU") else [*OF_THE_ACTOR, "CUDA_VISIBLE_DEVICES"]
    restored = [name for name in restored if name not in given.get("env_vars", {})]
    own = dict(os.environ)
    try:
        ray.init(
            runtime_env=given, namespace="_ray_internal_podscale", log_to_driver=False, logging_level=logging.ERROR
        )
        actor = start_actor(resources)
        prepared, folder = ray.get(actor.describe.remote())
    except Exception as error:
        print(f"{error}\npodscale: Ray cannot prepare the job's runtime environment", flush=True)
        return 1
    variables = {**own, **{name: value for name, value in prepared.items() if name not in restored}}
    variables["PYTHONPATH"] = ":".join(filter(None, [prepared.get("PYTHONPATH"), own.get("PYTHONPATH")]))
    # By now this names the uploaded files, so they are not uploaded again.
    job["runtime_env"] = dict(ray.get_runtime_context().runtime_env)
    variables["RAY_JOB_CONFIG_JSON_ENV_VAR"] = json.dumps(job)
    return run(sys.argv[1:], variables, os.getcwd() if has_own_folder else folder)


if __name__ == "__main__":
    # Ray's own shutdown would only take time, and would hang if the head is gone.
    os._exit(main())
