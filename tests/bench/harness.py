"""What the benchmarks share: finding programs and peers, timing side by side, and reporting."""
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Callable, Optional, Sequence, Union

ROOT = Path(__file__).resolve().parents[2]
SHARED = ROOT.parent / "shared"
XPFLOW = ROOT / "build/bin/xpflow"
XPFLOW_TASK = ROOT / "build/bin/xpflow-task"
PEER_PACKAGES = {
    "pymoo": ["pymoo", "numba", "scipy", "pandas", "scikit-learn"],
    "optuna": ["optuna", "scikit-learn", "libblas=*=*openblas"],
    "pytorch": ["pytorch-cpu", "numpy"],
    "surprise": ["scikit-surprise"],
    "cctools": ["ndcctools"],
    "dvc": ["dvc>=3", "pygtrie=2.5", "s3fs", "minio-server"],
}
Command = Sequence[Union[str, Path, int, float]]


@dataclass
class Timing:
    seconds: float
    peak_mb: float
    output: str


def find_peer_program(environment: str, program: str = "python") -> Path:
    """A program from one of the peers' conda-forge environments, which is made on first use."""
    prefix = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "xpflow-bench" / environment
    if not prefix.exists():
        if not shutil.which("micromamba"):
            sys.exit(f"this benchmark installs its peer ({environment}) with micromamba, which is not on PATH")
        subprocess.run(
            ["micromamba", "create", "-qy", "-p", str(prefix), "-c", "conda-forge", *PEER_PACKAGES[environment]],
            check=True,
        )
    return prefix / "bin" / program


def get_shared_path(relative: str) -> Path:
    path = SHARED / relative
    if not path.exists():
        sys.exit(f"this benchmark needs ../shared/{relative}")
    return path


def time_command(command: Command, cwd: Optional[Path] = None, env: Optional[dict[str, str]] = None) -> Timing:
    """Wall time and peak resident memory of a whole process, which must succeed."""
    # A child's own peak starts from its parent's, so GNU time, which is small, stands in between.
    with tempfile.NamedTemporaryFile("r") as peak, tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile(
        "w+"
    ) as errors:
        words = ["/usr/bin/time", "-f", "%M", "-o", peak.name, *map(str, command)]
        began = time.perf_counter()
        status = subprocess.call(words, cwd=cwd, env={**os.environ, **(env or {})}, stdout=out, stderr=errors)
        seconds = time.perf_counter() - began
        out.seek(0)
        errors.seek(0)
        if status != 0:
            sys.exit(f"{' '.join(words[5:])} exited with {status}:\n{errors.read()[-2000:]}")
        return Timing(seconds, int(peak.read()) / 1024, out.read())


def time_side_by_side(rounds: int, *contenders: Callable[[], Timing]) -> list[Timing]:
    """Takes turns, so that a busy moment hits all alike. Gives each one's median time and greatest memory."""
    results = zip(*[[contender() for contender in contenders] for _ in range(rounds)])
    return [
        Timing(statistics.median(t.seconds for t in times), max(t.peak_mb for t in times), times[-1].output)
        for times in results
    ]


def print_table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    """Markdown, as the figures stand in docs/performance.md."""
    for row in (header, ["---"] * len(header), *rows):
        print(
            "| "
            + " | ".join(f"{cell:.3g}" if isinstance(cell, float) else str(cell).replace("|", "\\|") for cell in row)
            + " |"
        )
    print(flush=True)
