# Your own program as the fitness of a search for two objectives: maximise a can's volume and minimise its metal.
params:
  algorithm: [nsga2, moead, spea2]

tasks:
  - id: search
    builtin: optimize
    with:
      command: awk -f can.awk
      variables: 2
      lower: [1, 2]
      upper: [5, 12]
      objectives: [volume, metal]
      minimize: metal             # the front then has minus_metal, so that more is always better
      algorithm: "{algorithm}"
      generations: 40

  - id: choose
    builtin: decide
    inputs: {front: search.front}
    with: {method: best, objective: minus_metal, limits: volume >= 330}

  - id: compare
    builtin: indicators
    inputs: {fronts: search.front}
    gather: [algorithm]

  - id: plot
    builtin: visualize
    inputs: {front: search.front, solution: choose.solution}
    gather: [algorithm]
