#!/usr/bin/env bash
# usage: run.sh [SCENARIO...]
# Shares results between two Unix users through a directory, `xpflow cache-server` and a real MinIO, which comes
# from conda-forge into $XPFLOW_MINIO_DIR (default: ~/.cache/xpflow-test/minio). The servers run in a network
# namespace with no route out. Needs root, for that and to become `nobody`.
set -euo pipefail
cd "$(dirname "$0")"

minio=$(realpath -m "${XPFLOW_MINIO_DIR:-${XDG_CACHE_HOME:-$HOME/.cache}/xpflow-test/minio}")
[ "$(id -u)" = 0 ] || { echo "These tests need root." >&2; exit 2; }
[ -x "$minio/bin/minio" ] ||
    micromamba create --yes --quiet --prefix "$minio" --override-channels --channel conda-forge minio-server

umask 022
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
chmod 755 "$work"
cmake --install ../../build --prefix "$work/xpflow" >/dev/null
export PATH=$work/xpflow/bin:$PATH XPFLOW_ENVIRONMENTS_DIR=$work/environments

# Solving and building the environment needs conda-forge, so the first run is outside the namespace.
if [ $# = 0 ] || [[ " $* " == *" pytorch "* ]]; then
    cp -r pytorch "$work/pytorch"
    (cd "$work/pytorch" && xpflow run w.yaml --quiet -j 2)
fi
unshare --net python3 -B check_sharing.py "$work" "$minio/bin/minio" "$@"
