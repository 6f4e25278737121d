params:
  data: [a, b]
  hp:
    search:
      space: {rate: "1e-5..1e-1:log", depth: "2..10", loss: "hinge|logistic", units: [8, 16]}
      minimize: [fit.metrics:loss]
      maximize: fit.metrics:accuracy
      per: [data]
      halving: {epochs: [1, 3, 9]}
      trials: 20
      parallel: 4
      sampler: nsga2
  grid: {search: {space: ["x=0..1,y=a|b"], minimize: "other.m:v", sampler: grid, steps: 3, seed: 2}}
  winner: {best: hp}
tasks:
  - {id: fit, checkpoint: true, command: "fit {hp.rate} {hp.epochs} {data} {out.metrics}", outputs: {metrics: m.json}}
  - {id: other, command: "other {grid.x} {winner.depth} {out.m}", inputs: {t: hp.trials}, outputs: {m: m.json}}
