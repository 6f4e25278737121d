"""The neural models in PyTorch, with xpflow's default sizes, batches and optimiser.

usage: peer_torch.py MODEL TRAIN.csv EPOCHS. Prints the seconds of the training loop alone, and the last mean loss.
"""
import sys
import time
from typing import Callable, Iterator

import numpy as np
import torch
from torch import nn
from torch.nn import functional

Epoch = Callable[[], Iterator[torch.Tensor]]


def create_mult_vae(ratings: torch.Tensor) -> tuple[nn.Module, Epoch, float, float]:
    item_count = ratings.shape[1]
    encoder = nn.Sequential(nn.Dropout(0.5), nn.Linear(item_count, 256), nn.Tanh(), nn.Linear(256, 128))
    decoder = nn.Sequential(nn.Linear(64, 256), nn.Tanh(), nn.Linear(256, item_count))

    def run_epoch() -> Iterator[torch.Tensor]:
        for users in torch.randperm(len(ratings)).split(128):
            batch = ratings[users]
            mean, log_variance = encoder(functional.normalize(batch)).chunk(2, 1)
            logits = decoder(mean + torch.randn_like(mean) * (log_variance / 2).exp())
            divergence = (mean * mean + log_variance.exp() - log_variance - 1).sum() / 2
            yield (0.2 * divergence - (logits.log_softmax(1) * batch).sum()) / len(users)

    return nn.ModuleList([encoder, decoder]), run_epoch, 0.002, 0.05


def sample_negatives(ratings: torch.Tensor, users: torch.Tensor) -> torch.Tensor:
    items = torch.randint(ratings.shape[1], users.shape)
    pending = torch.arange(len(users))
    while len(pending := pending[ratings[users[pending], items[pending]] > 0]):
        items[pending] = torch.randint(ratings.shape[1], pending.shape)
    return items


def create_embedding(count: int, size: int, deviation: float) -> nn.Embedding:
    return nn.Embedding.from_pretrained(torch.randn(count, size) * deviation, freeze=False)


def create_lightgcn(ratings: torch.Tensor) -> tuple[nn.Module, Epoch, float, float]:
    pairs = ratings.nonzero()
    user_count, node_count = len(ratings), sum(ratings.shape)
    edges = torch.stack([pairs[:, 0], pairs[:, 1] + user_count])
    edges = torch.cat([edges, edges.flip(0)], 1)
    scales = torch.bincount(edges[0]).float().rsqrt()
    adjacency = torch.sparse_coo_tensor(edges, scales[edges[0]] * scales[edges[1]]).coalesce().to_sparse_csr()
    vectors = create_embedding(node_count, 64, 0.1)

    class Propagate(torch.autograd.Function):
        """Uses the symmetry of the matrix; autograd would transpose it in every step."""

        @staticmethod
        def forward(context: object, values: torch.Tensor) -> torch.Tensor:
            return (values + adjacency @ (values + adjacency @ values)) / 3

        @staticmethod
        def backward(context: object, gradient: torch.Tensor) -> torch.Tensor:
            return Propagate.forward(context, gradient)

    def run_epoch() -> Iterator[torch.Tensor]:
        for batch in pairs[torch.randperm(len(pairs))].chunk(8):
            nodes = [batch[:, 0], batch[:, 1] + user_count, sample_negatives(ratings, batch[:, 0]) + user_count]
            outputs = Propagate.apply(vectors.weight)
            user, rated, unrated = (outputs.index_select(0, rows) for rows in nodes)
            penalty = torch.bincount(torch.cat(nodes), minlength=node_count).float() @ vectors.weight.square().sum(1)
            yield (functional.softplus((user * (unrated - rated)).sum(1)).sum() + 0.001 / 2 * penalty) / len(batch)

    return vectors, run_epoch, 0.05, 0


def create_neumf(ratings: torch.Tensor) -> tuple[nn.Module, Epoch, float, float]:
    pairs = ratings.nonzero()
    tables = nn.ModuleList(create_embedding(count, 32, 0.01) for count in [*ratings.shape, *ratings.shape])
    perceptron = nn.Sequential(nn.Linear(64, 32), nn.ReLU(), nn.Linear(32, 16), nn.ReLU(), nn.Linear(16, 8), nn.ReLU())
    output = nn.Linear(40, 1)

    def run_epoch() -> Iterator[torch.Tensor]:
        for batch in pairs[torch.randperm(len(pairs))].chunk(32):
            users = batch[:, 0].repeat(5)
            items = torch.cat([batch[:, 1], sample_negatives(ratings, users[len(batch):])])
            rows = [users, items, users, items]
            vectors = [table.weight.index_select(0, indexes) for table, indexes in zip(tables, rows)]
            logits = output(torch.cat([vectors[0] * vectors[1], perceptron(torch.cat(vectors[2:], 1))], 1))[:, 0]
            labels = (torch.arange(len(users)) < len(batch)).float()
            penalty = sum(
                torch.bincount(indexes, minlength=len(table.weight)).float() @ table.weight.square().sum(1)
                for table, indexes in zip(tables, rows)
            )
            loss = functional.binary_cross_entropy_with_logits(logits, labels, reduction="sum")
            yield (loss + 0.005 / 2 * penalty) / len(batch)

    return nn.ModuleList([tables, perceptron, output]), run_epoch, 0.01, 0.1


def main() -> None:
    model, path, epoch_count = sys.argv[1:]
    torch.manual_seed(1)
    torch.set_flush_denormal(True)
    columns = np.loadtxt(path, delimiter=",", skiprows=1, usecols=(0, 1)).T
    users, items = (np.unique(column, return_inverse=True)[1] for column in columns)
    ratings = torch.zeros(users.max() + 1, items.max() + 1)
    ratings[users, items] = 1
    create = {"mult-vae": create_mult_vae, "lightgcn": create_lightgcn, "neumf": create_neumf}[model]
    network, run_epoch, rate, weight_decay = create(ratings)
    optimizer = torch.optim.AdamW(network.parameters(), lr=rate, weight_decay=weight_decay, fused=True)
    start_time = time.perf_counter()
    for _ in range(int(epoch_count)):
        losses = []
        for loss in run_epoch():
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            losses.append(loss.item())
    print(time.perf_counter() - start_time, sum(losses) / len(losses))


if __name__ == "__main__":
    main()
