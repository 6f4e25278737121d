"""Each algorithm of `optimize` beside pymoo's on the ZDT and DTLZ problems, which are the cases.

pymoo measures both sides, and evaluates our solutions afresh, so our problems and hypervolume are checked too.
pymoo has no weighted-sum search; its MOEA/D with that decomposition stands in.
Figures are medians. Some seeds lose part of a front, so each side has as many as its speed allows.
"""
import os
import statistics
import sys
import tempfile
import time
from typing import Any

from harness import XPFLOW_TASK, find_peer_program, print_table, time_command

GENERATIONS = {
    "zdt1": 120,
    "zdt2": 120,
    "zdt3": 120,
    "zdt4": 250,
    "zdt6": 250,
    "dtlz1": 250,
    "dtlz2": 100,
    "dtlz3": 600,
    "dtlz4": 100,
}
ALGORITHMS = ["nsga2", "age-moea", "nsga3", "moead", "spea2", "weighted-sum"]
SEEDS = 15
PEER_SEEDS = {"nsga2": 5, "age-moea": 5, "nsga3": 5, "moead": 3, "spea2": 5, "weighted-sum": 3}


def create_peer_algorithm(name: str, directions: Any) -> Any:
    from pymoo.algorithms.moo import age, moead, nsga2, nsga3, spea2
    from pymoo.decomposition.weighted_sum import WeightedSum

    size = len(directions)
    return {
        "nsga2": lambda: nsga2.NSGA2(size),
        "age-moea": lambda: age.AGEMOEA(size),
        "nsga3": lambda: nsga3.NSGA3(directions),
        "moead": lambda: moead.MOEAD(directions),
        "spea2": lambda: spea2.SPEA2(size),
        "weighted-sum": lambda: moead.MOEAD(directions, decomposition=WeightedSum()),
    }[name]()


def compare_algorithms(name: str, out: str) -> list[list[object]]:
    import numpy
    from pymoo.indicators.hv import HV
    from pymoo.optimize import minimize
    from pymoo.problems import get_problem
    from pymoo.util.ref_dirs import get_reference_directions

    problem = get_problem(name) if name.startswith("zdt") else get_problem(name, n_var=7 if name == "dtlz1" else 12)
    axes = problem.n_obj
    directions = get_reference_directions("das-dennis", axes, n_partitions=99 if axes == 2 else 12)
    hypervolume = HV(ref_point=numpy.full(axes, 1.1))
    rows: list[list[object]] = []
    for algorithm in ALGORITHMS:
        runs, peer_runs = [], []
        for seed in range(1, SEEDS + 1):
            ours = time_command(
                [
                    XPFLOW_TASK,
                    "optimize",
                    f"problem={name}",
                    f"algorithm={algorithm}",
                    f"seed={seed}",
                    f"population={len(directions)}",
                    f"generations={GENERATIONS[name]}",
                    "reference=" + ",".join(["-1.1"] * axes),
                    "-o",
                    out,
                ]
            )
            volume = hypervolume(
                problem.evaluate(numpy.loadtxt(f"{out}/front.csv", delimiter=",", skiprows=1, ndmin=2)[:, axes:])
            )
            reported = numpy.loadtxt(f"{out}/history.csv", delimiter=",", skiprows=1)[-1, 2]
            if abs(volume - reported) > 1e-9:
                sys.exit(f"{name}, {algorithm}: our hypervolume is {reported}, and pymoo makes it {volume}")
            runs.append((volume, ours.seconds))
        for seed in range(1, PEER_SEEDS[algorithm] + 1):
            began = time.perf_counter()
            found = minimize(
                problem, create_peer_algorithm(algorithm, directions), ("n_gen", GENERATIONS[name]), seed=seed
            )
            peer_runs.append((hypervolume(found.F), time.perf_counter() - began))
        own, peer = ([statistics.median(column) for column in zip(*side)] for side in (runs, peer_runs))
        rows.append([name, algorithm, f"{own[0]:.4f}", f"{peer[0]:.4f}", own[1], peer[1]])
    return rows


def main() -> None:
    if set(sys.argv[1:]) - set(GENERATIONS):
        sys.exit(f"the cases are {', '.join(GENERATIONS)}")
    python = find_peer_program("pymoo").resolve()
    if os.path.realpath(sys.executable) != str(python):
        os.execv(python, [python, *sys.argv])
    with tempfile.TemporaryDirectory() as out:
        for name in sys.argv[1:] or GENERATIONS:
            print_table(
                ["Problem", "algorithm", "hypervolume", "pymoo's", "s", "pymoo, s"], compare_algorithms(name, out)
            )


if __name__ == "__main__":
    main()
