#!/usr/bin/env bash
# Runs the scenario tests of the scheduler and the executors in build-threads/, and fails on any race report,
# also one from a worker whose standard error no test reads.
set -euo pipefail
cd "$(dirname "$0")/../.."

reports=$(mktemp -d)
trap 'rm -rf "$reports"' EXIT
chmod 777 "$reports"
pattern='integration/(engine/(scheduling|cache_policy|side_outputs)|executors/|remote/(files|failures))'
status=0
# GLib's slice allocator would pass memory between threads without ThreadSanitizer seeing it.
G_SLICE=always-malloc XPFLOW_LARGE_GRAPH=3 TSAN_OPTIONS="log_path=$reports/race exitcode=0 atexit_sleep_ms=0" \
    ctest --test-dir build-threads --output-on-failure --parallel "$(nproc)" -R "${1:-$pattern}" || status=$?
if grep -qrs 'WARNING: ThreadSanitizer' "$reports"; then
    cat "$reports"/*
    status=1
fi
exit "$status"
