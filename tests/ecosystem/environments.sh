#!/usr/bin/env bash
# usage: environments.sh [SCENARIO...]
# Runs tasks in environments with the real tools, locally and on a worker whose network has no route out. The tools
# come from conda-forge, into $XPFLOW_ENVIRONMENT_TOOLS_DIR (default: ~/.cache/xpflow-test/environment-tools), and
# the packages and images from package_server.py. Needs root, for network namespaces and to become `nobody`.
set -euo pipefail
cd "$(dirname "$0")"

scenarios=(micromamba mamba conda pixi uv apptainer podman conda-forge local-images unprivileged)
tools=$(realpath -m "${XPFLOW_ENVIRONMENT_TOOLS_DIR:-${XDG_CACHE_HOME:-$HOME/.cache}/xpflow-test/environment-tools}")

install_tools() {
    local tool missing=()
    for tool in micromamba mamba conda pixi uv apptainer podman; do
        [ -x "$tools/bin/$tool" ] || missing+=("$tool")
    done
    [ ${#missing[@]} -gt 0 ] || return 0
    echo "Installing into $tools: ${missing[*]}" >&2
    local verb=create
    [ ! -d "$tools/conda-meta" ] || verb=install
    micromamba "$verb" --yes --quiet --prefix "$tools" --override-channels --channel conda-forge "${missing[@]}"
}

# use_machine NAME: a home directory with no cache, and settings with which Podman works inside a sandbox.
use_machine() {
    export HOME=$work/$scenario/$1 XDG_RUNTIME_DIR=$work/$scenario/$1/run
    export CONTAINERS_CONF=$HOME/containers.conf CONTAINERS_STORAGE_CONF=$HOME/storage.conf
    mkdir -p "$HOME/.config/containers" "$XDG_RUNTIME_DIR"
    echo '{"default": [{"type": "insecureAcceptAnything"}]}' >"$HOME/.config/containers/policy.json"
    printf '[[registry]]\nlocation = "%s"\ninsecure = true\n' "$server" >"$HOME/.config/containers/registries.conf"
    printf '%s\n' '[engine]' 'cgroup_manager = "cgroupfs"' 'events_logger = "none"' 'lock_type = "file"' \
        "tmp_dir = \"$HOME/run/libpod\"" '[network]' "network_config_dir = \"$HOME/networks\"" >"$CONTAINERS_CONF"
    printf '%s\n' '[storage]' 'driver = "vfs"' "graphroot = \"$HOME/images\"" "runroot = \"$HOME/run/storage\"" \
        '[storage.options.vfs]' 'ignore_chown_errors = "true"' >"$CONTAINERS_STORAGE_CONF"
}

# use_tools NAME...: puts xpflow and only these tools on PATH.
use_tools() {
    local tool directory=$work/$scenario/bin
    mkdir -p "$directory"
    for tool in "$@" python3 mksquashfs unsquashfs squashfuse_ll fuse-overlayfs conmon runc; do
        ln -sf "$tools/bin/$tool" "$directory/"
    done
    export PATH=$work/xpflow/bin:$directory:/usr/sbin:/usr/bin:/sbin:/bin
}

# check DESCRIPTION ACTUAL EXPECTED
check() {
    if [ "$2" = "$3" ]; then
        echo "ok      $scenario: $1"
    else
        echo "FAILED  $scenario: $1: got '$2', expected '$3'"
        sed 's/^/        /' "$log"
        exit 0 # the scenario's later checks depend on this one
    fi
}

# Runs w.yaml, and prints how many instances it executed and how many environments it built.
count_work() {
    local executed=error
    if xpflow run w.yaml --json "$@" >"$log.json" 2>"$log"; then
        executed=$(python3 -c 'import json, sys; print(json.load(sys.stdin)["ran"])' <"$log.json")
    fi
    echo "$executed ran, $(grep -c 'building the' "$log" || true) built"
}

wait_until() {
    local attempt
    for ((attempt = 0; attempt < 1200; attempt++)); do
        "$@" && return
        sleep 0.05
    done
    return 1
}

# write_project TOOL VERSION: a sweep whose environment has that version of `greet`.
write_project() {
    local environment
    case $1 in
    micromamba | mamba | conda)
        environment='{conda: environment.yml}'
        printf '%s\n' "channels: [http://$server/channel]" "dependencies: [greet=$2]" >environment.yml
        ;;
    pixi)
        environment='{pixi: pixi.toml}'
        printf '%s\n' '[workspace]' "channels = ['http://$server/channel']" 'platforms = ["linux-64", "linux-aarch64"]' \
            '[dependencies]' "greet = '==$2'" >pixi.toml
        ;;
    uv)
        environment='{uv: pyproject.toml}'
        printf '%s\n' '[project]' 'name = "study"' 'version = "0"' 'requires-python = ">=3.9"' \
            "dependencies = ['greet==$2']" '[[tool.uv.index]]' "url = 'http://$server/simple'" 'default = true' >pyproject.toml
        ;;
    *) environment="{container: '$server/greet:$2'}" ;;
    esac
    [ -f helper.py ] || echo 'SCALE = 10' >helper.py
    cat >w.yaml <<END
