#!/usr/bin/env bash
# Builds the wheel, installs it outside the checkout, and runs pytest on it. The sandbox must be running.
# PYTHON selects the interpreter whose environment has Ray, Dask and pytest.
set -euo pipefail
checkout=$(cd "$(dirname "$0")/../../.." && pwd)
outside=$(mktemp -d)
trap 'rm -rf "$outside"' EXIT
python=${PYTHON:-$checkout/.cache/python/bin/python}

MAKEFLAGS= make -C "$checkout" --silent --no-print-directory wheel DIST="$outside"
"$python" -m venv --system-site-packages --without-pip "$outside/venv"
"$outside/venv/bin/python" -m pip install --quiet --no-index "$outside"/podscale-*.whl
# Copy Ray's script with a new first line, because the original would run the other environment's Python.
sed "1s|.*|#!$outside/venv/bin/python|" "$(dirname "$python")/ray" > "$outside/venv/bin/ray"
chmod +x "$outside/venv/bin/ray"

cd "$outside"
export HOME=$outside RAY_USAGE_STATS_ENABLED=0 PYTHONDONTWRITEBYTECODE=1
"$checkout/.cache/bin/sandbox" -isolate venv/bin/python -m pytest -p no:cacheprovider --basetemp="$outside/tmp" "$checkout/plugin/python/tests" "$@"
