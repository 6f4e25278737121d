#!/usr/bin/env bash
# Compiles with gcc 11, unoptimised, against the headers of the library versions in Ubuntu 22.04. The programs are linked with the
# system's libraries, and not run. packaging/portable.sh covers gcc 14, glibc 2.28 and the headers of Linux 4.18.
set -euo pipefail
cd "$(dirname "$0")/../.."
# shellcheck source=packaging/dependencies.sh
source packaging/dependencies.sh

headers=$cache_directory/old-headers
if [ ! -d "$headers/include" ]; then
    for package in libcurl=7.81 libgit2=1.1 libmicrohttpd=0.9.75 sqlite=3.37 libarchive=3.6; do
        "$(find_conda_tool)" create --yes --quiet --no-deps --prefix "$headers/${package%=*}" --override-channels \
            --channel conda-forge "$package"
    done
    mkdir -p "$headers/new"
    cp -a "$headers"/*/include/. "$headers/new"
    mv "$headers/new" "$headers/include"
fi
flags="-isystem $headers/include -DGLIB_VERSION_MIN_REQUIRED=GLIB_VERSION_2_72 -DGLIB_VERSION_MAX_ALLOWED=GLIB_VERSION_2_72"
cmake -B build-gcc-11 -G Ninja -DCMAKE_BUILD_TYPE=None -DCMAKE_C_COMPILER=gcc-11 -DCMAKE_C_FLAGS="$flags" -DXPFLOW_WERROR=ON \
    --log-level=WARNING >/dev/null
cmake --build build-gcc-11 --parallel "$(nproc)" --target xpflow xpflow-task xpflow-network
