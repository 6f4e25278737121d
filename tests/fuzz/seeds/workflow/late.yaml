params:
  d: [a, b]
  shard: {from: split.t}
  model: [{name: tree, depth: {each: [2, 4]}}, {name: linear}]
tasks:
  - {id: split, command: "echo {d} > {out.t}", outputs: {t: t.txt}}
  - {id: fit, command: "echo {shard.x} {model} > {out.o}", outputs: {o: o.txt}}
  - {id: all, gather: [d, model.depth], allow_missing: true, inputs: {x: fit.o}, command: "cat {in.x.missing}"}
