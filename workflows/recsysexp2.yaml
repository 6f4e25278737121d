# The study of Gomes, "RecSysExp 2" (UFOP, 2024), from raw MovieLens 1M to a report: 160 searches.
#
#   xpflow run workflows/recsysexp2.yaml --set ratings=ml-1m/ratings.dat --set items=ml-1m/movies.dat
#
# hybrid.yaml is a shorter workflow of the same shape. docs/recsysexp2.md compares the results with the thesis's.
params:
  ratings: data/ml-1m/ratings.dat
  items: data/ml-1m/movies.dat
  encoding: latin1                # of `items`, if that file is not UTF-8
  fold: {range: [1, 5]}
  model: [popular, baseline, user-knn, item-knn, slope-one, bipolar-slope-one, svd, svd++, nmf, als, pure-svd,
          ease, content]

  # The thesis's Table 4.1. Its searches ran for an hour each; these have a budget, so they repeat exactly.
  hybrid: [hr, stream]
  algorithm: [nsga2, age-moea]
  crossover: [two-point, sbx]
  mutation: [polynomial, gaussian]
  population: [100, 500]
  evaluations: 10000

  # For Figure 4.3.
  rule: [compromise, weighted-sum]
  weights: [[0.5, 0.5], [0.25, 0.75], [0.75, 0.25]]

