"""A model of one's own: an item's mean rating, moved by how much the user likes its categories.

All that xpflow asks of a model is to read the training ratings and the pairs, and to write user,item,score.
"""
import argparse
import csv
from collections import defaultdict
from collections.abc import Hashable, Iterable
from statistics import fmean

Row = dict[str, str]


def read_rows(path: str) -> list[Row]:
    with open(path, newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def damped_means(values: Iterable[tuple[Hashable, float]], damping: float) -> defaultdict[Hashable, float]:
    """Each key's mean, drawn toward 0 where it rests on few values. An unknown key has 0."""
    groups: dict[Hashable, list[float]] = defaultdict(list)
    for key, value in values:
        groups[key].append(value)
    return defaultdict(float, {key: sum(group) / (len(group) + damping) for key, group in groups.items()})


class CategoryTaste:
    def __init__(self, train: list[Row], items: list[Row], damping: float) -> None:
        self.categories = {row["item"]: row["categories"].split("|") for row in items}
        ratings = [(row["user"], row["item"], float(row["rating"])) for row in train]
        self.mean = fmean(rating for _, _, rating in ratings)
        self.appeal = damped_means(((item, rating - self.mean) for _, item, rating in ratings), damping)
        self.taste = damped_means((((user, category), rating - self.mean - self.appeal[item])
                                   for user, item, rating in ratings
                                   for category in self.get_categories(item)), damping)

    def get_categories(self, item: str) -> list[str]:
        return self.categories.get(item, [""])

    def score(self, user: str, item: str) -> float:
        taste = fmean(self.taste[user, category] for category in self.get_categories(item))
        return self.mean + self.appeal[item] + taste


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("train", "items", "pairs", "scores"):
        parser.add_argument(name)
    parser.add_argument("--damping", type=float, default=5)
    args = parser.parse_args()
    model = CategoryTaste(read_rows(args.train), read_rows(args.items), args.damping)
    with open(args.scores, "w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(["user", "item", "score"])
        for row in read_rows(args.pairs):
            writer.writerow([row["user"], row["item"], model.score(row["user"], row["item"])])


if __name__ == "__main__":
    main()
