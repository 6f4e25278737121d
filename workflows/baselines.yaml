# Classic top-10 baselines on any ratings file. The table is results/baselines/table/table.csv.
#
#   xpflow run workflows/baselines.yaml --set ratings=ml-1m/ratings.dat
#
# With --set test=FILE and the MovieLens 1M split of Anelli et al. (2022), this is the protocol of Shehzad and
# Jannach (2023). docs/models.md has the published figures.
params:
  ratings: data/ml-1m/ratings.dat
  test: ""          # a given test file; without one, a random fifth of the ratings
  encoding: utf-8   # of those two files, such as windows-1252
  threshold: auto   # lower ratings are dropped from both files; auto is 4 of 5 stars, and keeps counts and pairs
  core: 10          # users and items with fewer ratings are dropped
  # For MovieLens 1M. EASE's penalty is the published one. The other settings were chosen by `tune` on
  # split.fit and split.validation.
  model:
    - {name: popular}
    - {name: ease, l2: 696.7858293223413}
    - {name: slim, l2: 300}
    - {name: rp3beta, alpha: 0.875331, beta: 0.698957, neighbours: 250}
    - {name: user-knn, similarity: pearson, neighbours: 100}
    - {name: implicit-als, factors: 32, l2: 30}
    - {name: item-knn, similarity: cosine, neighbours: 200}

tasks:
  - id: liked
    builtin: preprocess
    inputs: {ratings: "{ratings}", test: "{test}"}
    with: {threshold: "{threshold}", relevant_only: true, binarize: true, core: "{core}", encoding: "{encoding}"}

  # Training is every row that is not in the test split.
  - id: split
    builtin: folds
    inputs: {ratings: liked.ratings, test: liked.test}
    with: {cold: drop}

  # A setting that a model's entry lacks keeps its default.
  - id: fit
    builtin: fit
    inputs: {train: split.train}
    with:
      model: "{model.name}"
      l2: "{model.l2}"
      alpha: "{model.alpha}"
      beta: "{model.beta}"
      neighbours: "{model.neighbours}"
      similarity: "{model.similarity}"
      factors: "{model.factors}"

  - id: lists
    builtin: recommend
    inputs: {fitted: fit.model}

  - id: measure
    builtin: evaluate
    inputs: {lists: lists.lists, train: split.train, test: split.test}
    with: {metrics: [ndcg@10, precision@10, recall@10], gain: binary}

  - id: table
    command: >
      awk -F, 'NR == 1 { print "model,ndcg@10,precision@10,recall@10"; next }
      { path = $NF; row = $1; getline < path; while ((getline < path) > 0) row = row sprintf(",%.8f", $2); print row }'
      {in.summaries.index} > {out.table}
    inputs: {summaries: measure.summary}
    outputs: {table: table.csv}
    gather: [model]
