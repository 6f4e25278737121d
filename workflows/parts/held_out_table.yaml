# Part of recsysexp2.yaml, which includes it for the validation split and for the test split.
# It builds the table of the held-out pairs: 13 scores (HR), and 46 meta-features beside them (STREAM).
params:
  train:
  pairs:
  scales:       # of the validation table, so that a weight means the same in the test table
  items:
  encoding:
  model:
  hybrid:

tasks:
  - id: metafeatures
    builtin: metafeatures
    inputs: &split {train: "{train}", pairs: "{pairs}", items: "{items}"}
    with:
      encoding: "{encoding}"
      features: [ratings, Entropy, CountSize, Cosine, Dice, Jaccard, Mean_Cosine_Abv, Mean_Cosine_Blw, SD_Cosine_Blw]

  - id: score
    builtin: score
    inputs: *split
    with: {model: "{model}", encoding: "{encoding}"}

  - id: features
    builtin: features
    inputs:
      train: "{train}"
      pairs: "{pairs}"
      scores: score.scores
      users: metafeatures.users
      items: metafeatures.items
      pair_features: metafeatures.pairs
      scales: "{scales}"
    with: {hybrid: "{hybrid}"}
    gather: [model]
    publish: false
