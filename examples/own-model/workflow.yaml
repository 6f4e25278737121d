# A Python model, category_taste.py, scored, hybridised and evaluated like the built-in ones.
# In this directory:
#
#   xpflow run workflow.yaml
#
# The errors are in results/workflow/measure-*/. Edit the script and run again: the built-in models stay cached.
params:
  model: [item-knn, svd]

tasks:
  - id: data
    builtin: synthesize
    with: {users: 300, items: 200}

  - id: split
    builtin: folds
    inputs: {ratings: data.ratings}

  # Every model learns from `fit`, and scores the validation and the test pairs in one task.
  - id: held-out
    command: awk 'NR == 1 || FNR > 1' {in.validation} {in.test} | cut -d, -f1,2 > {out.pairs}
    inputs: {validation: split.validation, test: split.test}
    outputs: {pairs: pairs.csv}

  - id: own
    command: python3 category_taste.py {in.train} {in.items} {in.pairs} {out.scores}
    inputs: {train: split.fit, items: data.items, pairs: held-out.pairs}
    outputs: {scores: scores.csv}

  - id: builtin
    builtin: score
    inputs: {train: split.fit, pairs: held-out.pairs}
    with: {model: "{model}"}

  # The hybrid learns its weights on the validation pairs, and applies them to the test pairs.
  - id: learn
    builtin: features
    inputs: {train: split.fit, pairs: split.validation, scores: [own.scores, builtin.scores]}
    gather: [model]

  - id: apply
    builtin: features
    inputs: {train: split.fit, pairs: split.test, scores: [own.scores, builtin.scores], scales: learn.scales}
    gather: [model]

  - id: hybrid
    builtin: ridge
    inputs: {table: learn.table, apply: apply.table, scales: learn.scales}

  - id: measure-own
    builtin: evaluate
    inputs: {scores: own.scores, test: split.test}

  - id: measure-builtin
    builtin: evaluate
    inputs: {scores: builtin.scores, test: split.test}

  - id: measure-hybrid
    builtin: evaluate
    inputs: {scores: hybrid.scores, test: split.test}
