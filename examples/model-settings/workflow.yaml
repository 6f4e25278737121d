# Settings that vary together. Each value of `model` is a map; a setting that a map lacks keeps its default.
# `--set model=ease` runs only the two that have that name.
params:
  model:
    - {name: popular}
    - {name: ease, l2: 20}
    - {name: ease, l2: 200}

tasks:
  - id: data
    builtin: synthesize
    with: {users: 200, items: 100}

  - id: split
    builtin: folds
    inputs: {ratings: data.ratings}

  - id: lists
    builtin: recommend
    inputs: {train: split.train}
    with: {model: "{model.name}", l2: "{model.l2}"}

  - id: measure
    builtin: evaluate
    inputs: {lists: lists.lists, train: split.train, test: split.test}
    with: {metrics: [ndcg@10]}

  - id: intervals
    builtin: ci
    inputs: {per_user: measure.per_user}
    gather: model
