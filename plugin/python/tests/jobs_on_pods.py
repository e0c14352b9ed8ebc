"""Runs one job on real pods. A Go test starts it: jobs_on_pods.py CLUSTER_FILE NAMESPACE."""

import sys

import podscale

TIMEOUT_SECONDS = 150


def main(file: str, namespace: str) -> None:
    greeting = "-it's a $greeting"
    command = ("sh", "-c", 'echo "$GREETING"; exit 7')
    job = podscale.run(file, command, env={"GREETING": greeting}, namespace=namespace, timeout=TIMEOUT_SECONDS)

    followed = list(job.follow(timeout=TIMEOUT_SECONDS))
    assert followed == [greeting + "\n"], followed

    result = job.wait(timeout=TIMEOUT_SECONDS)
    assert (result.state, result.exit_code, result.reason) == ("failed", 7, "exited"), result
    assert (result.command, result.owns_cluster) == (command, True), result
    assert [(attempt.number, attempt.exit_code) for attempt in result.attempts] == [(1, 7)], result

    for logs in job.logs(), podscale.Job(job.name, namespace=namespace).logs(attempt=1):
        assert logs == greeting + "\n", logs

    listed = {entry.name: entry.exit_code for entry in podscale.list_jobs(namespace=namespace)}
    assert listed.get(job.name) == 7, listed

    job.delete()
    left = [entry.name for entry in podscale.list_jobs(namespace=namespace)]
    assert job.name not in left, left
    print("ok")


if __name__ == "__main__":
    main(*sys.argv[1:])