tasks:
  - id: preprocess
    builtin: preprocess
    inputs: {ratings: "{ratings}"}
    with: {normalize: min-max}

  - id: folds
    builtin: folds
    inputs: {ratings: preprocess.ratings}
    with: {k: 5, fold: "{fold}"}

  # ---- The tasks metafeatures, score and features; then the same as test_*, with models fitted to all of `train`.

  - id: validation_split
    workflow: parts/held_out_table.yaml
    prefix: ""
    with: &table {items: "{items}", encoding: "{encoding}", model: "{model}", hybrid: "{hybrid}"}
    inputs: {train: folds.fit, pairs: folds.validation, scales: ""}

  - id: test_split
    workflow: parts/held_out_table.yaml
    prefix: test_
    with: *table
    inputs: {train: folds.train, pairs: folds.test, scales: features.scales}

  # ---- The grid. As in the thesis, each search starts from random weights.

  - id: optimize
    builtin: optimize
    inputs: {table: features.table}
    with:
      algorithm: "{algorithm}"
      crossover: "{crossover}"
      mutation: "{mutation}"
      population: "{population}"
      evaluations: "{evaluations}"
      initial: random
      threshold_gain: false

  - id: decide
    builtin: decide
    inputs: {front: optimize.front}
    with: {method: compromise, weights: [0.5, 0.5]}

  - id: predict
    builtin: predict
    inputs: {table: test_features.table, solution: decide.solution}

  # The thesis's NDCG is ndcg-within-list, and its EPC is epc-recsysexp.
  - id: evaluate
    builtin: evaluate
    inputs: {lists: predict.lists, train: folds.train, test: folds.test}
    with: &measures {metrics: [ndcg@5, ndcg-within-list@5, epc-recsysexp@5], threshold: 0.75, threshold_gain: false}

  - id: ci
    builtin: ci
    inputs: {per_user: evaluate.per_user}
    gather: &grid [fold, hybrid, algorithm, crossover, mutation, population]

  # ---- The thesis's findings, as paired tests.

  - id: hybrid_tests
    builtin: compare
    inputs: {per_user: evaluate.per_user}
    with: {tests: paired-t, within: [algorithm, crossover, mutation, population]}
    gather: *grid

  - id: indicators
    builtin: indicators
    inputs: {fronts: optimize.front}
    with: {within: [fold, hybrid]}
    gather: *grid

  - id: algorithm_tests
    builtin: compare
    inputs: {per_user: indicators.indicators}
    with:
      tests: paired-t
      metrics: [hypervolume, igd_plus]
      unit: fold
      by: [hybrid, population, algorithm]
      pool: [crossover, mutation]
      within: [hybrid, population]

  # ---- Beyond the thesis: a seeded search that runs until it converges, compared with every base model.

  - id: chosen_optimize
    builtin: optimize
    inputs: {table: features.table}
    with: {patience: 20, tolerance: 1e-4, threshold_gain: false}

  - id: chosen_decide
    builtin: decide
    inputs: {front: chosen_optimize.front}

  - id: chosen_predict
    builtin: predict
    inputs: {table: test_features.table, solution: chosen_decide.solution}

  - id: chosen_evaluate
    builtin: evaluate
    inputs: {lists: chosen_predict.lists, train: folds.train, test: folds.test}
    with: *measures

  - id: model_evaluate
    builtin: evaluate
    inputs: {scores: test_score.scores, train: folds.train, test: folds.test}
    with: *measures

  - id: chosen_ci
    builtin: ci
    inputs: &contestants {per_user: chosen_evaluate.per_user, baselines: model_evaluate.per_user}
    with: {names: [hybrid, model]}
    gather: [fold, hybrid, model]

  - id: chosen_tests
    builtin: compare
    inputs: *contestants
    with: {names: [hybrid, model], baseline: source=hybrid}
    gather: [fold, hybrid, model]

  # ---- Figures and tables.

  - id: figure_4_1
    builtin: visualize
    inputs: {history: optimize.history}
    with:
      title: "Figure 4.1: hypervolume by generation, STREAM, population 100"
      where: hybrid=stream,population=100
      series: algorithm
      facet: [crossover, mutation]
    gather: *grid

  - id: figure_4_2
    builtin: visualize
    inputs: {history: optimize.history}
    with:
      title: "Figure 4.2: hypervolume by generation, HR, population 100"
      where: hybrid=hr,population=100
      series: algorithm
      facet: [crossover, mutation]
    gather: *grid

  # Six decision rules applied to one front of the grid.
  - id: choices
    builtin: decide
    inputs: {front: optimize.front}
    with: {method: "{rule}", weights: "{weights}"}
    exclude: &other_searches
      - {fold: [2, 3, 4, 5]}
      - {hybrid: stream}
      - {algorithm: nsga2}
      - {crossover: two-point}
      - {mutation: polynomial}
      - {population: 500}

  - id: figure_4_3
    builtin: visualize
    inputs: {front: optimize.front, solution: choices.solution}
    with:
      title: "Figure 4.3: the choice of each rule, for three weightings of NDCG and EPC"
      where: fold=1,hybrid=hr,algorithm=age-moea,crossover=sbx,mutation=gaussian,population=100
      facet: weights
    gather: [fold, hybrid, algorithm, crossover, mutation, population, rule, weights]

  - id: novelty_tables
    builtin: visualize
    inputs: {intervals: ci.intervals}
    with:
      <<: &by_algorithm {plot: table, series: algorithm, facet: [hybrid, population], digits: 4}
      title: "Tables 4.2-4.5: novelty"
      y: epc-recsysexp@5

  - id: accuracy_tables
    builtin: visualize
    inputs: {intervals: ci.intervals}
    with: {<<: *by_algorithm, title: "Tables 4.6-4.9: accuracy", y: [ndcg@5, ndcg-within-list@5]}

  - id: hybrid_table
    builtin: visualize
    inputs: {tests: hybrid_tests.tests}
    with: {plot: table, title: HR against STREAM, y: [epc-recsysexp@5, ndcg@5]}

  - id: algorithm_table
    builtin: visualize
    inputs: {tests: algorithm_tests.tests}
    with: {plot: table, title: NSGA-II against AGE-MOEA}

  - id: chosen_convergence
    builtin: visualize
    inputs: {history: chosen_optimize.history}
    with: {title: The seeded search, facet: hybrid, scales: free}
    gather: [fold, hybrid]

  - id: chosen_figure
    builtin: visualize
    inputs: {intervals: chosen_ci.intervals}
    with: {title: The chosen hybrids and the base models on the test folds, y: [ndcg@5, epc-recsysexp@5]}

  - id: chosen_table
    builtin: visualize
    inputs: {intervals: chosen_ci.intervals}
    with: {plot: table, title: Their means and intervals, digits: 4}

  - id: chosen_test_table
    builtin: visualize
    inputs: {tests: chosen_tests.tests}
    with: {plot: table, title: Each chosen hybrid against each base model, y: [ndcg@5, epc-recsysexp@5]}

  - id: report
    builtin: report
    inputs:
      sections:
        - chosen_figure.section
        - chosen_table.section
        - chosen_convergence.section
        - figure_4_1.section
        - figure_4_2.section
        - figure_4_3.section
        - novelty_tables.section
        - accuracy_tables.section
        - hybrid_table.section
        - algorithm_table.section
        - chosen_test_table.section
    with:
      title: RecSysExp 2, reproduced
      description: >-
        Hybrid recommenders whose weights are searched for accuracy (NDCG) and novelty (EPC). Weights are learned
        on validation ratings and measured on five test folds, where each user's held-out items are ranked.
