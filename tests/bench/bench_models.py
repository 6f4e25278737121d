"""The models against Surprise and NumPy on MovieLens 1M, whole process, and at ten million ratings.

Cases: each key of SURPRISE, ease, baselines, hybrid, large. Surprise takes minutes over svd++ and the user kNNs.
"""
import csv
import gzip
import sys
import tempfile
from pathlib import Path

from harness import (
    ROOT,
    XPFLOW,
    XPFLOW_TASK,
    Timing,
    find_peer_program,
    print_table,
    get_shared_path,
    time_side_by_side,
    time_command,
)

HERE = Path(__file__).parent
RATINGS = "data/ml-1m/ratings.dat.gz"
PUBLISHED_TEST = "reference/published/ml1m-split0-test.tsv.gz"
EASE_L2 = 696.7858293223413
# Our settings for each of peer_surprise.py's cases, and the number of rounds.
SURPRISE = {
    "item-knn": ("item-knn", 1),
    "user-knn": ("user-knn", 1),
    "item-knn-centred": ("item-knn form=centred", 1),
    "user-knn-centred": ("user-knn form=centred similarity=pearson", 1),
    "item-knn-baseline": ("item-knn form=baseline similarity=pearson-baseline", 1),
    "slope-one": ("slope-one", 1),
    "svd": ("svd", 3),
    "svd++": ("svd++", 1),
    "nmf": ("nmf", 3),
}
# NDCG@10, and how far below it a result may lie.
PUBLISHED = {
    "popular": (0.16220720, 1e-5),
    "ease": (0.34326606, 1e-5),
    "slim": (0.335, 0.015),
    "rp3beta": (0.315, 0.015),
    "user-knn": (0.315, 0.015),
    "implicit-als": (0.306, 0.015),
    "item-knn": (0.292, 0.015),
}


def run_task(directory: Path, words: str, *more: str) -> Timing:
    return time_command([XPFLOW_TASK, *words.split(), *more, "-o", "."], directory)


def read_rows(path: Path) -> list[dict[str, str]]:
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def read_first_metric(directory: Path) -> str:
    return f"{float(read_rows(directory / 'summary.csv')[0]['value']):.5f}"


def compute_rmse(directory: Path, scores: str) -> str:
    run_task(directory, f"evaluate scores={scores} test=test.csv metrics=rmse")
    return read_first_metric(directory)


def hold_out_every_fifth(directory: Path) -> None:
    with gzip.open(get_shared_path(RATINGS), "rt") as file:
        rows = [",".join(line.split("::")[:3]) + "\n" for line in file]
    (directory / "test.csv").write_text("user,item,rating\n" + "".join(rows[4::5]))
    del rows[4::5]
    (directory / "train.csv").write_text("user,item,rating\n" + "".join(rows))


def format_comparison(case: str, ours: Timing, theirs: Timing, *results: str) -> list[object]:
    return [
        case,
        ours.seconds,
        theirs.seconds,
        theirs.seconds / ours.seconds,
        round(ours.peak_mb),
        round(theirs.peak_mb),
        *results,
    ]


def compare_with_surprise(directory: Path, case: str) -> list[object]:
    model, rounds = SURPRISE[case]
    hold_out_every_fifth(directory)
    peer = [find_peer_program("surprise"), HERE / "peer_surprise.py", case, "train.csv", "test.csv", "peer.csv"]
    ours, theirs = time_side_by_side(
        rounds,
        lambda: run_task(directory, f"score train=train.csv pairs=test.csv model={model}"),
        lambda: time_command(peer, directory),
    )
    return format_comparison(
        f"{case} (Surprise; RMSE)",
        ours,
        theirs,
        compute_rmse(directory, "scores.csv"),
        compute_rmse(directory, "peer.csv"),
    )


