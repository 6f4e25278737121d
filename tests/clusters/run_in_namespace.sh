#!/usr/bin/env bash
# run_in_namespace.sh slurm|kubernetes COMMAND...: starts a one-machine cluster and runs COMMAND against it.
# Both run in new user, network, mount and process namespaces under unprivileged ids. So they have no route out,
# cannot change this machine's settings, and end with this script. It needs root only to set that up.
# With $XPFLOW_TEST_PYTHON_PREFIX, that conda environment is on the command's PATH, for the PyTorch example.
set -euo pipefail
kind=$1
shift
top=$(realpath "$(dirname "$0")/../..")
checked=${XPFLOW_CHECKED_BUILD:-$top/build-test} # the coordinator and the tests; built-ins and pods are optimised
first_id=300000
[ "$(id -u)" = 0 ] || { echo "The cluster tests need root: sudo ./dev test-clusters" >&2; exit 2; }

kubernetes=${XDG_CACHE_HOME:-$HOME/.cache}/xpflow-test/kubernetes
if [ "$kind" = kubernetes ] && [ ! -x "$kubernetes/bin/kubelet" ]; then
    command -v micromamba >/dev/null || { echo "Kubernetes is installed with micromamba, which is not on PATH." >&2; exit 2; }
    micromamba create -qy -p "$kubernetes" -c conda-forge kubernetes-server kubernetes-node kubernetes-client etcd
fi

# The unprivileged ids may not be able to enter the checkout, so all that they need is copied or linked.
home=$(mktemp -d /tmp/xpc-XXXX)
holder=
first=
# Killing a PID namespace's init kills all its processes, and init's parent waits for that.
clean_up() {
    [ -z "$holder" ] || kill -9 "${first:-$holder}" || true
    [ -z "$holder" ] || wait "$holder" || true
    rm -rf "$home"
}
trap clean_up EXIT
mkdir -p "$home"/{source/tests,build/bin,optimised,tools,state}
cp -r "$top"/{workflows,deploy} "$home/source"
cp -r "$top/tests/clusters" "$home/source/tests"
install -D "$top/tests/integration/cluster/mock_slurm.sh" "$home/source/tests/integration/cluster/mock_slurm.sh"
cp -r "$top"/build/{bin,lib} "$home/optimised"
cp -r "$checked/lib" "$home/build"
cp "$checked/bin/xpflow" "$top/build/bin/xpflow-task" "$home/build/bin"
[ ! -e "$checked/tests/integration-tests" ] || cp "$checked/tests/integration-tests" "$home/tools"
[ ! -d "$top/../shared" ] || install -D -m 644 "$top/../shared/data/ml-100k/u.data" "$home/shared/data/ml-100k/u.data"
if [ "$kind" = kubernetes ]; then
    programs=("$kubernetes"/bin/{etcd,kubectl,kubelet,kube-apiserver,kube-controller-manager,kube-scheduler})
    cp -Ll "${programs[@]}" "$home/tools" 2>/dev/null || cp -Lf "${programs[@]}" "$home/tools"
fi
python_path=
launcher=()
if [ -n "${XPFLOW_TEST_PYTHON_PREFIX:-}" ]; then
    install -D -t "$home/source/examples/sequential" "$top"/examples/sequential/{workflow.yaml,train.py}
    install -D -t "$home/source/tests/ecosystem" "$top/tests/ecosystem/resume_example.py"
    # The environment is too large to copy. The mount is visible only in the cluster's namespace.
    mkdir "$home/python"
    python_path=$home/python/bin:
    # shellcheck disable=SC2016
    launcher=(unshare --mount sh -c 'mount --bind -o ro "$1" "$2" && shift 2 && exec "$@"' sh
        "$XPFLOW_TEST_PYTHON_PREFIX" "$home/python")
fi
chmod -R a+rX "$home"
chown "$first_id:$first_id" "$home/state"

"${launcher[@]}" setpriv --reuid "$first_id" --regid "$first_id" --clear-groups \
    unshare --user --keep-caps --net --mount --uts --ipc --pid --fork --kill-child --mount-proc \
    bash -c 'while true; do sleep 1000 & wait; done' </dev/null 2>/dev/null &
holder=$!
until first=$(pgrep -P "$holder"); do kill -0 "$holder"; sleep 0.05; done
for map in uid_map gid_map; do echo "0 $first_id 65536" >"/proc/$first/$map"; done
nsenter --target "$first" --user --net --mount --uts --ipc --pid \
    env -i -C "$home/state" HOME="$home/state" PATH="$home/build/bin:$home/tools:$python_path/usr/sbin:/usr/bin:/sbin:/bin" \
    XPFLOW_TEST_SOURCE="$home/source" XPFLOW_TEST_BUILD="$home/build" \
    XPFLOW_TEST_CLUSTER="$kind" XPFLOW_TEST_EXECUTOR="--executor $kind" \
    bash "$home/source/tests/clusters/namespace_init.sh" "$@"
