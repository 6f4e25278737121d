#!/usr/bin/env bash
# Installs each of build/'s packages in a bare Debian 12, which proves its dependencies, and runs check.sh there as a
# user. Then builds from a git URL there without root. `run.sh NAME...` selects from archive, conda, source and deb.
# The bare root is created once, by debootstrap, and each test gets a copy.
set -euo pipefail
cd "$(dirname "$0")/../.."
[ "$(id -u)" = 0 ] || { echo "The installation test needs root: sudo ./dev test-install" >&2; exit 2; }

bare=${XDG_CACHE_HOME:-$HOME/.cache}/xpflow-test/bookworm
if [ ! -d "$bare" ]; then
    rm -rf "$bare.new"
    mkdir -p "$bare.new"
    unshare --mount debootstrap --variant=minbase bookworm "$bare.new" >/dev/null
    mv "$bare.new" "$bare"
fi
root=$(mktemp -d "$bare.XXXX")
trap 'rm -rf --one-file-system "$root"' EXIT
cp -a "$bare/." "$root"
cp tests/install/check.sh "$root/tmp"
cp /etc/resolv.conf /etc/hosts "$root/etc"

# inside [--offline] COMMAND... In namespaces of its own, so that its mount and its processes end with it.
inside() {
    local network=()
    if [ "$1" = --offline ]; then
        network=(unshare --net sh -c 'ip link set lo up && exec "$@"' -)
        shift
    fi
    "${network[@]}" unshare --pid --fork --kill-child --root="$root" --mount-proc "$@"
}

# run_as_nobody [--offline] CODE. Its home is /tmp/home, and it has the caller's root certificates.
run_as_nobody() {
    inside "${@:1:$#-1}" setpriv --reuid=nobody --regid=nogroup --clear-groups env -i -C /tmp/home HOME=/tmp/home \
        PATH=/opt/bin:/usr/bin:/bin SSL_CERT_FILE=/opt/ssl/cert.pem NODE_EXTRA_CA_CERTS=/opt/ssl/cert.pem bash -ec "${*: -1}"
}
install -d -o nobody "$root/tmp/home"
install -D "$(command -v micromamba)" "$root/opt/bin/micromamba"
install -D -m 644 "${SSL_CERT_FILE:-/etc/ssl/certs/ca-certificates.crt}" "$root/opt/ssl/cert.pem"

# shellcheck disable=SC2016 # the code is expanded inside
test_archive() {
    cp build/xpflow-*.tar.gz "$root/tmp"
    run_as_nobody --offline 'mkdir "any prefix"; tar -C "any prefix" --strip-components=1 -xf /tmp/xpflow-*.tar.gz
                         PATH="$HOME/any prefix/bin:$PATH" bash /tmp/check.sh --self-contained'
    local newest
    newest=$(find "$root/tmp/home/any prefix"/{bin,lib} -type f -exec objdump -p {} + | grep -o 'GLIBC_[0-9.]*[0-9]' |
        sort -uV | tail -n 1)
    echo "The newest symbol version in the archive is $newest."
    printf '%s\n' "$newest" GLIBC_2.28 | sort -CV
}

# shellcheck disable=SC2016
test_conda() {
    cp -r build/conda "$root/tmp/channel"
    run_as_nobody --offline 'micromamba create --yes --quiet --prefix ~/env --override-channels --channel file:///tmp/channel xpflow
                         PATH=$HOME/env/bin:$PATH bash /tmp/check.sh --self-contained'
}

# shellcheck disable=SC2016
test_source() {
    git clone --quiet "file://$PWD" "$root/tmp/home/xpflow"
    chown -R nobody "$root/tmp/home/xpflow"
    run_as_nobody 'xpflow/dev install ~/installed >build.log 2>&1 || { tail -n 50 build.log; exit 1; }'
    run_as_nobody --offline 'rm -r xpflow; PATH=$HOME/installed/bin:$PATH bash /tmp/check.sh --self-contained'
}

test_deb() {
    cp build/xpflow_*.deb "$root/tmp"
    inside env DEBIAN_FRONTEND=noninteractive sh -ec \
        'apt-get update -qq; apt-get install -y -qq --no-install-recommends -o Dpkg::Options::=--force-unsafe-io /tmp/xpflow_*.deb
         useradd --create-home user' >"$root/tmp/log" 2>&1 || { cat "$root/tmp/log" >&2; exit 1; }
    inside --offline runuser --login user -c 'bash /tmp/check.sh'
}

# The Debian package is last, since it installs libraries that the others must not need.
[ $# -gt 0 ] || set -- archive conda source deb
for name; do
    echo "=== $name"
    "test_$name"
done
