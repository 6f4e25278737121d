"""Kills examples/sequential at five random steps, and compares the result with that of an uninterrupted run.

usage: resume_example.py [--slurm] [--seed N]

xpflow, and a python3 that has torch, must be on PATH. With --slurm, one kill cancels the task's Slurm job.
"""
import argparse
import json
import os
import random
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

EXAMPLE = Path(__file__).resolve().parents[2] / "examples" / "sequential"
CHECKPOINT_INTERVAL, STEP_COUNT = 25, 600
TIMEOUT_SECONDS = 240
failure_count = 0


def check(is_true, description):
    global failure_count
    failure_count += not is_true
    print(f"{'ok' if is_true else 'FAILED':7} sequential: {description}", flush=True)


def find_descendants(pid):
    children = subprocess.run(["pgrep", "-P", str(pid)], capture_output=True, text=True).stdout.split()
    return [descendant for child in map(int, children) for descendant in [child, *find_descendants(child)]]


class Project:
    def __init__(self, directory):
        self.directory = Path(shutil.copytree(EXAMPLE, directory, ignore=shutil.ignore_patterns(".*", "results")))
        self.process = None

    def start_run(self, *options):
        self.process = subprocess.Popen(["xpflow", "run", "workflow.yaml", "--json", *options], cwd=self.directory,
                                        stdout=subprocess.PIPE, text=True)

    def wait_for_run(self):
        output, _ = self.process.communicate(timeout=TIMEOUT_SECONDS)
        self.process = None
        return output

    def run_to_completion(self):
        """Returns the number of instances that ran."""
        self.start_run()
        report = json.loads(self.wait_for_run())
        assert report["failed"] == report["skipped"] == 0, report
        return report["ran"]

    def read_attempt_steps(self):
        """Returns the steps that each attempt has printed, for those that have printed any."""
        logs = sorted(self.directory.glob(".xpflow/logs/*/train*.out"), key=lambda log: (int(log.parent.name), log))
        attempts = [[int(step) for step in re.findall(r"step (\d+):", log.read_text())] for log in logs]
        return [steps for steps in attempts if steps]

    def wait_for_step(self, step, attempt_count):
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while len(attempts := self.read_attempt_steps()) < attempt_count or attempts[-1][-1] < step:
            assert self.process.poll() is None and time.monotonic() < deadline, f"step {step} was not reached"
            time.sleep(0.02)

    def read_results(self):
        results = self.directory / "results"
        return {path.relative_to(results): path.read_bytes() for path in results.rglob("*") if path.is_file()}

    def edit_script(self):
        script = self.directory / "train.py"
        script.write_text(script.read_text().replace("LEARNING_RATE = 0.003", "LEARNING_RATE = 0.002"))

    def stop_run(self):
        if self.process:
            kill_coordinator(self)


def kill_coordinator(project):
    project.process.kill()
    project.wait_for_run()


def interrupt_coordinator(project):
    project.process.send_signal(signal.SIGINT)
    project.wait_for_run()


def kill_task(project):
    for pid in find_descendants(project.process.pid):
        if b"train.py" in Path(f"/proc/{pid}/cmdline").read_bytes():
            os.kill(pid, signal.SIGKILL)
    project.wait_for_run()


def cancel_slurm_job(project):
    """The run goes on, in a new job."""
    subprocess.run(["scancel", "--me"], check=True)


def check_kills(project, clean_results, generator, uses_slurm):
    kills = [kill_coordinator, kill_task, cancel_slurm_job if uses_slurm else kill_coordinator,
             interrupt_coordinator, kill_coordinator]
    steps = sorted(generator.sample(range(1, STEP_COUNT * 2 // 3), len(kills)))
    for attempt_count, (kill, step) in enumerate(zip(kills, steps), 1):
        if not project.process:
            project.start_run(*(["--executor", "slurm"] if kill is cancel_slurm_job else []))
        project.wait_for_step(step, attempt_count)
        kill(project)
    project.run_to_completion()
    attempts = project.read_attempt_steps()
    check(len(attempts) == len(kills) + 1, f"{len(attempts)} attempts for {len(kills)} kills")
    for kill, killed, resumed in zip(kills, attempts, attempts[1:]):
        repeated_count = killed[-1] - resumed[0] + 1
        check(repeated_count <= CHECKPOINT_INTERVAL,
              f"{kill.__name__} at step {killed[-1]} repeats {max(repeated_count, 0)} steps")
    check(project.read_results() == clean_results, "the results are those of an uninterrupted run")
    check(project.run_to_completion() == 0, "the next run executes nothing")
    check(not list(project.directory.glob(".xpflow/checkpoints/*")), "the checkpoint is deleted")


def check_edit(project, clean_project, unedited_results, generator):
    project.start_run()
    project.wait_for_step(generator.randrange(CHECKPOINT_INTERVAL + 1, STEP_COUNT // 2), 1)
    kill_coordinator(project)
    for edited_project in (project, clean_project):
        edited_project.edit_script()
        edited_project.run_to_completion()
    check(project.read_results() == clean_project.read_results() != unedited_results,
          "an edit between attempts gives the results of a clean run")


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--slurm", action="store_true")
    parser.add_argument("--seed", type=int, default=random.randrange(10 ** 6))
    args = parser.parse_args()
    print(f"sequential: --seed {args.seed}", file=sys.stderr)
    generator = random.Random(args.seed)
    with tempfile.TemporaryDirectory() as directory:
        projects = clean, killed, edited, clean_edited = [Project(f"{directory}/{index}") for index in range(4)]
        try:
            clean.run_to_completion()
            check_kills(killed, clean.read_results(), generator, args.slurm)
            if not args.slurm:
                check_edit(edited, clean_edited, clean.read_results(), generator)
        finally:
            for project in projects:
                project.stop_run()
    sys.exit(failure_count > 0)


if __name__ == "__main__":
    main()
