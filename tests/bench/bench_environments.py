"""What a built environment adds to a run of one task, to each task of a sweep, and to a no-op run.

usage: bench_environments.py [XPFLOW]. It needs micromamba, pixi and uv on PATH.
"""
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from harness import XPFLOW, print_table

ROUNDS = 21
SWEEP_SIZE = 200
SPECIFICATIONS = {
    "conda": ("environment.yml", "channels: [conda-forge]\ndependencies: [jq]\n"),
    "pixi": ("pixi.toml", "[workspace]\nchannels = ['conda-forge']\nplatforms = ['linux-64']\n"
             "[dependencies]\njq = '*'\n"),
    "uv": ("pyproject.toml", "[project]\nname = 'bench'\nversion = '0'\nrequires-python = '>=3.9'\n"),
}


def time_run(project, *arguments):
    xpflow = sys.argv[1] if len(sys.argv) > 1 else XPFLOW
    start = time.perf_counter()
    subprocess.run([xpflow, "run", "-q", "-j1", *arguments], cwd=project, check=True, stderr=subprocess.DEVNULL)
    return (time.perf_counter() - start) * 1000


def create_project(directory, kind):
    project = directory / kind
    project.mkdir()
    environment = "none"
    if kind in SPECIFICATIONS:
        name, text = SPECIFICATIONS[kind]
        (project / name).write_text(text)
        environment = f"{{{kind}: {name}}}"
    for name, count in (("one.yaml", 1), ("sweep.yaml", SWEEP_SIZE)):
        (project / name).write_text(
            f"environment: {environment}\nparams: {{n: {list(range(count))}}}\n"
            "tasks: [{id: t, command: 'echo {n} | cat > {out.o}', outputs: {o: o}}]\n")
        time_run(project, name)
    return project


def measure_medians(projects, rounds, *arguments):
    samples = [[time_run(project, *arguments) for project in projects] for _ in range(rounds)]
    return [statistics.median(times) for times in zip(*samples)]


def main():
    kinds = ["none", *SPECIFICATIONS]
    with tempfile.TemporaryDirectory() as directory:
        os.environ["XPFLOW_ENVIRONMENTS_DIR"] = f"{directory}/environments"
        projects = [create_project(Path(directory), kind) for kind in kinds]
        sweep = measure_medians(projects, 3, "sweep.yaml", "--force", "t")
        print_table(["Milliseconds", *kinds], [
            ["a run of one task", *measure_medians(projects, ROUNDS, "one.yaml", "--force", "t")],
            [f"each task of {SWEEP_SIZE}", *[total / SWEEP_SIZE for total in sweep]],
            ["no-op, one task", *measure_medians(projects, ROUNDS, "one.yaml")],
            [f"no-op, {SWEEP_SIZE} tasks", *measure_medians(projects, ROUNDS, "sweep.yaml")],
        ])


main()
