"""Slurm against one job for each task, and how many workers one run can feed. Cases: slurm (as root), hundred."""
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from harness import ROOT, XPFLOW, print_table, time_command

TASKS = 200
WORKFLOW = (
    "params: {{i: {{range: [1, {count}]}}}}\n"
    "tasks: [{{id: t, command: '{command} > {{out.x}}', env: {{I: '{{i}}'}}, outputs: {{x: x}}}}]\n"
)
# Run beside the cluster. Each prints its wall time in seconds.
CONTEST = f"""set -e; mkdir ours theirs; printf %s "$1" > ours/w.yaml; printf %s "$2" > theirs/Snakefile
cd ours; /usr/bin/time -f %e -o ../ours.time xpflow run -q w.yaml --executor slurm
cd ../theirs; /usr/bin/time -f %e -o ../theirs.time snakemake --cluster sbatch --jobs {TASKS} \\
    --max-jobs-per-second 100 --max-status-checks-per-second 100 >/dev/null 2>&1
test $(ls out | wc -l) = {TASKS}; cat ../ours.time ../theirs.time"""


def benchmark_slurm() -> None:
    snakefile = (
        f'rule all:\n    input: expand("out/{{i}}", i=range({TASKS}))\n'
        'rule one:\n    output: "out/{i}"\n    shell: "echo {wildcards.i} > {output}"\n'
    )
    times = time_command(
        [
            ROOT / "tests/clusters/run_in_namespace.sh",
            "slurm",
            "sh",
            "-c",
            CONTEST,
            "contest",
            WORKFLOW.format(count=TASKS, command="echo {i}"),
            snakefile,
        ],
        env={"XPFLOW_CHECKED_BUILD": str(ROOT / "build")},
    ).output.split()
    ours, theirs = map(float, times)
    print_table(
        ["Case", "xpflow s", "Snakemake s", "Times as fast"],
        [[f"{TASKS} one-line tasks on Slurm, 8 cpus", ours, theirs, theirs / ours]],
    )


def benchmark_hundred_workers(count: int = 100_000, workers: int = 100, seconds: float = 0.05) -> None:
    os.environ["XPFLOW_TOKEN"] = os.urandom(16).hex()
    with tempfile.TemporaryDirectory(prefix="xpflow-bench-") as top:
        started = [
            subprocess.Popen(
                [XPFLOW, "worker", "--listen=127.0.0.1:0", f"--dir={top}/{i}", "-j1", "--json"],
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
            )
            for i in range(workers)
        ]
        try:
            urls = [f"--worker={json.loads(worker.stdout.readline())['url']}" for worker in started]
            project = Path(top, "project")
            project.mkdir()
            (project / "w.yaml").write_text(WORKFLOW.format(count=count, command=f"sleep {seconds}"))
            run = time_command(
                ["/usr/bin/time", "-f", "%U %S", "-o", f"{top}/cpu", XPFLOW, "run", "w.yaml", "-q", "-j", 0, *urls],
                project,
            )
            cpu = sum(map(float, Path(top, "cpu").read_text().split()))
        finally:
            for worker in started:
                worker.terminate()
            for worker in started:
                worker.wait()
    print_table(
        ["Case", "Seconds", "Tasks a second", "Coordinator CPU ms a task", "Coordinator MB"],
        [
            [
                f"{count:,} sleeps of {seconds} s on {workers} workers",
                run.seconds,
                round(count / run.seconds),
                1000 * cpu / count,
                round(run.peak_mb),
            ]
        ],
    )


if __name__ == "__main__":
    for case in sys.argv[1:] or ["slurm", "hundred"]:
        {"slurm": benchmark_slurm, "hundred": benchmark_hundred_workers}[case]()
