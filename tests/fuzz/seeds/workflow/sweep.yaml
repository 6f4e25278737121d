#k=1,2\,3 model=a train/k=1 --recipe=small
params:
  k: [1, 2]
  rate: {range: [0, 1, 0.5]}
  model: [{name: a, l2: 5}, {name: b, label: other}]
exclude:
  - {model: b, k: [2]}
recipes:
  - {id: small, uses: {rate: [0]}, pruning: [k]}
  - id: whole
env: {MODE: "fast {k}"}
tasks:
  - id: train
    command: train {model.name} "{rate}" '{k}' {k:raw} > {out.model}
    outputs: {model: model.bin, logs: logs/}
    cpus: "{k}"
    memory: 1.5G
    timeout: 1h30m
  - id: join
    command: cat {in.all} {in.all.index} > {out.table}
    inputs: {all: train.model}
    outputs: {table: table.csv}
    gather: [rate, model]
  - {id: last, command: echo, deps: [join], cache: false, secrets: [KEY], retries: 2}
