"""Workers against Work Queue, and the memory that a large file takes. Cases: throughput, large."""
import contextlib
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Iterator, Union

from harness import XPFLOW, Timing, find_peer_program, print_table, time_side_by_side, time_command

TASKS = 1000
ROUNDS = 3
TOKEN = {"XPFLOW_TOKEN": os.urandom(16).hex()}
QUIET = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}


@contextlib.contextmanager
def start_workers(top: Path, count: int, *options: str) -> Iterator[list[subprocess.Popen]]:
    """One-slot workers with empty stores. Each process is given its `url`."""
    started = [
        subprocess.Popen(
            [
                XPFLOW,
                "worker",
                "--listen",
                "127.0.0.1:0",
                "--dir",
                tempfile.mkdtemp(dir=top),
                "-j",
                "1",
                "--json",
                *options,
            ],
            env={**os.environ, **TOKEN},
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        )
        for _ in range(count)
    ]
    try:
        for process in started:
            process.url = json.loads(process.stdout.readline())["url"]
        yield started
    finally:
        for process in started:
            process.terminate()
            process.wait()


def run_on_workers(project: Path, started: list[subprocess.Popen]) -> Timing:
    named = [f"--worker={process.url}" for process in started]
    return time_command([XPFLOW, "run", "w.yaml", "-j", 0, *named], project, TOKEN)


def create_project_with_inputs(top: Path) -> Path:
    project = Path(tempfile.mkdtemp(dir=top))
    (project / "in").mkdir()
    for i in range(TASKS):
        (project / f"in/{i}.txt").write_text(f"input {i}\n")
    return project


def check_copies(project: Path, pattern: str) -> None:
    for i in range(TASKS):
        if (project / pattern.format(i)).read_text() != f"input {i}\n":
            sys.exit(f"{pattern.format(i)} is wrong")


def time_xpflow_copies(top: Path, *options: str) -> Timing:
    project = create_project_with_inputs(top)
    (project / "w.yaml").write_text(
        f"""
params: {{i: {{range: [0, {TASKS - 1}]}}}}
tasks:
  - id: copy
    command: cp {{in.text}} {{out.text}}
    inputs: {{text: "in/{{i}}.txt"}}
    outputs: {{text: out.txt}}
"""
    )
    with start_workers(top, 2, *options) as started:
        timing = run_on_workers(project, started)
    check_copies(project, "results/w/copy/i={}/out.txt")
    return timing


def time_work_queue_copies(top: Path) -> Timing:
    """Timed from the first task's start to the last one's end, by its own log, so that waiting for its workers to
    connect does not count against it. xpflow is timed as a whole process."""
    project = create_project_with_inputs(top)
    (project / "Makeflow").write_text(
        "".join(f"out-{i}.txt: in/{i}.txt\n\tcp in/{i}.txt out-{i}.txt\n\n" for i in range(TASKS))
    )
    worker = [find_peer_program("cctools", "work_queue_worker"), "--cores", "1", "--single-shot", "127.0.0.1", "9123"]
    with subprocess.Popen(
        [find_peer_program("cctools", "makeflow"), "-T", "wq", "-p", "9123", "Makeflow"], cwd=project, **QUIET
    ) as manager:
        time.sleep(0.5)
        started = [subprocess.Popen([*worker, "--workdir", tempfile.mkdtemp(dir=top)], **QUIET) for _ in range(2)]
    for process in started:
        process.terminate()
        process.wait()
    if manager.returncode != 0:
        sys.exit(f"makeflow exited with {manager.returncode}")
    check_copies(project, "out-{}.txt")
    log = (project / "Makeflow.wqlog.tr").read_text()
    moments = [int(moment) for moment in re.findall(r"^(\d+) \d+ TASK \d+ (?:RUNNING|DONE)", log, re.M)]
    return Timing((max(moments) - min(moments)) / 1e6, 0, "")


def benchmark_throughput(top: Path) -> None:
    plain, tls, peer = time_side_by_side(
        ROUNDS,
        lambda: time_xpflow_copies(top),
        lambda: time_xpflow_copies(top, "--tls"),
        lambda: time_work_queue_copies(top),
    )
    print_table(
        [f"{TASKS:,} copies, two one-slot workers", "Seconds", "Tasks a second", "Against Work Queue"],
        [
            [name, timing.seconds, round(TASKS / timing.seconds), peer.seconds / timing.seconds]
            for name, timing in (("xpflow", plain), ("xpflow with TLS", tls), ("Work Queue", peer))
        ],
    )


def get_peak_megabytes(process: subprocess.Popen) -> float:
    return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())[1]) / 1024


def pass_large_file(top: Path, *options: str) -> list[Union[str, float]]:
    project = Path(tempfile.mkdtemp(dir=top))
    with open(project / "large", "wb") as file:
        file.truncate(2 << 30)
    (project / "w.yaml").write_text(
        "tasks: [{id: t, command: 'echo x | cat - {in.i} > {out.o}', inputs: {i: large}, outputs: {o: o}}]"
    )
    with start_workers(project, 1, "--store-size", "8G", *options) as started:
        timing = run_on_workers(project, started)
        worker_mb = get_peak_megabytes(started[0])
    subprocess.run("echo x | cat - large | cmp - results/w/t/o", shell=True, cwd=project, check=True)
    shutil.rmtree(project)
    return ["TLS" if options else "plain", timing.seconds, timing.peak_mb, worker_mb]


def benchmark_large_file(top: Path) -> None:
    print_table(
        ["2 GiB in and 2 GiB out", "Seconds", "Coordinator MB", "Worker MB"],
        [pass_large_file(top), pass_large_file(top, "--tls")],
    )


CASES = {"throughput": benchmark_throughput, "large": benchmark_large_file}


def main() -> None:
    # Makeflow listens on every address, so everything runs in a network that has only loopback.
    if "XPFLOW_BENCH_ENCLOSED" not in os.environ:
        find_peer_program("cctools", "makeflow")
        os.execvpe(
            "unshare",
            ["unshare", "--net", *([] if os.geteuid() == 0 else ["--map-root-user"]), sys.executable, *sys.argv],
            {**os.environ, "XPFLOW_BENCH_ENCLOSED": "1"},
        )
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    for case in sys.argv[1:] or CASES:
        with tempfile.TemporaryDirectory(prefix="xpflow-bench-") as top:
            CASES[case](Path(top))


if __name__ == "__main__":
    main()
