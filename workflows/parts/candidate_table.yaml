# Part of hybrid.yaml, which includes it for the validation split and for the test split.
# It fits the base models to `train`, merges their best items, and builds the table of features that a hybrid weighs.
params:
  train:
  held_out:     # the pairs to rank, or the users to rank for
  settings:     # of each model, from `tune`
  own_scores:
  targets:      # this and the next give the table the gains to learn from
  relevance:
  scales:       # of the validation table, so that a weight means the same in the test table
  model:
  hybrid:
  protocol:
  top_n:

tasks:
  - id: fit
    builtin: fit
    checkpoint: true
    inputs: {train: "{train}", settings: "{settings}"}

  - id: propose
    builtin: propose
    inputs: {fitted: fit.model, held_out: "{held_out}"}
    with: {protocol: "{protocol}", top_n: "{top_n}", extra: 15}

  - id: candidates
    builtin: candidates
    inputs: {lists: propose.lists}
    gather: [model]

  - id: metafeatures
    builtin: metafeatures
    inputs: {train: "{train}", pairs: candidates.pairs}
    with: {features: "{protocol.metafeatures}"}

  - id: score
    builtin: score
    inputs: {fitted: fit.model, pairs: candidates.pairs}

  - id: features
    builtin: features
    inputs:
      train: "{train}"
      pairs: candidates.pairs
      scores: score.scores
      own_scores: "{own_scores}"
      users: metafeatures.users
      items: metafeatures.items
      pair_features: metafeatures.pairs
      held_out: "{targets}"
      relevance: "{relevance}"
      scales: "{scales}"
    with: {hybrid: "{hybrid}", scaling: "{protocol.scaling}", activity: "{protocol.activity}"}
    gather: [model]
