# The shipped hybrid experiment on generated ratings, with one more model: item_mean.awk. In this directory:
#
#   xpflow run workflow.yaml
#
# The report is results/workflow/study:report/report.html. The model's weight is `w_own` in the solutions.
tasks:
  - {id: data, builtin: synthesize, with: {users: 150, items: 120}}

  - id: study
    workflow: hybrid
    with: {fold: [1, 2], model: [popular, ease], hybrid: hr, algorithm: nsga2}
    inputs: {ratings: data.ratings, own_scores: own.scores, own_test_scores: test_own.scores}

  # The model scores the hybrid's candidates: for learning the weights, and then for the test.
  - &own
    id: own
    command: awk -F, -f item_mean.awk {in.train} {in.pairs} > {out.scores}
    inputs: {train: "study:folds.fit", pairs: "study:candidates.pairs"}
    outputs: {scores: scores.csv}
  - <<: *own
    id: test_own
    inputs: {train: "study:folds.train", pairs: "study:test_candidates.pairs"}
