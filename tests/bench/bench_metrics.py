"""`xpflow metrics` over 100,000 instances, beside a Python script that reads the same files.

usage: bench_metrics.py [DIRECTORY]    a directory keeps the results for the next measurement
"""
import sys
import tempfile
from functools import partial
from pathlib import Path

from harness import XPFLOW, print_table, time_command, time_side_by_side

WORKFLOW = """\
params: {lr: {range: [1, 200]}, depth: {range: [1, 100]}, seed: {range: [1, 5]}}
tasks:
  - id: fit
    command: >-
      printf '{{"loss":0.%s7%s3%s,"test":{{"acc":0.%s1%s9%s,"f1":0.%s},"seconds":%s.5}'
      {lr} {depth} {seed} {seed} {depth} {lr} {depth} {lr} > {out.m}
    outputs: {m: metrics.json}
"""
BASELINE = "import glob, json; print(len([json.load(open(f)) for f in glob.glob('results/w/fit/*/metrics.json')]))"
CASES = ["", "--format csv", "--format json", "--mean-over seed --sort loss"]


def measure_project(directory: Path) -> None:
    (directory / "w.yaml").write_text(WORKFLOW)
    time_command([XPFLOW, "run", "w.yaml", "-q"], directory)
    commands = [[str(XPFLOW), "metrics", "w.yaml", *case.split()] for case in CASES]
    commands.append([sys.executable, "-c", BASELINE])
    timings = time_side_by_side(3, *(partial(time_command, command, directory) for command in commands))
    assert timings[1].output.count("\n") == 100_001
    names = [f"`xpflow metrics w.yaml {case}`".replace(" `", "`") for case in CASES] + ["Python, only reading"]
    rows = [[name, f"{timing.seconds:.2f} s", f"{timing.peak_mb:.0f} MB"] for name, timing in zip(names, timings)]
    print_table(["Command", "Time", "Memory"], rows)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary_directory:
        measure_project(Path(sys.argv[1] if len(sys.argv) > 1 else temporary_directory))
