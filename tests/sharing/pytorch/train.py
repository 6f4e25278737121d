import json
import os
import sys

import torch

import settings

rows_path, seed, model_path, metrics_path = sys.argv[1:]
torch.manual_seed(int(seed))
with open(rows_path) as rows:
    features, targets = torch.tensor(json.load(rows)).split(1, dim=1)
model = torch.nn.Linear(1, 1)
os.makedirs("logs", exist_ok=True)
with open(f"logs/{seed}.txt", "w") as log:
    for _ in range(settings.STEP_COUNT):
        model.zero_grad()
        loss = torch.nn.functional.mse_loss(model(features), targets)
        loss.backward()
        for parameter in model.parameters():
            parameter.data -= 0.1 * parameter.grad
        print(loss.item(), file=log)
torch.save(model.state_dict(), model_path)
with open(metrics_path, "w") as metrics:
    json.dump({"loss": loss.item(), "steps": settings.STEP_COUNT}, metrics)
