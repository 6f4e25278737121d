# A file in Xperimentor's own form: processes that write their own files, swept by recipes.
#
#   xpflow run workflow.yaml                             here; the address below is not contacted
#   xpflow run workflow.yaml --recipe quick              one recipe
#   xpflow run workflow.yaml --executor task-executor    on the Task Executor at that address
clusterEndpoint: http://localhost:5050

processes:
  - id: split
    command: mkdir -p out && seq {fold} 3 30 > out/fold-{fold}
  - id: predict
    command: head -n {top} out/fold-{fold} > out/top-{top}-fold-{fold}
    deps: [split]
  - id: evaluate
    command: awk '{ sum += $1 } END { print sum / NR }' out/top-{top}-fold-{fold} > out/mean-{top}-fold-{fold}
    deps: [predict]

recipeDefaults:
  fold: [1, 2, 3]
  top: [5]

recipes:
  - id: quick
    uses: {fold: [1]}
    pruning: [fold, top]
  - id: full                # its first fold with a top of 5 is also in `quick`, and runs once
    uses: {top: [5, 10]}
    pruning: [fold, top]