def compare_with_numpy(directory: Path) -> list[object]:
    run_task(directory, "preprocess min_rating=4 binarize=true core=10", f"ratings={get_shared_path(RATINGS)}")
    run_task(directory, "folds ratings=ratings.csv strategy=given", f"test={get_shared_path(PUBLISHED_TEST)}")

    def recommend_and_evaluate() -> Timing:
        steps = [
            run_task(directory, f"recommend train=train.csv model=ease l2={EASE_L2}"),
            run_task(directory, "evaluate lists=lists.csv train=train.csv test=test.csv metrics=ndcg@10"),
        ]
        return Timing(sum(step.seconds for step in steps), max(step.peak_mb for step in steps), "")

    peer = [find_peer_program("pymoo"), HERE / "peer_ease.py", "train.csv", "test.csv", EASE_L2]
    ours, theirs = time_side_by_side(5, recommend_and_evaluate, lambda: time_command(peer, directory))
    return format_comparison(
        "ease with evaluation (NumPy; NDCG@10)",
        ours,
        theirs,
        read_first_metric(directory),
        f"{float(theirs.output):.5f}",
    )


def benchmark_baselines(directory: Path) -> None:
    run = time_command(
        [
            XPFLOW,
            "run",
            ROOT / "workflows/baselines.yaml",
            "--set",
            f"ratings={get_shared_path(RATINGS)}",
            "--set",
            f"test={get_shared_path(PUBLISHED_TEST)}",
        ],
        directory,
    )
    found = {row["model"]: float(row["ndcg@10"]) for row in read_rows(directory / "results/baselines/table/table.csv")}
    print_table(
        [f"workflows/baselines.yaml ({run.seconds:.1f} s)", "NDCG@10", "Published"],
        [[model, f"{found[model]:.8f}", str(target)] for model, (target, _) in PUBLISHED.items()],
    )
    missed = [model for model, (target, slack) in PUBLISHED.items() if found[model] < target - slack]
    if missed:
        sys.exit(f"below the published figure: {', '.join(missed)}")


def time_hybrid(directory: Path) -> None:
    rows = []
    for ratings in ["data/ml-100k/u.data", "data/ml-latest-small/ratings.csv"]:
        project = Path(tempfile.mkdtemp(dir=directory))
        run = time_command(
            [XPFLOW, "run", ROOT / "workflows/hybrid.yaml", "--set", f"ratings={get_shared_path(ratings)}"], project
        )
        rows.append([ratings, run.seconds])
    print_table(["workflows/hybrid.yaml", "Seconds"], rows)


def benchmark_large_data(directory: Path) -> None:
    steps = [
        "synthesize users=70000 items=10000 ratings=10000000",
        "preprocess ratings=ratings.csv",
        "folds ratings=ratings.csv",
        "score train=train.csv pairs=test.csv model=item-knn",
        "evaluate scores=scores.csv train=train.csv test=test.csv",
        "recommend train=train.csv model=item-knn",
        "evaluate lists=lists.csv train=train.csv test=test.csv",
    ]
    timings = [run_task(directory, step) for step in steps]
    print_table(
        ["Ten million ratings", "Seconds", "MB"],
        [[f"`{step}`", timing.seconds, round(timing.peak_mb)] for step, timing in zip(steps, timings)],
    )


def main() -> None:
    alone = {"baselines": benchmark_baselines, "hybrid": time_hybrid, "large": benchmark_large_data}
    cases = [*SURPRISE, "ease", *alone]
    rows = []
    for case in sys.argv[1:] or cases:
        if case not in cases:
            sys.exit(f"there is no case '{case}'; choose from {', '.join(cases)}")
        with tempfile.TemporaryDirectory(prefix="xpflow-bench-") as name:
            if case in alone:
                alone[case](Path(name))
            else:
                rows.append(
                    compare_with_numpy(Path(name)) if case == "ease" else compare_with_surprise(Path(name), case)
                )
    if rows:
        print_table(
            [
                "Case (peer; result)",
                "xpflow s",
                "Peer s",
                "Times as fast",
                "xpflow MB",
                "Peer MB",
                "xpflow result",
                "Peer result",
            ],
            rows,
        )


if __name__ == "__main__":
    main()
