"""Surprise's side of bench_models.py: peer_surprise.py CASE TRAIN PAIRS SCORES, all CSV with a header."""
import csv
import sys

from surprise import NMF, SVD, Dataset, KNNBaseline, KNNBasic, KNNWithMeans, Reader, SlopeOne, SVDpp


def create_knn(kind, user_based, similarity="msd"):
    return kind(sim_options={"name": similarity, "user_based": user_based}, verbose=False)


ALGORITHMS = {
    "item-knn": lambda: create_knn(KNNBasic, False),
    "user-knn": lambda: create_knn(KNNBasic, True),
    "item-knn-centred": lambda: create_knn(KNNWithMeans, False),
    "user-knn-centred": lambda: create_knn(KNNWithMeans, True, "pearson"),
    "item-knn-baseline": lambda: create_knn(KNNBaseline, False, "pearson_baseline"),
    "slope-one": SlopeOne,
    "svd": lambda: SVD(random_state=0),
    "svd++": lambda: SVDpp(random_state=0, cache_ratings=True),
    "nmf": lambda: NMF(random_state=0),
}


def main():
    case, train, pairs, scores = sys.argv[1:]
    ratings = Dataset.load_from_file(train, Reader(line_format="user item rating", sep=",", skip_lines=1))
    algorithm = ALGORITHMS[case]().fit(ratings.build_full_trainset())
    with open(pairs, newline="") as source, open(scores, "w", newline="") as target:
        writer = csv.writer(target)
        writer.writerow(["user", "item", "score"])
        for row in csv.DictReader(source):
            writer.writerow([row["user"], row["item"], algorithm.predict(row["user"], row["item"]).est])


if __name__ == "__main__":
    main()
