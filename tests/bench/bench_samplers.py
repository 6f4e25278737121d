"""Search params against Optuna's TPE.   bench_samplers.py [functions] [digits] [halving] [speed]

xpflow runs real workflows. Their tasks ask one Python process for each value, so that both sides use the same code.
Optuna's values are kept in the peer's cache directory; remove them after changing a problem.
"""
import csv
import json
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from harness import XPFLOW, find_peer_program, print_table, time_command, time_side_by_side
from peer_optuna import MAX_EPOCHS, PROBLEMS

PEER_SCRIPT = Path(__file__).with_name("peer_optuna.py")
SEED_COUNT = 20
TRIAL_COUNT = 100
# Rungs, with the number of trials that takes half of the epochs of 100 whole trials.
HALVING_PLANS = [([9, MAX_EPOCHS], 90), ([3, 9, MAX_EPOCHS], 192)]


def load_optuna_median(python, problem, variant):
    path = python.parents[2] / "optuna-figures" / f"{problem}-{variant}.json"
    if not path.exists():
        path.parent.mkdir(exist_ok=True)
        path.write_text(time_command([python, PEER_SCRIPT, "optimize", problem, SEED_COUNT, variant]).output)
    return statistics.median(json.loads(path.read_text()))


def write_workflow(directory, problem, script, **settings):
    """`script` prints the metrics. ARGUMENTS in it stands for the trial's values."""
    space = {f"x{i}": text for i, text in enumerate(PROBLEMS[problem][1])}
    arguments = " ".join(f"{{hp.{name}}}" for name in [*space, *settings.get("halving", ())])
    task = {
        "id": "trial",
        "command": script.replace("ARGUMENTS", arguments) + " >{out.metrics}",
        "outputs": {"metrics": "metrics.json"},
    }
    search = {"space": space, "minimize": "trial.metrics:loss", **settings}
    (directory / "w.yaml").write_text(json.dumps({"params": {"hp": {"search": search}}, "tasks": [task]}))


def run_search(port, problem, **settings):
    """Returns the winner's value, and the rows of the table of trials."""
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        script = f'exec 3<>/dev/tcp/127.0.0.1/{port}; echo {problem} ARGUMENTS >&3; read -r line <&3; echo "$line"'
        write_workflow(directory, problem, script, **settings)
        time_command([XPFLOW, "run", "w.yaml"], cwd=directory)
        best, trials = (
            list(csv.DictReader((directory / "results/w/hp" / file).read_text().splitlines()))
            for file in ("best.csv", "trials.csv")
        )
        return float(best[0]["loss"]), trials


def compare_quality(python, port, problems):
    rows = []
    for problem in problems:
        ours = [
            statistics.median(
                run_search(port, problem, trials=TRIAL_COUNT, parallel=parallel, seed=seed)[0]
                for seed in range(1, SEED_COUNT + 1)
            )
            for parallel in (1, 4)
        ]
        theirs = [load_optuna_median(python, problem, variant) for variant in ("independent", "multivariate")]
        rows.append([problem, len(PROBLEMS[problem][1]), *(f"{value:.4g}" for value in ours + theirs)])
    print_table(["Problem", "Variables", "xpflow, parallel 1", "parallel 4", "Optuna", "Optuna, multivariate"], rows)


def compare_halving(python, port):
    """A promoted trial continues from its checkpoint, so it costs only the epochs beyond its last rung."""
    rows = []
    for rungs, trial_count in HALVING_PLANS:
        searches = [
            run_search(port, "digits", trials=trial_count, halving={"epochs": rungs}, seed=seed)
            for seed in range(1, SEED_COUNT + 1)
        ]
        added_epochs = {str(rung): rung - previous for previous, rung in zip([0, *rungs], rungs)}
        epoch_count = max(sum(added_epochs[row["epochs"]] for row in trials) for _, trials in searches)
        median = statistics.median(value for value, _ in searches)
        rows.append([f"xpflow, {trial_count} trials, rungs {rungs}", epoch_count, f"{median:.4g}"])
    for variant in ("independent", "multivariate"):
        median = load_optuna_median(python, "digits", variant)
        rows.append([f"Optuna, {variant}", TRIAL_COUNT * MAX_EPOCHS, f"{median:.4g}"])
    print_table(["Search", "Epochs", "Log loss"], rows)


def compare_speed(python):
    """A run in which every trial is cached still proposes all of them, so it is an upper bound on the sampler."""
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        script = """echo ARGUMENTS | awk '{ printf "{\\"loss\\": %g}", $1 * $1 + $2 * $2 + $3 * $3 }'"""
        write_workflow(directory, "rastrigin", script, trials=1000, parallel=1)
        cold = time_command([XPFLOW, "run", "w.yaml"], cwd=directory)
        ours, theirs = time_side_by_side(
            1,
            lambda: time_command([XPFLOW, "run", "w.yaml"], cwd=directory),
            lambda: time_command([python, PEER_SCRIPT, "propose", 1000]),
        )
    print_table(
        ["1,000 trials of 5 variables", "Seconds"],
        [["xpflow, cached", ours.seconds], ["xpflow, running each", cold.seconds], ["Optuna", theirs.seconds]],
    )


def main():
    parts = sys.argv[1:] or ["functions", "digits", "halving", "speed"]
    python = find_peer_program("optuna")
    os.environ["OMP_NUM_THREADS"] = "1"
    with subprocess.Popen([python, PEER_SCRIPT, "serve"], stdout=subprocess.PIPE) as server:
        try:
            port = int(server.stdout.readline())
            if "functions" in parts:
                compare_quality(python, port, [problem for problem in PROBLEMS if problem != "digits"])
            if "digits" in parts:
                compare_quality(python, port, ["digits"])
            if "halving" in parts:
                compare_halving(python, port)
        finally:
            server.terminate()
    if "speed" in parts:
        compare_speed(python)


if __name__ == "__main__":
    main()
