description: Logs to executed
params: {seed: [1, 2]}
env: {MLFLOW_DISABLE_TELEMETRY: "true", DO_NOT_TRACK: "1"}
tasks:
  - id: train
    command: SEED={seed} RESULT={out.result} jupyter nbconvert --to notebook --execute train.ipynb --output-dir executed --output seed-{seed}
    outputs: {result: result.txt}
