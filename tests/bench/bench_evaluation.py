"""evaluate, ci and compare beside pandas and SciPy, as whole processes."""
import csv
import random
import sys
import tempfile
from pathlib import Path

from harness import (
    XPFLOW_TASK,
    Command,
    find_peer_program,
    print_table,
    get_shared_path,
    time_side_by_side,
    time_command,
)

GROUPS, FOLDS, USERS = 32, 5, 6040

# Each peer prints one figure, which is checked against ours.
READ_STUDY = """
import itertools, numpy as np, pandas as pd
from scipy import stats
index = pd.read_csv("index.csv")
wide = pd.DataFrame({g: pd.concat(map(pd.read_csv, rows.path)).groupby("user")["ndcg@5"].mean()
                     for g, rows in index.groupby("group")}).to_numpy().T
"""
PEERS = {
    "evaluate": """
import numpy as np, pandas as pd
train, test, lists = (pd.read_csv(f"{name}.csv") for name in ("train", "test", "lists"))
lists = lists.merge(test[["user", "item", "rating"]], how="left").fillna({"rating": 0})
lists["dcg"] = lists.rating / np.log2(lists["rank"] + 1)
lists["hit"] = lists.rating > 0
lists["epc"] = 1 - lists.item.map(train.item.value_counts()).fillna(0) / train.user.nunique()
test = test.sort_values("rating", ascending=False)
place = test.groupby("user").cumcount()
ideal = (test.rating / np.log2(place + 2) * (place < 10)).groupby(test.user).sum()
sums = lists.groupby("user")[["dcg", "hit", "epc"]].sum().reindex(ideal.index, fill_value=0)
users = pd.DataFrame({"ndcg": sums.dcg / ideal, "precision": sums.hit / 10, "epc": sums.epc / 10})
users.to_csv("peer.csv")
print(users.ndcg.mean())
""",
    "ci": READ_STUDY + "print(stats.t.interval(0.95, wide.shape[1] - 1, wide.mean(1), stats.sem(wide, 1))[0][0])",
    "bootstrap": READ_STUDY
    + """
print(stats.bootstrap((wide,), np.mean, axis=1, n_resamples=1000, batch=20, method="percentile")
      .confidence_interval.low[0])
""",
    "compare": READ_STUDY
    + """
print([(stats.ttest_rel(a, b).pvalue, stats.wilcoxon(a, b).pvalue) for a, b in itertools.combinations(wide, 2)][0][0])
""",
}


def create_inputs(directory: Path) -> None:
    time_command(
        [
            XPFLOW_TASK,
            "folds",
            f"ratings={next(get_shared_path('data/ml-1m').glob('ratings*'))}",
            "fold=1",
            "-o",
            directory,
        ]
    )
    time_command([XPFLOW_TASK, "recommend", "train=train.csv", "model=popular", "top_n=10", "-o", "."], directory)
    rng = random.Random(1)
    index = ["group,fold,path"]
    for group in range(GROUPS):
        for fold in range(FOLDS):
            index.append(f"{group},{fold},{group}-{fold}.csv")
            rows = "".join(f"{user},{rng.random()}\n" for user in range(USERS))
            (directory / f"{group}-{fold}.csv").write_text("user,ndcg@5\n" + rows)
    (directory / "index.csv").write_text("\n".join(index) + "\n")


def measure_evaluation(case: str, directory: Path) -> list[object]:
    study = "per_user.index=index.csv"
    arguments, file, column, tolerance = {
        "evaluate": (
            "evaluate lists=lists.csv train=train.csv test=test.csv metrics=ndcg@10,precision@10,epc@10",
            "summary",
            "value",
            1e-9,
        ),
        "ci": (f"ci {study}", "intervals", "low", 1e-9),
        "bootstrap": (f"ci {study} method=percentile resamples=1000", "intervals", "low", 1e-3),
        "compare": (f"compare {study}", "tests", "p", 1e-9),
    }[case]
    command: Command = [XPFLOW_TASK, *arguments.split(), "-o", "out"]
    python = find_peer_program("pymoo")
    ours, peer = time_side_by_side(
        3, lambda: time_command(command, directory), lambda: time_command([python, "-c", PEERS[case]], directory)
    )
    with open(directory / "out" / f"{file}.csv") as results:
        figure = float(next(csv.DictReader(results))[column])
    if abs(figure - float(peer.output)) > tolerance:
        sys.exit(f"{case}: we give {figure} and the peer {peer.output}")
    return [case, ours.seconds, peer.seconds, peer.seconds / ours.seconds, ours.peak_mb, peer.peak_mb]


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        create_inputs(Path(name))
        rows = [measure_evaluation(case, Path(name)) for case in sys.argv[1:] or PEERS]
    print(f"evaluate: a MovieLens 1M fold. The others: {GROUPS} groups, {FOLDS} folds, {USERS} users.\n")
    print_table(["Case", "xpflow, s", "pandas and SciPy, s", "Times as fast", "xpflow, MB", "Peer, MB"], rows)


if __name__ == "__main__":
    main()
