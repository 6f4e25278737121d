#!/usr/bin/env bash
# run.sh [slurm|kubernetes [TEST...]]: the executor suite and the cluster scenarios, on a real cluster.
set -euo pipefail
parts=("${@:2}")
[ ${#parts[@]} -gt 0 ] || parts=(integration/executors/ integration/cluster/)
for kind in ${1:-slurm kubernetes}; do
    echo "== On $kind"
    printf '%s\n' "${parts[@]}" | "$(dirname "$0")/run_in_namespace.sh" "$kind" xargs -n 1 integration-tests
    if [ "$kind" != slurm ] || [ $# -gt 1 ]; then continue; fi
    echo "== The PyTorch example on slurm"
    prefix=$("$(dirname "$0")/../ecosystem/run.sh" --print-prefix)
    # shellcheck disable=SC2016
    XPFLOW_TEST_PYTHON_PREFIX=$prefix "$(dirname "$0")/run_in_namespace.sh" slurm \
        sh -c 'python3 "$XPFLOW_TEST_SOURCE/tests/ecosystem/resume_example.py" --slurm'
done
