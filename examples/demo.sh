#!/usr/bin/env bash
# `make demo` runs this script in the sandbox. It also works on any cluster that KUBECONFIG points at, if podscale is
# on PATH.
set -euo pipefail
cd "$(dirname "$0")/.."

step() { printf '\n== %s\n' "$*"; }
show() { echo "\$ $*" && "$@"; }

# Retries a command once a second until it succeeds, at most 180 times.
await() {
  for _ in $(seq 180); do
    "$@" >/dev/null 2>&1 && return
    sleep 1
  done
  echo "demo: gave up waiting for: $*" >&2
  return 1
}

head_is_ready() { podscale status "$file" -o json | grep '"ready": true'; }
several_workers_run() { podscale status "$file" -o json | grep '"running": [2-9]'; }
no_workers() { [ "$(podscale nodes list "$file" --all -l podscale.io/role=worker -o json)" = '[]' ]; }

ray_job() {
  file=examples/ray/cluster.yaml
  step "Run a job. It gets a Ray cluster of its own, whose workers start for its tasks."
  show podscale run "$file" --job first --workdir examples/job -- python train.py
  step "The cluster has gone, and the result stays."
  show kubectl get pods
  show podscale jobs list
  show podscale jobs logs first
  show podscale jobs delete first

  step "Now start a Ray cluster that stays. Its autoscaler keeps running, and prints the lines that begin with a time."
  echo "\$ podscale up $file &"
  podscale up "$file" &
  autoscaler=$!
  trap 'kill $autoscaler 2>/dev/null || true' EXIT
  await head_is_ready
  sleep 1
  step "There are no workers yet."
  show podscale status "$file"
  step "Submit a job, and see the workers come."
  show podscale run --on "$file" --job second --workdir examples/ray -- python job.py &
  job=$!
  await several_workers_run
  show podscale nodes list "$file"
  show podscale status "$file"
  wait $job
  show podscale jobs delete second
  step "The job is done, so the workers go."
  await no_workers
  show podscale status "$file"
}

scale_calls() {
  file=examples/pods/cluster.yaml
  step "Real pods, and so Ray, need Linux and root. Here are scale calls on a real API server with simulated pods."
  show podscale up --no-autoscale "$file"
  show podscale scale "$file" worker=5 --wait
  show podscale nodes list "$file"
  show podscale scale "$file" worker=auto --wait
  show podscale request "$file" --cpus 20 --wait
  show podscale status "$file"
  show podscale request "$file" --clear --wait
}

if [ "${SANDBOX_TIER:-node}" = node ]; then ray_job; else scale_calls; fi
step "Take it down."
show podscale down "$file" --yes
wait
left=$(kubectl get pods,services,configmaps,secrets,leases,events -l podscale.io/cluster -o name)
if [ -n "$left" ]; then
  echo "demo: these were left behind: $left" >&2
  exit 1
fi
step "Nothing is left."
