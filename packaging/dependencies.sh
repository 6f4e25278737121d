# shellcheck shell=bash
# Installs the packages that apt-packages.txt and conda-packages.txt list. Sourced from the project's root.
cache_directory=${XDG_CACHE_HOME:-$HOME/.cache}/xpflow-build
# CMake options for the libraries and compiler in use.
toolchain_options=()

# list_packages FILE SECTION...
list_packages() {
    awk -v requested=" ${*:2} " '/^\[/ { on = index(requested, " " substr($1, 2, length($1) - 2) " "); next }
                                 on && !/^#/ { for (i = 1; i <= NF; i++) print $i }' "$1"
}

run_as_root() {
    if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi
}

can_use_apt() {
    command -v apt-get >/dev/null && { [ "$(id -u)" = 0 ] || sudo -n true 2>/dev/null ||
        { [ -t 0 ] && command -v sudo >/dev/null && id -Gn | grep -qwE 'sudo|admin|wheel'; }; }
}

find_conda_tool() {
    command -v micromamba || command -v mamba || command -v conda
}

# install_conda_packages PREFIX SECTION...
install_conda_packages() {
    local prefix=$1 packages package missing=() verb=create
    mapfile -t packages < <(list_packages conda-packages.txt "${@:2}")
    for package in "${packages[@]}"; do
        compgen -G "$prefix/conda-meta/${package%%=*}-[0-9]*.json" >/dev/null || missing+=("$package")
    done
    [ ${#missing[@]} -gt 0 ] || return 0
    [ ! -d "$prefix/conda-meta" ] || verb=install
    echo "Installing from conda-forge into $prefix: ${missing[*]}" >&2
    "$(find_conda_tool)" "$verb" --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge "${packages[@]}"
}

# select_conda_toolchain PREFIX
select_conda_toolchain() {
    # conda-forge substitutes LLVM's OpenMP runtime, which creates a file in /dev/shm for every process.
    ln -sf libgomp.so.1.0.0 "$1/lib/libgomp.so.1"
    export PATH=$1/bin:$PATH PKG_CONFIG_LIBDIR=$1/lib/pkgconfig:$1/share/pkgconfig
    toolchain_options=(-DCMAKE_C_COMPILER="$1/bin/x86_64-conda-linux-gnu-gcc" -DCMAKE_PREFIX_PATH="$1"
        -DCMAKE_C_FLAGS="-isystem $1/include" -DCMAKE_INSTALL_RPATH_USE_LINK_PATH=ON)
}

# install_npm_module NAME@VERSION: for the web UI's libraries, where the system has no suitable package.
install_npm_module() {
    [ -d "$cache_directory/node_modules/${1%@*}" ] || npm install --prefix "$cache_directory" --no-audit --no-fund --silent "$1"
}

use_npm_chart_library() {
    install_npm_module chart.js@3
    toolchain_options+=(-DCHARTJS_FILE="$cache_directory/node_modules/chart.js/dist/chart.min.js")
}

use_conda_packages() {
    local prefix=$cache_directory/development
    install_conda_packages "$prefix" libraries build "$@"
    select_conda_toolchain "$prefix"
    install_npm_module codemirror@5
    toolchain_options+=(-DCODEMIRROR_DIR="$cache_directory/node_modules/codemirror")
    use_npm_chart_library
    local stemmer=("$prefix"/lib/python3.*/site-packages/Stemmer.*.so) python=("$prefix"/lib/libpython3.*.so)
    ln -sf "${stemmer[0]}" "$prefix/lib/libstemmer.so"
    toolchain_options+=(-DSTEMMER_LIBRARY="$prefix/lib/libstemmer.so;${python[0]}")
}

# Installs the named sections with apt, or else from conda-forge, or else says what is missing.
install_packages() {
    local missing=() package
    for package in $(list_packages apt-packages.txt "$@"); do
        [ "$(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null)" = installed ] || missing+=("$package")
    done
    if [ ${#missing[@]} = 0 ]; then
        return 0
    elif can_use_apt; then
        echo "Installing: ${missing[*]}" >&2
        run_as_root apt-get update -qq
        run_as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
    elif [[ " $* " = *" build "* ]] && [ "$(uname -m)" = x86_64 ] && find_conda_tool >/dev/null; then
        use_conda_packages "$@"
    else
        echo "These Debian packages are missing, and this user cannot run apt-get: ${missing[*]}" >&2
        echo "Install them or their equivalents. For build, demo and test it is enough to put micromamba, mamba or" >&2
        echo "conda on PATH, which needs no root. Trying with what is installed." >&2
    fi
}
