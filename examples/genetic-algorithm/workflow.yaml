# A genetic algorithm packs a knapsack. Which population size and mutation rate do best for a fixed budget?
params:
  population: [20, 80, 320]
  mutation_rate: [0.003, 0.01, 0.03, 0.1, 0.3]
  seed: {range: [1, 3]}

tasks:
  # The command is given a whole generation, one solution per line. Editing the script reruns the searches.
  - id: evolve
    builtin: evolve
    with:
      command: awk -f knapsack.awk
      variables: 60
      population: "{population}"
      mutation_rate: "{mutation_rate}"
      evaluations: 3200
      seed: "{seed}"

  - id: plot_sweep
    builtin: visualize
    inputs: {data: evolve.best}
    with: {plot: line, x: mutation_rate, y: fitness, series: population, pool: seed, log: x}
    gather: [population, mutation_rate, seed]

  - id: plot_progress
    builtin: visualize
    inputs: {data: evolve.history}
    with: {plot: line, x: evaluations, y: best, series: mutation_rate, facet: population, pool: seed, band: none}
    gather: [population, mutation_rate, seed]
