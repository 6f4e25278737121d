#!/usr/bin/env bash
# Uses the xpflow on PATH as a new user would: each shipped workflow, from an empty directory, on generated data.
# With --self-contained, only hybrid.yaml, a PDF and a worker, and nothing that needs a package of the system.
set -Eeuo pipefail
prefix=$(dirname "$(dirname "$(realpath "$(command -v xpflow)")")")
top=$(mktemp -d)
trap 'rm -rf "$top"' EXIT
trap 'echo "Failed on line $LINENO: $BASH_COMMAND" >&2' ERR

xpflow task synthesize users=120 items=120 ratings=7000 -o "$top/data"
ratings=$top/data/ratings.csv
awk -F, 'NR == 1 || NR % 5 == 0 { print $1 "," $2 }' "$ratings" >"$top/data/test.csv"
for topic in river engine garden; do
    mkdir -p "$top/corpus/$topic"
    for n in $(seq 40); do echo "$topic ${topic}side news item$n" >"$top/corpus/$topic/$n.txt"; done
done

starter() {
    xpflow init
    xpflow run -q workflow.yaml
    xpflow graph workflow.yaml --format svg | grep '<svg' >/dev/null
    xpflow reproduce -q last | grep 'is reproduced'
}

hybrid() {
    xpflow run -q hybrid --set ratings="$ratings" --set fold=1,2
    grep -q '<svg' results/hybrid/report/report.html
}

baselines() {
    xpflow run -q baselines --set ratings="$ratings" --set test="$top/data/test.csv"
    grep -q '^ease,0\.[0-9]*[1-9]' results/baselines/table/table.csv
}

recsysexp2() {
    xpflow run -q recsysexp2 --set ratings="$ratings" --set items="$top/data/items.csv" --set fold=1,2 \
        --set crossover=sbx --set mutation=gaussian --set population=100 --set evaluations=200
    grep -q 'Figure 4.3' results/recsysexp2/report/report.html
}

amalthaea() {
    xpflow run -q amalthaea --set corpus="$top/corpus" --set seed=1,2,3 --set rounds=4 --set size=3
    grep -q rocchio results/amalthaea/learning/figure.svg
}

digest() {
    mkdir -p readers/me
    echo "$top/corpus/river" >readers/me/sources.txt
    xpflow run -q digest
    grep -q riverside results/digest/digest/digest.html
}

if [ "${1:-}" = --self-contained ]; then
    mkdir "$top/hybrid"
    cd "$top/hybrid"
    hybrid
    xpflow task visualize intervals=results/hybrid/ci/intervals.csv format=pdf -o plot 2>errors
    if grep . errors; then exit 1; fi
    grep -aq DejaVuSans plot/figure.pdf
    xpflow worker --listen 127.0.0.1:0 --dir worker --tls --lease 1s --json 2>/dev/null | grep https: >/dev/null
    echo "The installation in $prefix works."
    exit
fi

# A workflow that has no function above fails here.
for file in "$prefix"/share/xpflow/workflows/*.yaml; do
    name=$(basename "$file" .yaml)
    echo "== $name"
    mkdir "$top/$name"
    cd "$top/$name"
    "$name"
done

echo "== The rest"
# The network module is loaded only on demand, and another build of OpenBLAS would start threads in every task.
ldd "$prefix/lib/xpflow/xpflow-network.so" "$prefix/bin/xpflow-task" >"$top/libraries"
if grep 'not found' "$top/libraries"; then exit 1; fi
grep -q openblas-openmp "$top/libraries"
xpflow manual man | cmp - <(zcat "$prefix/share/man/man1/xpflow.1.gz")
xpflow manual schema | cmp - "$prefix/share/xpflow/workflow.schema.json"
xpflow manual bash | cmp - "$prefix/share/bash-completion/completions/xpflow"
echo "The installation in $prefix works."
