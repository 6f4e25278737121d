#!/bin/sh
# Stands in for apptainer and podman. It adds its arguments to $MOCK/log, and runs the supervisor on the host.
set -eu
case $1 in
pull) echo 1234 && exit ;;
tag) exit ;;
esac
echo "$*" >>"$MOCK/log"
while [ "$1" != /.xpflow-guest ]; do
    case $1 in *,destination=/.xpflow-guest) supervisor=${1#*source=} ;; esac
    shift
done
shift
exec env -i PATH=/usr/bin:/bin FROM_IMAGE=yes "${supervisor%,*}" "$@"
