"""The engine against ninja and Snakemake. Cases: cold, noop, huge, python."""
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Callable

from harness import XPFLOW, Timing, print_table, time_side_by_side, time_command

# xpflow starts these without a shell.
COMMANDS = {
    "cp IN OUT": "cp {0} {1}",
    "cat IN > OUT": "cat {0} > {1}",
    "sort IN | uniq > OUT": "sort {0} | uniq > {1}",
    "cp IN OUT && cat IN >> OUT": "cp {0} {1} && cat {0} >> {1}",
}
RUN = [XPFLOW, "run", "w.yaml", "-j", 2]
NINJA = ["ninja", "-j", 2]


def create_inputs(directory: Path, count: int) -> None:
    (directory / "in").mkdir(parents=True)
    for i in range(count):
        (directory / f"in/{i}.txt").write_text(f"input {i}\n")


def copy_projects(top: Path, count: int, command: str) -> tuple[Path, Path]:
    """Each task copies its own input; then one task gathers them all."""
    ours, theirs = top / "xpflow", top / "ninja"
    for directory in (ours, theirs):
        create_inputs(directory, count)
    (ours / "w.yaml").write_text(
        f"""
params: {{i: {{range: [0, {count - 1}]}}}}
tasks:
  - id: copy
    command: {command.format("{in.text}", "{out.text}")}
    inputs: {{text: "in/{{i}}.txt"}}
    outputs: {{text: out.txt}}
  - id: all
    command: tail -n +2 {{in.parts.index}} | cut -d, -f2 | xargs cat > {{out.text}}
    inputs: {{parts: copy.text}}
    outputs: {{text: all.txt}}
    gather: [i]
"""
    )
    builds = "".join(f"build out/{i}.txt: copy in/{i}.txt\n" for i in range(count))
    parts = " ".join(f"out/{i}.txt" for i in range(count))
    (theirs / "build.ninja").write_text(
        f"rule copy\n  command = {command.format('$in', '$out')}\n"
        "rule all\n  command = xargs cat < parts > $out\n  rspfile = parts\n  rspfile_content = $in\n"
        f"{builds}build all.txt: all {parts}\n"
    )
    return ours, theirs


def build_cold_run(directory: Path, command: list, *made: str) -> Callable[[], Timing]:
    def build_run() -> Timing:
        # Moved and not deleted: ext4 is slow to make files where it has just freed inodes.
        aside = Path(tempfile.mkdtemp(dir=directory.parent))
        for name in made:
            if (directory / name).exists():
                (directory / name).rename(aside / name)
        subprocess.run(["sync", "-f", directory], check=True)
        return time_command(command, directory)

    return build_run


def format_row(case: str, ours: Timing, theirs: Timing) -> list:
    return [
        case,
        ours.seconds,
        theirs.seconds,
        ours.seconds / theirs.seconds,
        round(ours.peak_mb),
        round(theirs.peak_mb),
    ]


def time_no_op(ours: Path, theirs: Path, peer: list, rounds: int) -> list[Timing]:
    time.sleep(0.1)
    assert '"ran":0,' in time_command([*RUN, "--json"], ours).output
    return time_side_by_side(rounds, lambda: time_command(RUN, ours), lambda: time_command(peer, theirs))


def benchmark_cold_run(top: Path) -> list:
    rows = []
    for name, command in COMMANDS.items():
        ours, theirs = copy_projects(Path(tempfile.mkdtemp(dir=top)), 1000, command)
        times = time_side_by_side(
            7,
            build_cold_run(ours, RUN, ".xpflow", "results"),
            build_cold_run(theirs, NINJA, "out", "all.txt", ".ninja_log"),
        )
        rows.append(format_row(f"cold, 1,000 of `{name}`", *times))
    return rows


def benchmark_copies(top: Path, count: int) -> list:
    ours, theirs = copy_projects(top, count, COMMANDS["cp IN OUT"])
    return [
        format_row(f"cold, {count:,} of `cp IN OUT`", time_command(RUN, ours), time_command(NINJA, theirs)),
        format_row(f"no-op, {count:,}", *time_no_op(ours, theirs, NINJA, 9)),
    ]


def benchmark_python(top: Path) -> list:
    count, python = 1000, "/usr/bin/python3"
    ours, theirs = top / "xpflow", top / "snakemake"
    for directory in (ours, theirs):
        directory.mkdir()
        (directory / "task.py").write_text("import sys, numpy\nprint(numpy.sqrt(int(sys.argv[1])))\n")
    (ours / "w.yaml").write_text(
        f"params: {{i: {{range: [1, {count}]}}}}\ntasks:\n  - id: root\n"
        f"    command: {python} task.py {{i}} > {{out.x}}\n    outputs: {{x: x.txt}}\n"
    )
    (theirs / "Snakefile").write_text(
        f'rule all:\n    input: expand("out/{{i}}.txt", i=range(1, {count + 1}))\n'
        f'rule root:\n    input: "task.py"\n    output: "out/{{i}}.txt"\n'
        f'    shell: "{python} task.py {{wildcards.i}} > {{output}}"\n'
    )
    snakemake = ["snakemake", "--cores", 2]
    return [
        format_row(
            "cold, 1,000 that import NumPy (Snakemake)", time_command(RUN, ours), time_command(snakemake, theirs)
        ),
        format_row("no-op, 1,000 that import NumPy (Snakemake)", *time_no_op(ours, theirs, snakemake, 5)),
    ]


CASES = {
    "cold": benchmark_cold_run,
    "noop": lambda top: benchmark_copies(top, 10_000),
    "huge": lambda top: benchmark_copies(top, 100_000),
    "python": benchmark_python,
}


def main() -> None:
    rows = []
    for case in sys.argv[1:] or CASES:
        top = Path(tempfile.mkdtemp(prefix="xpflow-bench-"))
        try:
            rows += CASES[case](top)
        finally:
            shutil.rmtree(top)
    print_table(["Case (peer: ninja unless named)", "xpflow s", "Peer s", "Time ratio", "xpflow MB", "Peer MB"], rows)


if __name__ == "__main__":
    main()
