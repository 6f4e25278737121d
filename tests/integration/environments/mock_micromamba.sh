#!/bin/sh
# Stands in for micromamba. A package $MOCK/noarch/NAME-VERSION-0.conda is a script that becomes bin/NAME.
# Each solve and each build adds a line to $MOCK/log, and a build runs $MOCK/hook halfway.
set -eu
[ "$1" != --version ] || exit 0
shift
prefix='' file='' entries=''
while [ $# -gt 0 ]; do
    case $1 in
    --prefix) prefix=$2 && shift ;;
    --file) file=$2 && shift ;;
    --channel) shift ;;
    --*) ;;
    *)
        case $1 in *=*) pattern=$(echo "$1" | tr '=' -) ;; *) pattern="$1-*" ;; esac
        package=$(find "$MOCK/noarch" -name "$pattern-0.conda" | sort | tail -n 1)
        if [ -z "$package" ]; then
            echo "{\"message\": \"nothing provides $1\"}"
            exit 1
        fi
        url=${MOCK_URL:-file://$MOCK}/noarch/${package##*/}
        entries="$entries${entries:+,}{\"url\": \"$url\", \"sha256\": \"$(sha256sum <"$package" | cut -c -64)\"}"
        ;;
    esac
    shift
done
if [ -z "$file" ]; then
    echo solve >>"$MOCK/log"
    echo "{\"actions\": {\"LINK\": [$entries]}}"
    exit
fi
echo build >>"$MOCK/log"
mkdir -p "$prefix/bin" "$prefix/conda-meta" "$prefix/share/data" "$prefix/etc/conda/activate.d"
sed -n 's|^file://\(.*\)#.*|\1|p' "$file" | while read -r package; do
    name=${package##*/}
    install -m 755 "$package" "$prefix/bin/${name%%-*}"
done
[ ! -f "$MOCK/hook" ] || sh "$MOCK/hook"
echo table >"$prefix/share/data/table"
echo "echo activate >>$MOCK/log; export TOOL_HOME=\$CONDA_PREFIX/share" >"$prefix/etc/conda/activate.d/tool.sh"
