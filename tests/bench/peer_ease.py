"""EASE and NDCG@10 in NumPy, for bench_models.py: peer_ease.py TRAIN TEST L2. Prints the NDCG."""
import sys

import numpy as np


def read_pairs(path):
    return np.loadtxt(path, delimiter=",", skiprows=1, usecols=(0, 1), dtype=np.int64)


def main():
    train, test = read_pairs(sys.argv[1]), read_pairs(sys.argv[2])
    users, items = (np.unique(np.concatenate([train[:, k], test[:, k]])) for k in (0, 1))
    seen = np.zeros((len(users), len(items)), dtype=np.float32)
    held_out = np.zeros(seen.shape, dtype=bool)
    for table, pairs in ((seen, train), (held_out, test)):
        table[np.searchsorted(users, pairs[:, 0]), np.searchsorted(items, pairs[:, 1])] = 1

    # The same precisions as xpflow: the inverse in double, the rest in single.
    gram = (seen.T @ seen).astype(np.float64)
    gram[np.diag_indices_from(gram)] += float(sys.argv[3])
    inverse = np.linalg.inv(gram)
    weights = (inverse / -np.diag(inverse)).astype(np.float32)
    np.fill_diagonal(weights, 0)
    scores = seen @ weights
    scores[seen > 0] = -np.inf

    top = np.argpartition(scores, -10, axis=1)[:, -10:]
    top = np.take_along_axis(top, np.argsort(-np.take_along_axis(scores, top, axis=1), axis=1), axis=1)
    discounts = 1 / np.log2(np.arange(2, 12))
    relevant = held_out.sum(axis=1)
    gains = np.take_along_axis(held_out, top, axis=1) @ discounts
    print((gains / np.cumsum(discounts)[np.minimum(relevant, 10) - 1])[relevant > 0].mean())


if __name__ == "__main__":
    main()
