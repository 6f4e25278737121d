#!/usr/bin/env bash
# Builds against glibc 2.28 and conda-forge's libraries, and writes an archive and a conda package to build/.
set -euo pipefail
cd "$(dirname "$0")/.."
umask 022
# shellcheck source=packaging/dependencies.sh
source packaging/dependencies.sh

# bundle_file PATH DESTINATION: copies a file of the environment, and the licence of its package.
bundle_file() {
    local source record licenses
    source=$(realpath --relative-to="$prefix" "$prefix/$1")
    install -D -m 644 "$prefix/$source" "$staging/$2"
    record=$(grep -lF "\"$source\"" "$prefix"/conda-meta/*.json | head -n 1)
    licenses=$staging/share/doc/xpflow/licenses/$(basename "$record" .json)
    mkdir -p "$licenses"
    jq -r '.license' "$record" >"$licenses/SPDX"
    source=$(jq -r '.extracted_package_dir' "$record")/info/licenses
    [ ! -d "$source" ] || cp -rL --no-preserve=mode "$source/." "$licenses"
}

# Afterwards only glibc comes from the system.
# shellcheck disable=SC2016 # the loader expands $ORIGIN
bundle_dependencies() {
    local programs=("$staging"/bin/*) module=$staging/lib/xpflow/xpflow-network.so name
    for name in $(LD_LIBRARY_PATH=$prefix/lib ldd "${programs[@]}" "$module" |
        awk -v prefix="$prefix/" 'index($3, prefix) == 1 { print $1 }' | sort -u); do
        bundle_file "lib/$name" "lib/xpflow/$name"
    done
    for name in DejaVuSans{,-Bold,-Oblique}.ttf; do
        bundle_file "fonts/$name" "share/xpflow/fonts/$name"
    done
    bundle_file ssl/cacert.pem share/xpflow/cacert.pem
    cp packaging/fonts.conf "$staging/share/xpflow"
    # Unlike RUNPATH, RPATH precedes the user's LD_LIBRARY_PATH, which is for their tasks.
    patchelf --force-rpath --set-rpath '$ORIGIN/../lib/xpflow' "${programs[@]}"
    patchelf --force-rpath --set-rpath '$ORIGIN' "$module"
}

prefix=$cache_directory/portable
install_conda_packages "$prefix" libraries package
select_conda_toolchain "$prefix"

# conda-forge has neither library on its own. Debian's static ones need nothing of a newer glibc.
mkdir -p build-portable/include
cp -pu /usr/include/{Rmath,libstemmer}.h build-portable/include
cmake -B build-portable -G Ninja "${toolchain_options[@]}" -DXPFLOW_WERROR=ON \
    -DCMAKE_C_STANDARD_INCLUDE_DIRECTORIES="$PWD/build-portable/include" -DRMATH_LIBRARY=/usr/lib/libRmath.a \
    -DSTEMMER_LIBRARY="/usr/lib/$(uname -m)-linux-gnu/libstemmer.a" --log-level=WARNING >/dev/null
cmake --build build-portable --parallel "$(nproc)"

version=$(sed -n 's/^CMAKE_PROJECT_VERSION:STATIC=//p' build-portable/CMakeCache.txt)
name=xpflow-$version-linux-$(uname -m)
staging=$PWD/build-portable/$name
rm -rf "$staging" build/conda
cmake --install build-portable --strip --prefix "$staging" >/dev/null
bundle_dependencies
mkdir -p build
tar -C build-portable --owner=0 --group=0 -czf "build/$name.tar.gz" "$name"

XPFLOW_VERSION=$version XPFLOW_STAGING_DIRECTORY=$staging rattler-build build --quiet --recipe packaging/recipe.yaml \
    --channel conda-forge --output-dir build/conda --no-include-recipe --test skip --package-format conda:3
rm -rf build/conda/{bld,src_cache,rattler-build-log.txt}
chmod -R a+rX build/conda
ls -1 "build/$name.tar.gz" build/conda/linux-64/xpflow-*.conda
