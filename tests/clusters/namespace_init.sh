#!/usr/bin/env bash
# The part of run_in_namespace.sh that runs inside the namespaces, with $HOME as the cluster's directory.
set -euo pipefail
grep -q '^ *0 *0 ' /proc/self/uid_map && { echo "This runs only through run_in_namespace.sh." >&2; exit 2; }

# Slurm will not work with loopback alone, and the API server will not proxy to it.
node_address=192.0.2.1
ip link set lo up
ip address add "$node_address/32" dev lo

# daemon NAME COMMAND...
daemon() {
    { "${@:2}" || touch "$HOME/died"; } </dev/null >"$HOME/$1.log" 2>&1 &
}

# Retries the command for up to three minutes, while every daemon is running.
wait_until() {
    local deadline=$((SECONDS + 180))
    until "$@" </dev/null >/dev/null 2>&1; do
        if [ $SECONDS -gt $deadline ] || [ -e "$HOME/died" ]; then
            { echo "Gave up waiting for: $*"; tail -n 15 "$HOME"/*.log; } >&2
            exit 1
        fi
        sleep 0.2
    done
}

if [ "$XPFLOW_TEST_CLUSTER" = slurm ]; then
    # shellcheck source=tests/clusters/slurm.sh
    . "$XPFLOW_TEST_SOURCE/tests/clusters/slurm.sh"
else
    # shellcheck source=tests/clusters/kubernetes.sh
    . "$XPFLOW_TEST_SOURCE/tests/clusters/kubernetes.sh"
fi
"$@"
