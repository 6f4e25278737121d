# A hybrid that recommends from the whole catalogue, weighing accuracy, novelty, diversity and fairness to items.
# Each model proposes its best unseen items, and the hybrid ranks their union. The ratings here are generated.
params:
  users: 400
  model: [popular, item-knn, ease, content]
  generations: 30

tasks:
  - id: data
    builtin: synthesize
    with: {users: "{users}", items: 300}

  - id: preprocess
    builtin: preprocess
    inputs: {ratings: data.ratings}
    with: {normalize: min-max}

  - id: folds
    builtin: folds
    inputs: {ratings: preprocess.ratings}

  # ---- Learn on `validation`.

  - id: propose
    builtin: recommend
    inputs: {train: folds.fit, items: data.items}
    with: &proposals {model: "{model}", top_n: 30}

  - id: candidates
    builtin: candidates
    inputs: {lists: propose.lists}
    gather: [model]

  - id: score
    builtin: score
    inputs: {train: folds.fit, items: data.items, pairs: candidates.pairs}
    with: {model: "{model}"}

  - id: features
    builtin: features
    inputs: {train: folds.fit, pairs: candidates.pairs, held_out: folds.validation, scores: score.scores}
    gather: [model]

  - id: optimize
    builtin: optimize
    inputs: {table: features.table, train: folds.fit, items: data.items}
    with: {objectives: [ndcg, epc, eild, gini], algorithm: nsga3, top_n: 10, generations: "{generations}"}

  - id: decide
    builtin: decide
    inputs: {front: optimize.front}
    with: {limits: ndcg within 5%}

  # ---- Recommend with all of `train`. Without `held_out`, no test rating enters this table.

  - id: final_propose
    builtin: recommend
    inputs: {train: folds.train, items: data.items}
    with: *proposals

  - id: final_candidates
    builtin: candidates
    inputs: {lists: final_propose.lists}
    gather: [model]

  - id: final_score
    builtin: score
    inputs: {train: folds.train, items: data.items, pairs: final_candidates.pairs}
    with: {model: "{model}"}

  - id: final_features
    builtin: features
    inputs: {train: folds.train, pairs: final_candidates.pairs, scores: final_score.scores, scales: features.scales}
    gather: [model]

  - id: predict
    builtin: predict
    inputs: {table: final_features.table, solution: decide.solution}
    with: {top_n: 10}

  - id: evaluate
    builtin: evaluate
    inputs: {lists: predict.lists, train: folds.train, test: folds.test, items: data.items}
    with: {metrics: [ndcg@10, epc-recsysexp@10, eild@10, gini@10], threshold: 0.75}

  - id: plot
    builtin: visualize
    inputs: {front: optimize.front, solution: decide.solution}
