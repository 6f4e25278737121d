"""Trains a GRU to predict a user's next item, and writes each user's ten best unseen items.

The checkpoint has everything that the next step depends on: the weights, the optimizer, the random generator and
the step. A resumed run therefore gives the same bytes as an uninterrupted one.
"""
# mypy: allow-subclassing-any, disable-error-code="import"
import argparse
import csv
import os
import signal
import sys
import threading
from collections import defaultdict
from pathlib import Path

import torch

CHECKPOINT_INTERVAL = 25
BATCH_SIZE, SEQUENCE_LENGTH, HIDDEN_SIZE, LIST_LENGTH = 32, 20, 32, 10
LEARNING_RATE = 0.003
PADDING = 0


class NextItemModel(torch.nn.Module):
    def __init__(self, item_count: int) -> None:
        super().__init__()
        self.embedding = torch.nn.Embedding(item_count + 1, HIDDEN_SIZE, padding_idx=PADDING)
        self.dropout = torch.nn.Dropout(0.3)
        self.gru = torch.nn.GRU(HIDDEN_SIZE, HIDDEN_SIZE, batch_first=True)
        self.output = torch.nn.Linear(HIDDEN_SIZE, item_count + 1)

    def forward(self, sequences: torch.Tensor) -> torch.Tensor:
        states, _ = self.gru(self.dropout(self.embedding(sequences)))
        return self.output(self.dropout(states))


def read_histories(path: str) -> tuple[list[str], dict[str, list[int]]]:
    """Returns the item ids, and each user's items in time order as 1-based indexes into those ids."""
    with open(path, newline="", encoding="utf-8") as file:
        rows = sorted(csv.DictReader(file), key=lambda row: (float(row["timestamp"]), row["item"]))
    items = sorted({row["item"] for row in rows})
    item_indexes = {item: index for index, item in enumerate(items, 1)}
    histories = defaultdict(list)
    for row in rows:
        histories[row["user"]].append(item_indexes[row["item"]])
    return items, dict(sorted(histories.items()))


def pad_sequence(sequence: list[int], length: int) -> list[int]:
    return ([PADDING] * length + sequence)[-length:]


def sample_batch(histories: list[list[int]]) -> torch.Tensor:
    sequences = []
    for user in torch.randint(len(histories), (BATCH_SIZE,)).tolist():
        end = int(torch.randint(2, len(histories[user]) + 1, ()))
        sequences.append(pad_sequence(histories[user][:end], SEQUENCE_LENGTH + 1))
    return torch.tensor(sequences)


def save_checkpoint(path: Path, model: NextItemModel, optimizer: torch.optim.Optimizer, step: int) -> None:
    """The rename leaves the previous checkpoint intact if the task is killed during the save."""
    temp_path = path.with_suffix(".tmp")
    torch.save({"model": model.state_dict(), "optimizer": optimizer.state_dict(),
                "generator": torch.get_rng_state(), "step": step}, temp_path)
    temp_path.replace(path)


def load_checkpoint(path: Path, model: NextItemModel, optimizer: torch.optim.Optimizer) -> int:
    """Returns the number of completed steps."""
    if not path.exists():
        return 0
    state = torch.load(path)
    model.load_state_dict(state["model"])
    optimizer.load_state_dict(state["optimizer"])
    torch.set_rng_state(state["generator"])
    return int(state["step"])


def train_model(model: NextItemModel, histories: list[list[int]], step_count: int) -> None:
    optimizer = torch.optim.Adam(model.parameters(), lr=LEARNING_RATE)
    checkpoint_path = Path(os.environ["XPFLOW_CHECKPOINT_DIR"], "state.pt")
    # Ctrl-C, a timeout and pre-emption send SIGTERM. Saving then repeats no step at all.
    terminated = threading.Event()
    signal.signal(signal.SIGTERM, lambda *_: terminated.set())
    for step in range(load_checkpoint(checkpoint_path, model, optimizer) + 1, step_count + 1):
        batch = sample_batch(histories)
        loss = torch.nn.functional.cross_entropy(model(batch[:, :-1]).flatten(0, 1), batch[:, 1:].flatten(),
                                                 ignore_index=PADDING)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        print(f"step {step}: loss {loss.item():.4f}")
        should_exit = terminated.is_set()
        if should_exit or step % CHECKPOINT_INTERVAL == 0 or step == step_count:
            save_checkpoint(checkpoint_path, model, optimizer, step)
        if should_exit:
            sys.exit(128 + signal.SIGTERM)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)


def write_lists(path: str, model: NextItemModel, items: list[str], histories: dict[str, list[int]]) -> None:
    model.eval()
    with open(path, "w", newline="", encoding="utf-8") as file, torch.no_grad():
        writer = csv.writer(file)
        writer.writerow(["user", "item", "rank"])
        for user, history in histories.items():
            scores = model(torch.tensor([pad_sequence(history, SEQUENCE_LENGTH)]))[0, -1]
            scores[[PADDING, *history]] = -torch.inf
            best_indexes = scores.topk(min(LIST_LENGTH, len(items) - len(set(history)))).indices.tolist()
            writer.writerows((user, items[index - 1], rank) for rank, index in enumerate(best_indexes, 1))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("train", "model", "lists"):
        parser.add_argument(name)
    parser.add_argument("--steps", type=int, default=600)
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()
    torch.manual_seed(args.seed)
    items, histories = read_histories(args.train)
    model = NextItemModel(len(items))
    train_model(model, [history for history in histories.values() if len(history) > 1], args.steps)
    torch.save(model.state_dict(), args.model)
    write_lists(args.lists, model, items, histories)


if __name__ == "__main__":
    main()