environment: $environment
params: {seed: [1, 2]}
tasks:
  - id: t
    command: greet >{out.o}; python3 -c 'import helper; print({seed} * helper.SCALE)' >>{out.o}
    outputs: {o: o.txt}
END
}

read_results() {
    cat results/w/t/*/o.txt | xargs
}

# Starts a worker whose only network is a cable to this process's, and sets `worker_url`.
start_isolated_worker() {
    local directory=$work/$scenario subnet=10.78.$((BASHPID % 250)) cable=xpflow$BASHPID
    export XPFLOW_TOKEN=token-for-tests
    mkfifo "$directory/ready" "$directory/cabled"
    (
        use_machine worker
        # shellcheck disable=SC2016
        exec unshare --net --mount sh -euc '
            mount -t tmpfs hidden "$1/home"
            mount -t tmpfs hidden "$PWD"
            cd "$1"
            echo >ready
            read -r _ <cabled
            ip address add "$2.2/30" dev far
            ip link set far up
            exec xpflow worker --listen "$2.2:0" -j 2 --json >card 2>worker.log' sh "$directory" "$subnet"
    ) &
    worker_pid=$!
    trap 'kill "$worker_pid"; wait "$worker_pid" || true' EXIT
    read -r _ <"$directory/ready"
    ip link add "$cable" type veth peer name far netns "$worker_pid"
    ip address add "$subnet.1/30" dev "$cable"
    ip link set "$cable" up
    echo >"$directory/cabled"
    wait_until test -s "$directory/card"
    worker_url=$(cut -d '"' -f 4 "$directory/card")
}

check_tool() {
    use_tools "$1"
    write_project "$1" 1
    check "first run" "$(count_work -j 2)" "2 ran, 1 built"
    check "results" "$(read_results)" "version 1! 10 version 1! 20"
    echo "An idea." >NOTES.md
    check "after adding a note" "$(count_work)" "0 ran, 0 built"
    echo 'SCALE = 30' >helper.py
    check "after editing a module" "$(count_work)" "2 ran, 0 built"
    cp -a . ../moved
    check "a moved project" "$(cd ../moved && count_work)" "0 ran, 0 built"
    write_project "$1" 2
    check "after an upgrade" "$(count_work)" "2 ran, 1 built"
    check "results" "$(read_results)" "version 2! 30 version 2! 60"
    check "gc removes the old environment" "$(xpflow gc --environments --all | head -n 1)" "Removed 1 environment:"
    check "run 1 is reproduced" "$(xpflow reproduce 1 -o ../again >"$log" 2>&1 && find ../again -path '*/results/*' -name o.txt | sort | xargs cat | xargs)" \
        "version 1! 10 version 1! 20"
    start_isolated_worker
    check "on a worker with no route out" "$(count_work --force t -j 0 --worker "$worker_url")" "2 ran, 1 built"
    check "results" "$(read_results)" "version 2! 30 version 2! 60"
    check "locally after that" "$(count_work)" "0 ran, 0 built"
    echo 'SCALE = 40' >helper.py
    check "on the worker after editing a module" "$(count_work -j 0 --worker "$worker_url")" "2 ran, 0 built"
    case $1 in
    apptainer | podman) check_container_tasks "{container: '$server/greet:2'}" ;;
    *) check_alteration ;;
    esac
}

# The edit is in place, so it would also reach the tool's package cache through a hard link.
check_alteration() {
    local file
    while read -r file; do
        sed 's/version/edited/' "$file" >"$log" && cat "$log" >"$file"
    done < <(find "$HOME/.cache/xpflow/environments" -type f \( -name greet -o -name greet.py \))
    check "after an edit of the environment" "$(count_work -j 1 --force t)" "2 ran, 1 built"
    check "results" "$(read_results)" "version 2! 40 version 2! 80"
}

# check_container_tasks ENVIRONMENT
check_container_tasks() {
    mkdir -p "$outside/$scenario"
    echo one >"$outside/$scenario/linked.txt"
    ln -sfn "$outside/$scenario" data
    cat >w.yaml <<END
environment: $1
tasks:
  - {id: imports, command: "python3 -c 'import palette' >{out.o}", outputs: {o: o}}
  - {id: external, command: "cat data/linked.txt >{out.o}", outputs: {o: o}}
  - {id: owner, command: "touch side.txt {out.o}", outputs: {o: o}}
  - {id: secret, secrets: [KEY], command: 'echo key \$KEY; echo -n \$KEY | wc -c >{out.o}', outputs: {o: o}}
END
    export KEY=open-sesame
    check "tasks in a container" "$(count_work | cut -d , -f 1)" "4 ran"
    check "the owner of files" "$(stat -c %u results/w/owner/o side.txt | xargs)" "$(id -u) $(id -u)"
    check "a secret is passed and masked" "$(cat results/w/secret/o) $(grep -rl "$KEY" .xpflow | wc -l)" "11 0"
    echo 'print("shadowed")' >colorsys.py
    echo two >data/linked.txt
    check "after shadowing a module and editing linked data" "$(count_work)" "2 ran, 0 built"
    check "results" "$(cat results/w/{imports,external}/o | xargs)" "shadowed two"
    check "debug" "$(xpflow debug w.yaml secret 2>"$log" </dev/null | grep '^key')" "key $KEY"
    check_container_signals "$1"
}

is_gone() {
    [ ! -e "/proc/$1" ] || grep -q '^State:.Z' "/proc/$1/status"
}

check_container_signals() {
    cat >w.yaml <<END
environment: $1
tasks:
  - id: train
    checkpoint: true
    outputs: {o: o}
    command: |
      saved=\$XPFLOW_CHECKPOINT_DIR/state
      if [ -f \$saved ]; then cat \$saved >{out.o}; exit; fi
      trap 'echo saved on SIGTERM >\$saved; exit 1' TERM
      sleep 600 &
      echo \$! >pid
      wait
END
    local signal
    for signal in KILL TERM; do
        rm -f pid
        xpflow run w.yaml 2>"$log" &
        wait_until test -s pid
        kill "-$signal" $!
        { wait $! || true; } 2>/dev/null
        check "no process outlives SIG$signal" "$(wait_until is_gone "$(cat pid)" && echo gone)" gone
    done
    check "a checkpoint is resumed" "$(count_work) $(cat results/w/train/o)" "1 ran, 0 built saved on SIGTERM"
}

# Real packages: a compiled program, Python, a wheel from the project, and an editable package.
check_conda_forge() {
    use_tools micromamba pixi
    mkdir -p wheels src/study
    cp "$work/served/simple/greet/greet-1-py3-none-any.whl" wheels/
    echo 'NAME = "first"' >src/study/__init__.py
    printf '%s\n' 'channels: [conda-forge]' \
        'dependencies: [python=3.12, jq=1.7, {pip: [--no-index, ./wheels/greet-1-py3-none-any.whl]}]' >environment.yml
    printf '%s\n' '[workspace]' 'channels = ["conda-forge"]' "platforms = ['$(uname -m | sed 's/x86_//; s/^/linux-/')']" \
        '[dependencies]' 'jq = "1.7.*"' '[activation.env]' "SOURCES = '\$PIXI_PROJECT_ROOT/src'" >pixi.toml
    cat >w.yaml <<'END'
tasks:
  - {id: a, environment: {conda: environment.yml}, command: "greet >{out.o}; jq -n 1+1 >>{out.o}", outputs: {o: o}}
  - {id: b, environment: {pixi: pixi.toml}, command: "jq -R length <$SOURCES/study/__init__.py >{out.o}", outputs: {o: o}}
END
    check "first run" "$(count_work)" "2 ran, 2 built"
    check "results" "$(cat results/w/{a,b}/o | xargs)" "version 1! 2 14"
    check "the lock has no path of this machine" "$(grep -c "$work" environment.*.lock || true)" 0
    start_isolated_worker
    check "on a worker with no route out" "$(count_work -f a -f b -j 0 --worker "$worker_url")" "2 ran, 2 built"
    check "results" "$(cat results/w/{a,b}/o | xargs)" "version 1! 2 14"
}

# A SIF file and a local tag, both of which the user replaces.
check_local_images() {
    use_tools apptainer podman
    cat >w.yaml <<'END'
params: {image: [greet.sif, "localhost/greet:latest"]}
tasks: [{id: t, environment: {container: "{image}"}, command: "greet >{out.o}", outputs: {o: o.txt}}]
END
    local version
    for version in 1 2; do
        apptainer --silent build --force greet.sif "$work/served/root$version" >"$log" 2>&1
        tar -C "$work/served/root$version" -c . | podman import --quiet - localhost/greet:latest >"$log" 2>&1
        check "version $version" "$(count_work) $(read_results)" "2 ran, 2 built version $version! version $version!"
    done
    check "second run" "$(count_work)" "0 ran, 0 built"
    podman image prune --force >"$log" 2>&1
    check "run 1 is reproduced" "$(xpflow reproduce 1 >"$log" 2>&1 && echo yes)" yes
    podman images --format '{{.Repository}}:{{.Tag}}' | grep xpflow | xargs podman rmi >"$log" 2>&1
    check "after the image was untagged" "$(count_work --force t)" "2 ran, 1 built"
    start_isolated_worker
    check "on a worker with no route out" "$(count_work --force t -j 0 --worker "$worker_url") $(read_results)" \
        "2 ran, 2 built version 2! version 2!"
}

# The tools may be below a directory that `nobody` cannot enter, so that directory is replaced in a mount namespace.
check_unprivileged() {
    use_tools apptainer podman
    chown -R nobody: "$work/$scenario" "$outside"
    mkdir "$work/tools"
    trap 'find "$HOME/run" -name pause.pid -exec cat {} + | xargs -r kill' EXIT # it keeps Podman's user namespace
    export work scenario server log tools outside
    export -f check count_work wait_until is_gone check_container_tasks check_container_signals
    # shellcheck disable=SC2016
    unshare --mount bash -euc '
        if ! setpriv --reuid nobody test -x "$tools/bin/podman"; then
            mount --bind "$tools" "$work/tools"
            mount -t tmpfs -o mode=755 hidden "/$(cut -d / -f 2 <<<"$tools")"
            mkdir -p "$tools" && mount --bind "$work/tools" "$tools"
        fi
        exec setpriv --reuid nobody --regid "$(id -g nobody)" --clear-groups bash -euc "$0"' '
        for runtime in apptainer podman; do
            mkdir $runtime
            (cd $runtime && scenario=$scenario-$runtime check_container_tasks "{container: \"$server/greet:1\", runtime: $runtime}")
        done'
}

run_scenario() {
    scenario=$1 log=$work/$1/run.log
    mkdir -p "$work/$scenario/project"
    cd "$work/$scenario/project"
    use_machine home
    case $scenario in
    conda-forge | local-images | unprivileged) "check_${scenario/-/_}" ;;
    *) check_tool "$scenario" ;;
    esac
}

if [ "$(id -u)" != 0 ]; then
    echo "The tests of environments need root." >&2
    exit 2
fi
install_tools
unset XDG_CACHE_HOME XDG_CONFIG_HOME XDG_DATA_HOME XPFLOW_ENVIRONMENTS_DIR MAMBA_ROOT_PREFIX
export APPTAINER_NOHTTPS=1 PODMAN_IGNORE_CGROUPSV1_WARNING=1 UV_PYTHON_DOWNLOADS=never
export MAMBA_SSL_VERIFY=${SSL_CERT_FILE:-/etc/ssl/certs/ca-certificates.crt} # not only the roots that it ships
work=$(mktemp -d)
outside=$(mktemp -d /srv/xpflow-test-XXXXXX) # not below a directory that containers mount by default
chmod 755 "$work" "$outside"
mkdir -p "$work/xpflow/lib"
cp -r ../../build/bin "$work/xpflow/"
cp -r ../../build/lib/xpflow "$work/xpflow/lib/"
/usr/bin/python3 package_server.py "$work/served" >"$work/port" &
server_pid=$!
trap 'kill "$server_pid"; rm -rf "$work" "$outside"' EXIT
wait_until test -s "$work/port"
server=127.0.0.1:$(cat "$work/port")
[ $# -gt 0 ] || set -- "${scenarios[@]}"
for name in "$@"; do
    [[ " ${scenarios[*]} " == *" $name "* ]] || { echo "There is no scenario '$name'; choose from ${scenarios[*]}." >&2; exit 2; }
done
for name in "$@"; do
    run_scenario "$name" &
    wait $! || { echo "FAILED  $name: a command failed"; sed 's/^/        /' "$work/$name/run.log" || true; }
done | tee "$work/report"
failed=$(grep -c '^FAILED' "$work/report" || true)
echo "$(grep -c '^ok' "$work/report" || true) passed, $failed failed"
[ "$failed" = 0 ]
