"""A run-time fan-out against the same static graph, and against a Snakemake checkpoint.

Cases: cold, noop and snakemake, each with an optional size, as in cold=100000. With XPFLOW_BENCH_DIR set, the
projects are kept there, so that a no-op can be timed again without its first run.
"""
import os
import sys
import tempfile
from pathlib import Path

from bench_engine import RUN, build_cold_run, create_inputs, format_row
from harness import print_table, time_command, time_side_by_side

STATIC_RUN = [*RUN, "--params", "static.yaml"]
WORKFLOW = """
params: {i: {from: list.ids}}
tasks:
  - {id: list, command: "seq 0 LAST > {out.ids}", outputs: {ids: ids.txt}}
  - id: copy
    command: cat {in.text} > {out.text}
    inputs: {text: "in/{i}.txt"}
    outputs: {text: out.txt}
  - id: all
    command: tail -n +2 {in.parts.index} | cut -d, -f2 | xargs cat > {out.text}
    inputs: {parts: copy.text}
    outputs: {text: all.txt}
    gather: [i]
"""
SNAKEFILE = """
def list_parts(wildcards):
    with checkpoints.list.get().output[0].open() as ids:
        return expand("out/{i}.txt", i=ids.read().split())

rule all:
    input: list_parts
    output: "all.txt"
    shell: "cat {input} > {output}"

checkpoint list:
    output: "ids.txt"
    shell: "seq 0 LAST > {output}"

rule copy:
    input: "in/{i}.txt"
    output: "out/{i}.txt"
    shell: "cat {input} > {output}"
"""


def create_project(directory: Path, count: int) -> Path:
    """With static.yaml, the same file has the same instances, and all are known before the run."""
    if not directory.exists():
        create_inputs(directory, count)
        (directory / "w.yaml").write_text(WORKFLOW.replace("LAST", str(count - 1)))
        (directory / "Snakefile").write_text(SNAKEFILE.replace("LAST", str(count - 1)))
        (directory / "static.yaml").write_text(f"i: {{range: [0, {count - 1}]}}\n")
    return directory


def benchmark_cold_run(top: Path, count: int) -> list[list[object]]:
    project = create_project(top / "project", count)
    runs = [build_cold_run(project, command, "results", ".xpflow") for command in (RUN, STATIC_RUN)]
    return [format_row(f"cold, {count:,} (static)", *time_side_by_side(1, *runs))]


def benchmark_no_op(top: Path, count: int) -> list[list[object]]:
    project = create_project(top / "project", count)
    time_command(RUN, project)
    timings = time_side_by_side(15, lambda: time_command(RUN, project), lambda: time_command(STATIC_RUN, project))
    return [format_row(f"no-op, {count:,} (static)", *timings)]


def benchmark_snakemake(top: Path, count: int) -> list[list[object]]:
    ours, theirs = create_project(top / "xpflow", count), create_project(top / "snakemake", count)
    snakemake = ["snakemake", "--cores", 2, "--quiet"]
    cold = time_side_by_side(
        1,
        build_cold_run(ours, RUN, "results", ".xpflow"),
        build_cold_run(theirs, list(snakemake), "out", "ids.txt", "all.txt", ".snakemake"),
    )
    if (ours / "results/w/all/all.txt").read_bytes() != (theirs / "all.txt").read_bytes():
        sys.exit("xpflow and Snakemake gathered different bytes")
    no_op = time_side_by_side(3, lambda: time_command(RUN, ours), lambda: time_command(snakemake, theirs))
    return [format_row(f"cold, {count:,} (Snakemake)", *cold), format_row(f"no-op, {count:,} (Snakemake)", *no_op)]


CASES = {
    "cold": (benchmark_cold_run, 10_000),
    "noop": (benchmark_no_op, 100_000),
    "snakemake": (benchmark_snakemake, 1_000),
}


def main() -> None:
    rows = []
    with tempfile.TemporaryDirectory(prefix="xpflow-bench-") as scratch:
        for argument in sys.argv[1:] or CASES:
            case, _, size = argument.partition("=")
            benchmark, count = CASES[case][0], int(size or CASES[case][1])
            rows += benchmark(Path(os.environ.get("XPFLOW_BENCH_DIR", scratch)) / f"{case}-{count}", count)
    print_table(["Case (peer)", "Fan-out s", "Peer s", "Time ratio", "Fan-out MB", "Peer MB"], rows)


if __name__ == "__main__":
    main()
