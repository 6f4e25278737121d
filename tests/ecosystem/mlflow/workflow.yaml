description: Logs to mlflow.db mlruns
params: {seed: [1, 2]}
env: {MLFLOW_DISABLE_TELEMETRY: "true", DO_NOT_TRACK: "1"}
tasks:
  - id: train
    command: python train.py {seed} {out.result}
    outputs: {result: result.txt}
