# A hybrid recommender that trades accuracy against novelty, from raw ratings to a report.
#
#   xpflow run workflows/hybrid.yaml --set ratings=ml-100k/u.data
#
# Then try --set ndcg_weight=1: only `decide` and its dependants run again. docs/hybrid.md has the method.
params:
  ratings: data/ratings.csv       # star ratings, play counts or bare (user, item) pairs
  test: ""                        # a given test file, in place of the folds
  encoding: utf-8                 # of those two files, such as windows-1252
  fold: {range: [1, 5]}
  threshold: auto                 # the minimum relevant rating, on the scale of `ratings`
  top_n: 5
  model: [popular, user-knn, timeline, implicit-als, bpr, ease, edlae, masked-ae]
  hybrid: [hr, stream]            # weigh the models' scores alone, or with meta-features beside them
  algorithm: [nsga2, age-moea]
  ndcg_weight: 0.5                # how much accuracy counts when one solution is chosen,
  epc_weight: auto                # and how much novelty; auto is 1 - ndcg_weight
  ease_gram: smaller              # the matrix that EASE inverts: smaller, items or users
  own_scores: ""                  # your own models' scores of candidates.pairs and of test_candidates.pairs;
  own_test_scores: ""             # examples/include-hybrid shows how
  protocol:
    - name: full
      description: >-
        Full ranking. Each base model ranks every item that the user has not rated in training, and the hybrid
        reorders the union of their top items. Model settings and hybrid weights are chosen on a validation split
        of the training ratings. Test ratings of users and items that training lacks are dropped.
      normalize: auto
      cold: drop
      threshold_gain: true
      trials: 6
      warm_up: 6                  # so that the few trials cover the whole space
      factors: 32
      form: implicit
      decay: true
      blocks: true
      logarithmic: true
      metafeatures: [Mean, SD, LogOfAmountRatings, PR]
      scaling: user
      activity: true
      weights: regression
      generations: 20
    - name: test-items            # the protocol of the RecSysExp 2 thesis; --set protocol=test-items
      default: false
      description: >-
        Only each user's held-out items are ranked, so the figures are far above those of a full ranking and cannot
        be compared with them. Base models are not tuned, and hybrid weights are chosen on a validation split of
        the training ratings. Ratings are scaled to [0, 1], and in NDCG those below the threshold keep their gain.
      normalize: min-max
      cold: keep
      threshold_gain: false
      trials: 0

