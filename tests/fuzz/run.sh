#!/usr/bin/env bash
# Runs the fuzzers of build-fuzz/, one after another. Each one's corpus, log and crashing inputs
# stay in build-fuzz/fuzz/NAME/. The log ends with the functions that were and were not reached.
# usage: tests/fuzz/run.sh SECONDS [NAME...]
set -euo pipefail
cd "$(dirname "$0")/../.."

seconds=$1
shift
[ $# -gt 0 ] || for source in tests/fuzz/*_fuzz.c; do set -- "$@" "$(basename "$source" _fuzz.c)"; done

for name; do
    work=build-fuzz/fuzz/$name
    seeds=("tests/fuzz/seeds/$name")
    mkdir -p "$work/corpus"
    case $name in
    workflow) seeds+=(workflows examples) ;;
    ratings | table)
        for seed in "${seeds[0]}"/*; do
            gzip -n <"$seed" >"$work/corpus/${seed##*/}.gz"
            iconv -f latin1 -t utf-16 "$seed" >"$work/corpus/${seed##*/}.utf-16"
        done
        ;;
    esac
    if ! G_SLICE=always-malloc G_DEBUG=fatal-criticals OMP_NUM_THREADS=1 "build-fuzz/tests/${name}_fuzz" \
        -max_total_time="$seconds" -max_len=4096 -timeout=30 -dict="tests/fuzz/seeds/$name.dict" \
        -artifact_prefix="$work/" -print_coverage=1 -close_fd_mask=1 "$work/corpus" "${seeds[@]}" 2>"$work/log"; then
        grep -Ev '^(#[0-9]|(UN)?COVERED_|  UNCOVERED_)' "$work/log" | tail -n 60
        exit 1
    fi
    echo "$name: $(grep '^Done ' "$work/log"), $(grep -c '^COVERED_FUNC' "$work/log") functions reached"
done
