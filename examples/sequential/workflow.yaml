# A small sequential recommender in PyTorch, trained with checkpoints and evaluated like a built-in model.
# In this directory, with a python3 that has torch:
#
#   xpflow run workflow.yaml
#
# Interrupt or kill it and run it again: training resumes, and gives the same bytes. Edit train.py first, and it
# starts over. The metrics are in results/workflow/evaluate-*/. For MovieLens 100K, give `split` the path of u.data.
params:
  steps: 600

tasks:
  - id: data
    builtin: synthesize
    with: {users: 500, items: 300, ratings: 15000}

  - id: split
    builtin: folds
    inputs: {ratings: data.ratings}
    with: {strategy: last-n}

  - id: train
    command: python3 train.py {in.train} {out.model} {out.lists} --steps {steps}
    inputs: {train: split.train}
    outputs: {model: model.pt, lists: lists.csv}
    checkpoint: true

  - id: popular
    builtin: recommend
    inputs: {train: split.train}
    with: {model: popular, top_n: 10}

  - id: evaluate-gru
    builtin: evaluate
    inputs: {lists: train.lists, train: split.train, test: split.test}
    with: &metrics {metrics: [ndcg@10, hit-rate@10, coverage@10]}

  - id: evaluate-popular
    builtin: evaluate
    inputs: {lists: popular.lists, train: split.train, test: split.test}
    with: *metrics
