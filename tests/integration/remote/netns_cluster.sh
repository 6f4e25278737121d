#!/bin/sh
# usage: netns_cluster.sh none|kill|partition ARGUMENT...
# Runs `xpflow run ARGUMENT...` in the current directory on two workers, each on a network of its own, from where
# that directory looks empty. Once the first worker has done three tasks, it is killed or disconnected.
# Needs root. Everything happens in new namespaces, and ends with them.
set -eu
if [ $$ != 1 ]; then
    exec unshare --net --pid --fork --kill-child --mount-proc sh "$0" "$@"
fi
mishap=$1
shift
lab=$(mktemp -d)
trap 'rm -rf "$lab"' EXIT

wait_until() {
    until "$@"; do sleep 0.02; done
}

for n in 1 2; do
    mkfifo "$lab/ready$n" "$lab/cabled$n"
    # shellcheck disable=SC2016
    unshare --net --mount sh -euc '
        mount -t tmpfs hidden "$PWD"
        cd "$1"
        echo > "ready$2"
        read -r _ < "cabled$2"
        ip address add "10.77.$2.2/24" dev "far$2"
        ip link set "far$2" up
        exec xpflow worker --listen "10.77.$2.2:0" --dir "worker$2" -j 1 --json > "card$2" 2> /dev/null' sh "$lab" $n &
    echo $! > "$lab/pid$n"
    read -r _ < "$lab/ready$n"
    ip link add "near$n" type veth peer name "far$n" netns $!
    ip address add "10.77.$n.1/24" dev "near$n"
    ip link set "near$n" up
    echo > "$lab/cabled$n"
    wait_until test -s "$lab/card$n"
    set -- "$@" --worker "$(cut -d '"' -f 4 "$lab/card$n")"
done

: > "$lab/progress"
(
    wait_until awk '/on https:..10.77.1.2/ { n++ } END { exit n < 3 }' "$lab/progress"
    case $mishap in
    kill) kill -KILL "$(cat "$lab/pid1")" ;;
    partition) nsenter --net --target "$(cat "$lab/pid1")" ip address flush dev far1 ;;
    esac
) &
status=0
xpflow run "$@" -j 0 2> "$lab/progress" || status=$?
cat "$lab/progress" >&2
kill -KILL "$(cat "$lab/pid1")" "$(cat "$lab/pid2")" 2> /dev/null || true
wait "$(cat "$lab/pid1")" "$(cat "$lab/pid2")" || true
exit $status
