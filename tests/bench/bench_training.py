"""Training speed on the liked items of MovieLens 1M, the search's objectives, and 25 million ratings.

Cases: release=PATH, against that xpflow-task of an earlier release on one thread; mult-vae, lightgcn and neumf,
against PyTorch; saved; objectives; large.
"""
import sys
import tempfile
from pathlib import Path
from typing import Optional

from harness import (
    XPFLOW_TASK,
    Timing,
    find_peer_program,
    get_shared_path,
    print_table,
    time_command,
    time_side_by_side,
)

ONE_THREAD = {"OMP_NUM_THREADS": "1"}
CLASSIC_MODELS = ["slim", "implicit-als", "item-knn form=implicit neighbours=200", "ease"]
NETWORKS = ["mult-vae", "lightgcn", "neumf"]
EPOCH_COUNT = 3


def run_task(directory: Path, words: str, program: Path = XPFLOW_TASK, env: Optional[dict[str, str]] = None) -> Timing:
    return time_command([program, *words.split(), "-o", "."], directory, env)


def split_ratings(directory: Path) -> None:
    ratings = get_shared_path("data/ml-1m/ratings.dat.gz")
    run_task(directory, f"preprocess ratings={ratings} min_rating=4 binarize=true core=10")
    run_task(directory, "folds ratings=ratings.csv")


def measure_ndcg(directory: Path) -> str:
    run_task(directory, "evaluate lists=lists.csv test=test.csv metrics=ndcg@10")
    return f"{float((directory / 'summary.csv').read_text().splitlines()[1].split(',')[1]):.4f}"


def compare_with_release(directory: Path, release: Path) -> None:
    def time_model(model: str, program: Path) -> Timing:
        timing = run_task(directory, f"recommend train=train.csv model={model}", program, ONE_THREAD)
        return Timing(timing.seconds, timing.peak_mb, measure_ndcg(directory))

    rows = []
    for model in CLASSIC_MODELS:
        ours, theirs = time_side_by_side(3, lambda: time_model(model, XPFLOW_TASK), lambda: time_model(model, release))
        rows.append([model, ours.seconds, theirs.seconds, theirs.seconds / ours.seconds, ours.output, theirs.output])
    print_table(["One thread", "Seconds", "Release", "Times as fast", "NDCG@10", "Release"], rows)


def compare_with_pytorch(directory: Path, model: str) -> None:
    """Our time is the whole process. The peer's is its training loop alone."""
    ours = run_task(directory, f"fit train=train.csv model={model} holdout=0 epochs={EPOCH_COUNT}")
    peer = [find_peer_program("pytorch"), Path(__file__).parent / "peer_torch.py", model, "train.csv", EPOCH_COUNT]
    seconds, loss = map(float, time_command(peer, directory).output.split())
    print_table(
        [f"{EPOCH_COUNT} epochs", "xpflow s", "PyTorch s", "Times as fast", "Loss", "PyTorch's"],
        [[model, ours.seconds, seconds, seconds / ours.seconds, ours.output.split()[-1], loss]],
    )


def time_saved_models(directory: Path) -> None:
    (directory / "user.csv").write_text("user\n1\n")
    rows = []
    for model in ["ease", "edlae", "implicit-als", "item-knn", "slim", "mult-vae epochs=1", "neumf epochs=1"]:
        run_task(directory, f"fit train=train.csv model={model}")
        (timing,) = time_side_by_side(5, lambda: run_task(directory, "recommend fitted=model.bin users=user.csv"))
        rows.append([model.split()[0], 1000 * timing.seconds, (directory / "model.bin").stat().st_size / 1e6])
    print_table(["One user's list", "ms", "File MB"], rows)


def time_objectives(directory: Path) -> None:
    """On a full-ranking table, with the default population."""
    models = ["popular", "implicit-als", "rp3beta", "ease"]
    for model in models:
        run_task(directory, f"fit train=fit.csv model={model}")
        run_task(directory, "recommend fitted=model.bin top_n=25")
        (directory / "model.bin").rename(directory / f"{model}.bin")
        (directory / "lists.csv").rename(directory / f"{model}.csv")
    files = ",".join(f"{model}.csv" for model in models)
    run_task(directory, f"candidates lists={files}")
    for model in models:
        run_task(directory, f"score fitted={model}.bin pairs=pairs.csv")
        (directory / "scores.csv").rename(directory / f"{model}.csv")
    run_task(directory, f"features train=fit.csv pairs=pairs.csv held_out=validation.csv scores={files} scaling=user")
    items = get_shared_path("data/ml-1m/movies.dat")
    search = f"optimize table=table.csv train=fit.csv items={items} encoding=latin1 weights=signed generations=30"
    objectives = ["epc", "eild", "epd", "efd", "coverage", "gini", "user-mad", "item-rsp", "item-reo"]
    seconds = [run_task(directory, f"{search} objectives=ndcg,{objective}").seconds for objective in objectives]
    print_table(
        ["30 generations of ndcg and", "Seconds", "Times that of epc"],
        [[objective, value, value / seconds[0]] for objective, value in zip(objectives, seconds)],
    )


def time_large_data(directory: Path) -> None:
    steps = [
        "synthesize users=160000 items=60000 ratings=25000000",
        "folds ratings=ratings.csv",
        "recommend train=train.csv model=implicit-als",
        "evaluate lists=lists.csv train=train.csv test=test.csv",
        "recommend train=train.csv model=item-knn",
        "evaluate lists=lists.csv train=train.csv test=test.csv",
    ]
    timings = [run_task(directory, step) for step in steps]
    print_table(
        ["25 million ratings", "Seconds", "MB"],
        [[f"`{step}`", timing.seconds, round(timing.peak_mb)] for step, timing in zip(steps, timings)],
    )


def main() -> None:
    others = {"saved": time_saved_models, "objectives": time_objectives, "large": time_large_data}
    for case in sys.argv[1:] or [*NETWORKS, *others]:
        with tempfile.TemporaryDirectory(prefix="xpflow-bench-") as name:
            directory = Path(name)
            if case != "large":
                split_ratings(directory)
            if case.startswith("release="):
                compare_with_release(directory, Path(case.removeprefix("release=")).resolve())
            elif case in NETWORKS:
                compare_with_pytorch(directory, case)
            elif case in others:
                others[case](directory)
            else:
                sys.exit(f"there is no case '{case}'; choose from release=PATH, {', '.join([*NETWORKS, *others])}")


if __name__ == "__main__":
    main()
