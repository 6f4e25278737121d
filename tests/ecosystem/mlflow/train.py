import sys
from pathlib import Path

import mlflow

import settings

seed = int(sys.argv[1])
with mlflow.start_run():
    mlflow.log_param("seed", seed)
    mlflow.log_metric("score", seed * settings.SCALE)
    mlflow.log_text("finished", "status.txt")
Path(sys.argv[2]).write_text(f"{seed * settings.SCALE}\n")