tasks:
  # Its output `relevance` says which ratings count as relevant, for the kind of feedback that it finds.
  - id: preprocess
    builtin: preprocess
    inputs: {ratings: "{ratings}", test: "{test}"}
    with: {normalize: "{protocol.normalize}", threshold: "{threshold}", encoding: "{encoding}"}

  # Each fold has `train` and `test`; `train` is divided again into `fit` and `validation`.
  - id: folds
    builtin: folds
    inputs: {ratings: preprocess.ratings, test: preprocess.test}
    with: {k: 5, fold: "{fold}", cold: "{protocol.cold}"}

  # ---- Learn settings and weights without `test`: models fitted to `fit` are measured on `validation`.

  - id: tune
    builtin: tune
    checkpoint: true              # for the neural models
    inputs: {fit: folds.fit, validation: folds.validation, relevance: preprocess.relevance}
    with:
      model: "{model}"
      gram: "{ease_gram}"
      metric: "ndcg@{top_n}"
      trials: "{protocol.trials}"
      warm_up: "{protocol.warm_up}"
      factors: "{protocol.factors}"
      form: "{protocol.form}"
      decay: "{protocol.decay}"
      blocks: "{protocol.blocks}"
      logarithmic: "{protocol.logarithmic}"

  # The tasks fit, propose, candidates, metafeatures, score and features.
  - id: validation_split
    workflow: parts/candidate_table.yaml
    prefix: ""
    with: &table {model: "{model}", hybrid: "{hybrid}", protocol: "{protocol}", top_n: "{top_n}"}
    inputs: {train: folds.fit, held_out: folds.validation, settings: tune.settings, own_scores: "{own_scores}",
             targets: folds.validation, relevance: preprocess.relevance, scales: ""}

  # The result is a Pareto front: the weightings that no other dominates.
  - id: optimize
    builtin: optimize
    inputs: {table: features.table, relevance: preprocess.relevance}
    with:
      algorithm: "{algorithm}"
      objectives: [ndcg, epc]
      top_n: "{top_n}"
      threshold_gain: "{protocol.threshold_gain}"
      weights: "{protocol.weights}"
      generations: "{protocol.generations}"

  - id: decide
    builtin: decide
    inputs: {front: optimize.front}
    with: {method: compromise, weights: ["{ndcg_weight}", "{epc_weight}"]}

  # ---- Test them: the same models, fitted to all of `train`, are measured on `test`.

  - id: test_split
    workflow: parts/candidate_table.yaml
    prefix: test_
    with: *table
    inputs: {train: folds.train, held_out: folds.test, settings: tune.settings, own_scores: "{own_test_scores}",
             targets: "", relevance: "", scales: features.scales}

  - id: predict
    builtin: predict
    inputs: {table: test_features.table, solution: decide.solution}
    with: {top_n: "{top_n}"}

  # epc-recsysexp is the EPC that the search maximised: novelty that counts only in relevant items.
  - id: evaluate
    builtin: evaluate
    inputs:
      <<: &test_split {train: folds.train, test: folds.test, relevance: preprocess.relevance}
      lists: predict.lists
    with: &metrics
      metrics: ["ndcg@{top_n}", "epc-recsysexp@{top_n}", "precision@{top_n}", "recall@{top_n}"]
      threshold_gain: "{protocol.threshold_gain}"

  # Each model alone, and a random order, under the same protocol.
  - id: evaluate_models
    builtin: evaluate
    inputs: {<<: *test_split, lists: test_propose.lists}
    with: *metrics

  - id: propose_random
    builtin: propose
    inputs: {train: folds.train, held_out: folds.test}
    with: {model: random, protocol: "{protocol}", top_n: "{top_n}"}

  - id: evaluate_random
    builtin: evaluate
    inputs: {<<: *test_split, lists: propose_random.lists}
    with: *metrics

  # ---- Summarise: 95% intervals and paired tests over users, with the folds pooled.

  - id: ci
    builtin: ci
    inputs: {per_user: evaluate.per_user, baselines: evaluate_models.per_user, others: evaluate_random.per_user}
    with: {names: [hybrid, model, random]}
    gather: &groups [fold, hybrid, algorithm, model, ndcg_weight, epc_weight]

  - id: compare
    builtin: compare
    inputs: {per_user: evaluate.per_user, baselines: evaluate_models.per_user}
    with: {names: [hybrid, model], baseline: source=model, tests: paired-t}
    gather: *groups

  - id: results_table
    builtin: visualize
    inputs: {intervals: ci.intervals}
    with: {plot: table, digits: 4, caption: &test_caption "Test split, pooled over the folds of the run."}

  - id: plot_intervals
    builtin: visualize
    inputs: {intervals: ci.intervals}
    with: {y: &objectives ["ndcg@{top_n}", "epc-recsysexp@{top_n}"], caption: *test_caption}

  - id: tests_table
    builtin: visualize
    inputs: {tests: compare.tests}
    with: {plot: table, title: Hybrids against the best base model, against: best, y: *objectives,
           caption: *test_caption}

  - id: plot_fronts
    builtin: visualize
    inputs: {front: optimize.front, solution: decide.solution}
    with: {first: fold, facet: hybrid, series: algorithm, scales: free, caption: Validation split.}
    gather: [fold, hybrid, algorithm, ndcg_weight, epc_weight]

  - id: plot_hypervolume
    builtin: visualize
    inputs: {history: optimize.history}
    with: {plot: convergence, facet: hybrid, series: algorithm, scales: free, band: none, caption: Validation split.}
    gather: [fold, hybrid, algorithm]

  - id: report
    builtin: report
    inputs:
      sections:
        - results_table.section
        - plot_intervals.section
        - tests_table.section
        - plot_fronts.section
        - plot_hypervolume.section
      dataset: "{ratings}"
      test: "{test}"
      dataset_summary: preprocess.summary
      relevance: preprocess.relevance
      folds: evaluate_random.summary
    with:
      title: A hybrid for accuracy and novelty
      description: >-
        Each hybrid is a weighted sum of base models' scores (hr), or of scores and meta-features (stream). Its
        weights come from a Pareto front of NDCG and of EPC, the novelty of the relevant items in a list.
      split: The ratings are divided at random into 5 folds. A fold is the test split, and the rest is training.
      protocol: "{protocol.description} (protocol={protocol})"
      statistics: >-
        Over users: each user's values are first averaged over the folds. The 95% intervals are Student's t, and do
        not cover the variation between seeds. Paired t-tests have Holm's correction over all pairs of a hybrid and
        a base model.
      workflow: "{workflow.name}, SHA-256 {workflow.digest}"
      commit: "{workflow.commit}"
    gather: [fold]
