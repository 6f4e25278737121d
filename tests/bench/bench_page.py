"""The experiment page at 100,000 instances, in Chromium. Cases: open, run, compare. Run `./dev test-page` first."""
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from typing import Callable, Iterator

from harness import ROOT, XPFLOW, Timing, print_table, time_side_by_side, time_command

# Instances with the same command run once and share the result, so that all are up to date without 100,000 processes.
WORKFLOW = """
params: {a: {range: [1, 1000]}, b: {range: [1, 100]}, c: [1, 2, 3, 4]}
tasks:
  - id: many
    command: echo {b} > {out.x}
    outputs: {x: x.txt}
    timeout: "1{a}"
    publish: false
"""
RUN = [XPFLOW, "run", "w.yaml", "-q", "-j", 2]
Visit = Callable[..., list[float]]


@contextmanager
def start_browser() -> Iterator[Visit]:
    with subprocess.Popen(
        ["node", ROOT / "tests/ui/bench_driver.js"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as process:

        def visit_url(link: str, view: str = "") -> list[float]:
            print(f"{link} many {view}" if link else "", file=process.stdin, flush=True)
            return [float(word) for word in process.stdout.readline().split()]

        yield visit_url


@contextmanager
def start_web_ui(directory: Path, visit: Visit, view: str = "") -> Iterator[list[float]]:
    """A new server, and a tab that shows the task's instances."""
    with subprocess.Popen(
        [XPFLOW, "serve", "w.yaml", "--listen", "127.0.0.1:0"],
        cwd=directory,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        text=True,
    ) as server:
        try:
            yield visit(server.stdout.readline().strip(), view)
            visit("")
        finally:
            server.terminate()


def time_page_load(directory: Path, visit: Visit) -> None:
    def format_row(case: str) -> list:
        times = []
        for _ in range(5):
            with start_web_ui(directory, visit) as seconds:
                times.append(seconds)
        return [case, *map(statistics.median, zip(*times))]

    rows = [format_row("never run")]
    time_command(RUN, directory)
    print_table(["100,000 instances", "graph (s)", "states and list (s)"], [*rows, format_row("all up to date")])


def time_run(directory: Path, visit: Visit) -> None:
    """A run of trivial tasks wants both cores, and the browser is on the same two: the worst case."""
    (directory / "w.yaml").write_text(WORKFLOW + "  - {id: busy, command: 'true {a} {c}', cache: false}\n")
    time_command([*RUN, "many"], directory)

    def time_run_with_ui(view: str) -> Timing:
        with start_web_ui(directory, visit, view):
            time.sleep(0.3)
            return time_command(RUN, directory)

    alone, *shown = time_side_by_side(
        3, lambda: time_command(RUN, directory), lambda: time_run_with_ui(""), lambda: time_run_with_ui("compare")
    )
    print_table(
        ["100,000 cached, 4,000 trivial tasks", "alone (s)", "with the page open (s)", "ratio"],
        [
            [view, alone.seconds, timing.seconds, timing.seconds / alone.seconds]
            for view, timing in zip(["Experiment", "Compare"], shown)
        ],
    )


def time_comparison(directory: Path, visit: Visit) -> None:
    time_command(RUN, directory)
    times = []
    for _ in range(3):
        with start_web_ui(directory, visit, "compare") as seconds:
            times.append(seconds)
    print_table(
        ["100,000 instances", "first table (s)", "sort (s)", "group (s)"],
        [["Compare", *map(statistics.median, zip(*times))]],
    )


CASES = {"open": time_page_load, "run": time_run, "compare": time_comparison}

if __name__ == "__main__":
    with start_browser() as visit_link:
        for name in sys.argv[1:] or CASES:
            with tempfile.TemporaryDirectory() as scratch:
                (Path(scratch) / "w.yaml").write_text(WORKFLOW)
                CASES[name](Path(scratch), visit_link)
