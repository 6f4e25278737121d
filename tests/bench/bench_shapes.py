"""Awkward shapes, each at a tenth of its size and in full, beside the floor: the same work by plain tools.

Cases: files, big, directory, gather, chain, million, history.
"""
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from bench_workers import TOKEN, workers
from harness import XPFLOW, Timing, print_table, time_command

RUN = [XPFLOW, "run", "w.yaml", "-q", "-j", 2]
Measures = dict[str, Timing]


def run_shell(directory: Path, code: str) -> Timing:
    return time_command(["sh", "-c", code], directory)


def time_warm_no_op(directory: Path) -> Timing:
    time.sleep(0.1)
    assert '"ran":0,' in time_command([*RUN, "--json"], directory).output
    return time_command(RUN, directory)


def time_each_interface(directory: Path, floor: str, *prepared: str) -> Measures:
    """The `prepared` tasks are run beforehand, and not timed."""

    def reset_project() -> None:
        aside = Path(tempfile.mkdtemp(dir=directory.parent))
        for made in (directory / ".xpflow", directory / "results"):
            if made.exists():
                made.rename(aside / made.name)
        if prepared:
            time_command([*RUN, *prepared], directory)
        run_shell(directory, "sync -f .")

    reset_project()
    measures = {"cold": time_command(RUN, directory), "no-op": time_warm_no_op(directory)}
    reset_project()
    with workers(directory.parent, 1) as (worker,):
        measures["on a worker"] = time_command(
            [XPFLOW, "run", "w.yaml", "-q", "-j0", "--worker", worker.url], directory, TOKEN
        )
    run_shell(directory, "sync -f .")
    return {**measures, "floor": run_shell(directory, floor)}


def write_single_task(directory: Path, command: str, inputs: str, output: str) -> None:
    (directory / "w.yaml").write_text(
        f"tasks:\n  - id: t\n    command: {command}\n    inputs: {{{inputs}}}\n    outputs: {{x: {output}}}\n"
    )


def create_many_files(directory: Path, size: int) -> Measures:
    """a directory input of {:,} small files"""
    run_shell(directory, f"mkdir data && cd data && seq {size} | split -l 1 -a 5")
    write_single_task(directory, "find {in.d} -type f | xargs cat > {out.x}", "d: data", "x")
    return time_each_interface(
        directory, "find data -type f | xargs sha256sum > sums && find data -type f | xargs cat > x"
    )


def create_large_file(directory: Path, size: int) -> Measures:
    """one file of {:,} MB in and out"""
    run_shell(directory, f"yes 0123456789 | head -c {size}M > data")
    write_single_task(directory, "cp {in.d} {out.x}", "d: data", "x")
    return time_each_interface(directory, "cp data x && openssl sha256 data x && sync x")


def create_directory_output(directory: Path, size: int) -> Measures:
    """a directory output of {:,} files"""
    write_single_task(directory, f"cd {{out.x}} && seq {size} | split -l 1 -a 5", "", "x/")
    return time_each_interface(directory, f"mkdir x && cd x && seq {size} | split -l 1 -a 5 && cp -r ../x ../copy")


def create_wide_gather(directory: Path, size: int) -> Measures:
    """the last task of a {:,}-way gather"""
    (directory / "w.yaml").write_text(
        f"params: {{i: {{range: [1, {size}]}}}}\ntasks:\n"
        "  - {id: one, command: 'seq {i} {i} > {out.x}', outputs: {x: x}}\n"
        "  - {id: all, command: 'cat {in.x} > {out.x}', inputs: {x: one.x}, outputs: {x: x}, gather: i}\n"
    )
    return time_each_interface(directory, "cat results/w/one/*/x > x && sha256sum x", "one")


def create_deep_chain(directory: Path, size: int) -> Measures:
    """a chain {:,} deep"""
    (directory / "f0").write_text("start\n")
    tasks = "".join(
        f"  - {{id: t{i}, command: 'sed s/$^/{i}/ {{in.x}} > {{out.x}}', outputs: {{x: x}},"
        f" inputs: {{x: {f't{i - 1}.x' if i > 1 else 'f0'}}}}}\n"
        for i in range(1, size + 1)
    )
    (directory / "w.yaml").write_text("tasks:\n" + tasks)
    return time_each_interface(directory, f'for i in $(seq {size}); do sh -c "sed s/x/y/ f$((i - 1)) > f$i"; done')


def create_million_instances(directory: Path, size: int) -> Measures:
    """{:,} instances, planned"""
    (directory / "w.yaml").write_text(
        f"params: {{a: {{range: [1, 1000]}}, b: {{range: [1, {size // 1000}]}}}}\n"
        "tasks: [{id: t, command: 'seq {a} {b} > {out.x}', outputs: {x: x}}]\n"
    )
    return {
        "graph": time_command([XPFLOW, "graph", "w.yaml"], directory),
        "status": time_command([XPFLOW, "status", "w.yaml"], directory),
        "run one": time_command([*RUN, "t/a=1,b=1"], directory),
    }


def create_long_history(directory: Path, size: int) -> Measures:
    """{:,} past runs, each after an edit"""
    (directory / "w.yaml").write_text(
        "params: {i: {range: [1, 5]}}\n" "tasks: [{id: t, command: 'sh step.sh {i} > {out.x}', outputs: {x: x}}]\n"
    )
    for i in range(size):
        (directory / "step.sh").write_text(f"echo {i} $1\n")
        subprocess.run(list(map(str, RUN)), cwd=directory, check=True)
    measures = {"no-op": time_warm_no_op(directory)}
    (directory / "step.sh").write_text("echo new $1\n")
    measures["edit and run"] = time_command(RUN, directory)
    for command in (
        ["log", "t"],
        ["runs"],
        ["why", "results/w/t/i=1/x"],
        ["diff", 1, size],
        ["gc", "--dry-run"],
        ["verify"],
    ):
        measures[command[0]] = time_command([XPFLOW, *command], directory)
    return measures


CASES = {
    "files": (create_many_files, 100_000),
    "big": (create_large_file, 5000),
    "folder": (create_directory_output, 50_000),
    "gather": (create_wide_gather, 10_000),
    "chain": (create_deep_chain, 10_000),
    "million": (create_million_instances, 1_000_000),
    "history": (create_long_history, 1000),
}


def measure_workload(case: str, size: int) -> Measures:
    with tempfile.TemporaryDirectory(prefix="xpflow-bench-") as top:
        return CASES[case][0](Path(tempfile.mkdtemp(dir=top)), size)


def main() -> None:
    rows = []
    for case in sys.argv[1:] or CASES:
        function, size = CASES[case]
        small, full = measure_workload(case, size // 10), measure_workload(case, size)
        for i, step in enumerate(full):
            rows.append(
                [
                    "" if i else function.__doc__.format(size),
                    step,
                    small[step].seconds,
                    full[step].seconds,
                    full[step].seconds / small[step].seconds,
                    round(full[step].peak_mb),
                ]
            )
    print_table(["Shape", "Step", "A tenth, s", "Full, s", "Growth", "Full, MB"], rows)


if __name__ == "__main__":
    main()
