description: A sweep whose module `settings` is not declared, and which only `train` imports.
environment: {conda: environment.yml}
params: {seed: [1, 2]}
tasks:
  - id: prepare
    command: python prepare.py {out.rows}
    outputs: {rows: rows.json}
    publish: false
  - id: train
    command: python train.py {in.rows} {seed} {out.model} {out.metrics}
    inputs: {rows: prepare.rows}
    outputs: {model: model.pt, metrics: metrics.json}
