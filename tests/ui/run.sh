#!/usr/bin/env bash
# Runs the web UI's tests in headless Chromium, against build/ (or the program in $XPFLOW).
# usage: tests/ui/run.sh [PART_OF_A_TEST_NAME]
set -euo pipefail
cd "$(dirname "$0")/../.."

[ node_modules/playwright-core -nt package-lock.json ] || npm ci --no-audit --no-fund --silent
OMP_WAIT_POLICY=passive exec node --test ${1:+--test-name-pattern="$1"} tests/ui/*_test.js
