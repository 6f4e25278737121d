description: Logs to Rplots.pdf
params: {seed: [1, 2]}
env: {MLFLOW_DISABLE_TELEMETRY: "true", DO_NOT_TRACK: "1"}
tasks:
  - id: train
    command: Rscript train.R {seed} {out.result}
    outputs: {result: result.txt}
