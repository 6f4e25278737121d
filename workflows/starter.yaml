# A first workflow: estimate pi from random points, for two sample sizes and three seeds.
#
#   xpflow run workflow.yaml        runs it; the results are in results/workflow/
#   xpflow status workflow.yaml     after a change, reports what would run and why
#
# Try adding a size, or --set seed=1,2,3,4: only the new combinations and the summary run.
params:
  points: [1000, 100000]
  seed: {range: [1, 3]}

tasks:
  # One instance for each combination of the params that the task mentions. Any program will do.
  - id: estimate
    command: >
      awk -v n={points} -v seed={seed}
      'BEGIN { srand(seed); for (i = 0; i < n; i++) hits += rand()^2 + rand()^2 < 1; print 4 * hits / n }'
      > {out.pi}
    outputs: {pi: pi.txt}

  # gather joins the instances again. The index is a CSV of their params and paths.
  - id: summary
    command: >
      awk -F, 'NR == 1 { print "points,seed,pi"; next } { getline pi < $3; print $1 "," $2 "," pi }'
      {in.estimates.index} > {out.table}
    inputs: {estimates: estimate.pi}
    outputs: {table: table.csv}
    gather: [points, seed]
