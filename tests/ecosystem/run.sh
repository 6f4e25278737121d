#!/usr/bin/env bash
# Runs each directory here, or those named, as a sweep with real libraries, and checks which instances run again.
# The name `sequential` runs resume_example.py. --print-prefix only installs the libraries, and prints where.
# The libraries come from conda-forge, into $XPFLOW_ECOSYSTEM_DIR (default: ~/.cache/xpflow-test/ecosystem).
set -euo pipefail
cd "$(dirname "$0")"

xpflow=$(realpath ../../build/bin/xpflow)
environment=$(realpath -m "${XPFLOW_ECOSYSTEM_DIR:-${XDG_CACHE_HOME:-$HOME/.cache}/xpflow-test/ecosystem}")
packages=(pytorch-cpu lightning mlflow tensorboardx hydra-core nbconvert ipykernel r-base)

install_environment() {
    local package missing=()
    for package in "${packages[@]}"; do
        compgen -G "$environment/conda-meta/$package-[0-9]*.json" >/dev/null || missing+=("$package")
    done
    [ ${#missing[@]} -gt 0 ] || return 0
    if ! command -v micromamba >/dev/null; then
        echo "micromamba is not on PATH. It is needed to install ${missing[*]} into $environment." >&2
        exit 2
    fi
    echo "Installing into $environment: ${packages[*]}" >&2
    local verb=create
    [ ! -d "$environment/conda-meta" ] || verb=install
    micromamba "$verb" --yes --quiet --prefix "$environment" --override-channels --channel conda-forge "${packages[@]}"
}

# expect_executed COUNT DESCRIPTION: runs the workflow, which must execute COUNT instances.
expect_executed() {
    local executed=error
    if "$xpflow" run workflow.yaml -j "$jobs" --json >../run.json 2>../run.log; then
        executed=$(python3 -c 'import json, sys; print(json.load(sys.stdin)["ran"])' <../run.json)
    fi
    if [ "$executed" = "$1" ]; then
        echo "ok      $name: $2"
    else
        echo "FAILED  $name: $2 executed $executed instances, expected $1"
        sed 's/^/        /' ../run.log
    fi
}

expect_results() {
    local actual
    actual=$(cat results/workflow/train/*/result.txt | xargs) || true
    if [ "$actual" = "$1" ]; then echo "ok      $name: results"; else echo "FAILED  $name: results are '$actual', expected '$1'"; fi
}

# Each sweep writes seed * SCALE, and SCALE comes from its module `settings`.
check_sweep() {
    local name=$1 jobs=1 logs
    mkdir -p "$work/$name/home"
    cp -rL "$name" "$work/$name/project"
    cd "$work/$name/project"
    export HOME=$work/$name/home
    # MLflow itself fails when two processes create its store at once. Its later runs are parallel.
    [[ $name == mlflow* ]] || jobs=2
    expect_executed 2 "first run"
    jobs=2
    expect_executed 0 "second run"
    echo "An idea." >NOTES.md
    expect_executed 0 "after adding a note"
    sed -i 's/10/20/' settings.*
    expect_executed 2 "after editing a module"
    expect_results "20 40"
    expect_executed 0 "run after that"
    read -ra logs < <(sed -n 's/^description: Logs to //p' workflow.yaml)
    if rm -r "${logs[@]}"; then
        expect_executed 0 "after clearing ${logs[*]}"
    else
        echo "FAILED  $name: the sweep did not write ${logs[*]}"
    fi
}

install_environment >&2
if [ "${1:-}" = --print-prefix ]; then
    echo "$environment"
    exit
fi
export PATH=$environment/bin:$PATH
unset XDG_CACHE_HOME XDG_CONFIG_HOME XDG_DATA_HOME
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
[ $# -gt 0 ] || set -- */ sequential environments
for name in "${@%/}"; do
    if [ "$name" = sequential ]; then
        PATH=${xpflow%/*}:$PATH python3 resume_example.py 2>"$work/log" || { echo "FAILED  $name"; tail -n 40 "$work/log"; }
        continue
    fi
    if [ "$name" = environments ]; then
        ./environments.sh | grep -v '^[0-9]* passed' || echo "FAILED  $name"
        continue
    fi
    [ -f "$name/workflow.yaml" ] || { echo "There is no sweep named '$name' in tests/ecosystem." >&2; exit 2; }
    (check_sweep "$name")
done | tee "$work/report"
failed=$(grep -c '^FAILED' "$work/report" || true)
echo "$(grep -c '^ok' "$work/report" || true) passed, $failed failed"
[ "$failed" = 0 ]
