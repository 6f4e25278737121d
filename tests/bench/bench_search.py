"""`optimize` beside pymoo with a Numba fitness (../shared/peers/fitness_peer.py).

Cases: speed, quality, growth; and tables: synth13, synth59 (the peer's), hr, stream (MovieLens 1M, fold 1).
Our time is the whole process, reading the table included. The peer's is its search alone, once compiled.
"""
import csv
import json
import statistics
import sys
import tempfile
from pathlib import Path
from typing import Any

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

TABLES = ["synth13", "synth59", "hr", "stream"]
SEEDS = range(1, 6)


def run_peer(*words: Any) -> Any:
    command = [find_peer_program("pymoo"), get_shared_path("peers/fitness_peer.py"), *words]
    return json.loads(time_command(command, env={"OPENBLAS_NUM_THREADS": "1"}).output or "null")


def create_table(name: str, work: Path) -> Path:
    if name.startswith("synth"):
        run_peer("synth", work / f"{name}.csv", "--features", name.removeprefix("synth"))
        return work / f"{name}.csv"
    data = get_shared_path("data/ml-1m")
    study = (ROOT / "workflows/recsysexp2.yaml").read_text()
    part = (ROOT / "workflows/parts/held_out_table.yaml").read_text()
    (work / "study.yaml").write_text(study.replace("parts/held_out_table.yaml", "part.yaml"))
    (work / "part.yaml").write_text(part.replace("publish: false", "publish: true"))
    time_command(
        [
            XPFLOW,
            "run",
            "study.yaml",
            "features",
            "--set",
            "fold=1",
            "--set",
            f"ratings={data}/ratings.dat.gz",
            "--set",
            f"items={data}/movies.dat",
        ],
        cwd=work,
    )
    return work / f"results/study/features/hybrid={name}/table.csv"


def time_optimize(table: Path, out: Path, *settings: str) -> Timing:
    return time_command([XPFLOW_TASK, "optimize", f"table={table}", *settings, "-o", out])


def parse_numbers(path: Path) -> list[list[float]]:
    return [[float(cell) for cell in row] for row in list(csv.reader(path.read_text().splitlines()))[1:]]


def get_allowed_megabytes(table: Path) -> float:
    """Twice the table in single precision, and 50 MB."""
    with table.open() as lines:
        return 2 * 4 * len(next(lines).split(",")) * sum(1 for _ in lines) / 2**20 + 50


def measure_speed(tables: dict[str, Path], out: Path) -> None:
    rows = []
    for name, table in tables.items():
        ours, theirs = time_side_by_side(
            3,
            lambda: time_optimize(table, out),
            lambda: Timing(run_peer("search", table)["seconds"], 0, ""),
        )
        rows.append(
            [
                name,
                ours.seconds,
                theirs.seconds,
                theirs.seconds / ours.seconds,
                ours.peak_mb,
                get_allowed_megabytes(table),
            ]
        )
    print_table(["100 generations of 100", "xpflow s", "pymoo s", "times as fast", "MB", "MB allowed"], rows)


def measure_max_error(table: Path, out: Path) -> float:
    front = parse_numbers(out / "front.csv")
    (out / "weights.csv").write_text("".join(",".join(map(repr, row[2:])) + "\n" for row in front))
    scored = run_peer("score", table, out / "weights.csv")
    return float(max(abs(ours - theirs) for row, plain in zip(front, scored) for ours, theirs in zip(row, plain)))


def measure_quality(tables: dict[str, Path], out: Path) -> None:
    rows = []
    for name, table in tables.items():
        theirs = [run_peer("search", table, "--seed", seed) for seed in SEEDS]
        goal = statistics.median(found["hypervolume"] for found in theirs)
        finals, sizes, needed = [], [], []
        for seed in SEEDS:
            time_optimize(table, out, f"seed={seed}")
            history = parse_numbers(out / "history.csv")
            finals.append(history[-1][2])
            sizes.append(history[-1][3])
            needed.append(next((row[1] for row in history if row[2] >= goal), float("inf")))
        rows.append(
            [
                name,
                f"{statistics.median(finals):.5f}",
                f"{goal:.5f}",
                f"{statistics.median(needed):.0f}",
                f"{statistics.median(sizes):.0f}",
                statistics.median(found["front"] for found in theirs),
                measure_max_error(table, out),
            ]
        )
    print_table(
        [
            "Median of five seeds",
            "hypervolume",
            "pymoo's",
            "evaluations to reach pymoo's, of 10,000",
            "front's size",
            "pymoo's",
            "largest error of an objective",
        ],
        rows,
    )


def measure_growth(tables: dict[str, Path], out: Path) -> None:
    rows = []
    for name, table in tables.items():
        header, *lines = table.read_text().splitlines(keepends=True)
        large = out.with_name("large.csv")
        with large.open("w") as file:
            file.write(header)
            for copy in range(10):
                file.writelines(f"{copy}-{line}" for line in lines)
        once, tenfold = time_optimize(table, out), time_optimize(large, out)
        rows.append(
            [
                name,
                once.seconds,
                tenfold.seconds,
                round(once.peak_mb),
                round(tenfold.peak_mb),
                round(get_allowed_megabytes(large)),
            ]
        )
    print_table(["Ten times the users", "s", "s, tenfold", "MB", "MB, tenfold", "MB allowed"], rows)


def main() -> None:
    cases = {"speed": measure_speed, "quality": measure_quality, "growth": measure_growth}
    asked = sys.argv[1:]
    if set(asked) - {*cases, *TABLES}:
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as directory:
        work = Path(directory)
        tables = {name: create_table(name, work) for name in [name for name in TABLES if name in asked] or TABLES}
        for case in [case for case in cases if case in asked] or cases:
            cases[case](tables, work / "out")


if __name__ == "__main__":
    main()
