# Amalthaea's evolving agents against simpler filters, on simulated readers whose interest changes midway.
#
#   xpflow run amalthaea.yaml --set corpus=DIR        DIR has a subdirectory of documents for each topic
#
# Try --set examples=0 for a cold start, or --set noise=0.2 for noisy feedback. See docs/filtering.md.
params:
  corpus: corpus
  filter: [ecosystem, no-evolution, rocchio, fixed, random]
  seed: {range: [1, 10]}
  rounds: 30 # the interest changes after half of them
  size: 10
  examples: 3
  noise: 0

tasks:
  - id: simulate
    builtin: simulate-readers
    inputs: {corpus: "{corpus}"}
    with:
      method: "{filter}"
      seed: "{seed}"
      rounds: "{rounds}"
      size: "{size}"
      examples: "{examples}"
      noise: "{noise}"

  # The seed is the independent unit: each value is the mean over that seed's readers.
  - id: by_round
    builtin: ci
    inputs: {per_user: simulate.per_round}
    with: {by: round, unit: seed, pool: seed, higher: precision}
    gather: [filter, seed]

  - id: intervals
    builtin: ci
    inputs: {per_user: simulate.per_user}
    with: {unit: seed, pool: seed, higher: [precision, before_change, after_change]}
    gather: [filter, seed]

  - id: tests
    builtin: compare
    inputs: {per_user: simulate.per_user}
    with: {baseline: ecosystem, unit: seed, pool: seed, higher: [precision, before_change, after_change]}
    gather: [filter, seed]

  - id: learning
    builtin: visualize
    inputs: {data: simulate.per_round}
    with:
      plot: line
      x: round
      y: precision
      pool: seed
      width: 150
      height: 65
      band: interval
      title: Precision before and after a change of interest
    gather: [filter, seed]

  - id: summary
    builtin: visualize
    inputs: {intervals: intervals.intervals}

  - id: differences
    builtin: visualize
    inputs: {tests: tests.tests}

  - id: report
    builtin: report
    inputs: {sections: learning.section, sections2: summary.section, sections3: differences.section}
    with: {title: Amalthaea on simulated readers}
