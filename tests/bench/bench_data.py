"""preprocess, folds and metafeatures, beside the pandas code that a researcher would write. Cases: ml-1m, 10m."""
import gzip
import sys
import tempfile
from functools import partial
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

PANDAS_PREPROCESS = """
import sys
import pandas as pd
rows = pd.read_csv(sys.argv[1]).drop_duplicates(["user", "item"], keep="last")
while True:
    keep = (rows.user.map(rows.user.value_counts()) >= 10) & (rows.item.map(rows.item.value_counts()) >= 10)
    if keep.all():
        break
    rows = rows[keep]
rows.to_csv("ratings.out", index=False)
"""

PANDAS_FOLDS = """
import sys
import numpy as np
import pandas as pd
rows = pd.read_csv(sys.argv[1])
random = np.random.default_rng(1)
held = random.permutation(len(rows)) % 5 == 0
train = rows[~held]
inner = random.permutation(len(train)) % 5 == 0
for name, part in dict(train=train, test=rows[held], fit=train[~inner], validation=train[inner]).items():
    part.to_csv(name + ".out", index=False)
"""


def build_task_command(name: str, *settings: str) -> Command:
    return [XPFLOW_TASK, name, *settings, "-o", name]


def compare_commands(name: str, ours: Command, script: str, ratings: Path, rounds: int) -> list[object]:
    theirs: Command = [find_peer_program("pymoo"), "-c", script, ratings]
    own, peer = time_side_by_side(
        rounds, partial(time_command, ours, ratings.parent), partial(time_command, theirs, ratings.parent)
    )
    return [name, own.seconds, round(own.peak_mb), peer.seconds, round(peer.peak_mb), peer.seconds / own.seconds]


def print_report(title: str, ratings: Path, rounds: int, described: dict[str, Command]) -> None:
    rows = [
        compare_commands(
            "preprocess, 10-core",
            build_task_command("preprocess", f"ratings={ratings}", "core=10"),
            PANDAS_PREPROCESS,
            ratings,
            rounds,
        ),
        compare_commands("folds", build_task_command("folds", f"ratings={ratings}"), PANDAS_FOLDS, ratings, rounds),
    ]
    for name, command in described.items():
        (own,) = time_side_by_side(rounds, partial(time_command, command, ratings.parent))
        rows.append([name, own.seconds, round(own.peak_mb), "", "", ""])
    print_table([title, "xpflow s", "MB", "pandas s", "MB", "times as fast"], rows)


def benchmark_movielens(directory: Path) -> None:
    # As CSV, because pandas reads :: with its slow Python parser.
    ratings = directory / "ratings.csv"
    published = gzip.decompress(get_shared_path("data/ml-1m/ratings.dat.gz").read_bytes())
    ratings.write_bytes(b"user,item,rating\n" + published.replace(b"::0\n", b"\n").replace(b"::", b","))
    items = get_shared_path("data/ml-1m/movies.dat")
    print_report(
        "MovieLens 1M",
        ratings,
        3,
        {
            "metafeatures, collaborative": build_task_command("metafeatures", f"train={ratings}"),
            "metafeatures, content": build_task_command(
                "metafeatures", f"train={ratings}", f"items={items}", "features=content", "encoding=latin1"
            ),
        },
    )


def benchmark_ten_million_ratings(directory: Path) -> None:
    time_command([XPFLOW_TASK, "synthesize", "users=100000", "items=20000", "-o", directory])
    print_report("10 million generated", directory / "ratings.csv", 1, {})


CASES = {"ml-1m": benchmark_movielens, "10m": benchmark_ten_million_ratings}

if __name__ == "__main__":
    for case in sys.argv[1:] or CASES:
        if case not in CASES:
            sys.exit(f"no case '{case}'; choose from {', '.join(CASES)}")
        with tempfile.TemporaryDirectory() as scratch:
            CASES[case](Path(scratch))
