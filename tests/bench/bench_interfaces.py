"""Every built-in task, model and command, on generated ratings and on ten times as many.

Each task is timed by itself, in a workflow, on a worker and through the page's API; each command by itself, and as
the API's call where there is one. Rows are ranked by growth. `xpflow task` is the floor: the cost of starting.
Cases: the two numbers of users (default 500 5000).
"""
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import threading
import time
import urllib.request
from contextlib import contextmanager
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path
from typing import Iterator, Optional

from harness import XPFLOW, print_table, time_command

Seconds = dict[str, float]
# An id, its built-in, its inputs and its settings.
Step = tuple[str, str, dict[str, str], dict[str, str]]
# An id, its built-in, then inputs and settings as for `xpflow task`. An input is TASK.OUTPUT.
STEPS = """
data synthesize users={users} items=900 seed=7
clean preprocess ratings=data.ratings items=data.items normalize=min-max
folds folds ratings=clean.ratings
meta metafeatures train=folds.train pairs=folds.test
meta-content metafeatures train=folds.train items=data.items features=content
{models}
tune tune fit=folds.fit validation=folds.validation model=ease trials=5
switch switch primary=score-svd.scores fallback=score-baseline.scores train=folds.train of=scores
mix mix lists=recommend-ease.lists,recommend-popular.lists
rerank rerank lists=recommend-ease.lists items=data.items top_n=5
candidates candidates lists=recommend-ease.lists,recommend-popular.lists
features features train=folds.train pairs=folds.test scores=score-svd.scores,score-ease.scores users=meta.users \
items=meta.items hybrid=stream
ridge ridge table=features.table
optimize optimize table=features.table
indicators indicators fronts=optimize.front
decide decide front=optimize.front
predict predict table=features.table solution=decide.solution
evaluate evaluate lists=recommend-ease.lists train=folds.train test=folds.test metrics=ndcg@10,epc@10
evaluate-distances evaluate lists=recommend-ease.lists train=folds.train test=folds.test items=data.items \
metrics=epd@10,eild@10
evaluate-scores evaluate scores=score-svd.scores test=folds.test
evaluate-popular evaluate lists=recommend-popular.lists train=folds.train test=folds.test metrics=ndcg@10,epc@10
ci ci per_user=evaluate.per_user,evaluate-popular.per_user
compare compare per_user=evaluate.per_user,evaluate-popular.per_user
visualize visualize ratings=clean.ratings
report report intervals=ci.intervals front=optimize.front
evolve evolve command=./ones variables=64 population={tenth} generations=20
fetch fetch url={site}/generated.csv
simulate-readers simulate-readers corpus=corpus
digest digest reader={reader} inbox={reader}/inbox
"""
# In an order that gives each something to work on. `serve` and `worker` are timed until they listen.
COMMANDS = [
    "task",
    "status w.yaml",
    "graph w.yaml --format svg",
    "log",
    "runs",
    "why results/w/ci/intervals.csv",
    "run w.yaml ci",
    "diff 1 2",
    "export 1 -o ../crate",
    "pin 1",
    "gc --dry-run",
    "verify",
    "init",
    "manual schema",
    "reproduce 2",
    "accept w.yaml ci",
]
CALLS = {
    "status": "state?",
    "log": "instance?instance=ci",
    "runs": "runs?",
    "why": "lineage?instance=ci",
    "diff": "diff?before=1&after=1",
}
ENTRIES_PER_FEED = 125


def describe_tasks() -> dict[str, dict]:
    return {task["name"]: task for task in json.loads(time_command([XPFLOW, "task", "--json"]).output)["tasks"]}


def create_steps(users: int, site: str, reader: Path) -> list[Step]:
    tasks = describe_tasks()
    models = [
        choice["name"]
        for setting in tasks["score"]["settings"]
        if setting["name"] == "model"
        for choice in setting["choices"]
    ]
    lines = "".join(
        f"score-{name} score train=folds.train pairs=folds.test items=data.items model={name}\n"
        f"recommend-{name} recommend train=folds.train items=data.items model={name}\n"
        for name in models
    )
    steps = []
    text = STEPS.format(users=users, tenth=users // 10, site=site, models=lines, reader=reader)
    for line in filter(None, text.splitlines()):
        name, builtin, *pairs = line.split()
        given = dict(pair.split("=") for pair in pairs)
        inputs = {row["name"]: given.pop(row["name"]) for row in tasks[builtin]["inputs"] if row["name"] in given}
        steps.append((name, builtin, inputs, given))
    return steps


def check_coverage(timings: Seconds) -> None:
    names = re.findall(r"^  ([a-z]+)  ", time_command([XPFLOW, "--help"]).output, re.MULTILINE)
    builtins = {builtin for _, builtin, _, _ in create_steps(0, "", Path())}
    lacking = [*(set(describe_tasks()) - builtins), *({f"xpflow {name}" for name in names} - set(timings))]
    if lacking:
        sys.exit(f"not timed: {', '.join(sorted(lacking))}")


def generate_words(document: int) -> str:
    """On one of five topics."""
    return " ".join(
        "w" + "".join(chr(97 + (document % 5 * 400 + (document + 3) * k * k % 997) // 26**i % 26) for i in range(3))
        for k in range(150)
    )


def create_site(directory: Path, users: int) -> None:
    time_command([XPFLOW, "task", "synthesize", f"users={users}", "-o", directory])
    (directory / "ratings.csv").rename(directory / "generated.csv")
    for first in range(0, users // 2, ENTRIES_PER_FEED):
        entries = "".join(
            f"<item><title>Entry {n}</title><description>{generate_words(n)}</description></item>"
            for n in range(first, first + ENTRIES_PER_FEED)
        )
        (directory / f"{first}.xml").write_text(f"<rss><channel>{entries}</channel></rss>")


def reset_reader(reader: Path, sources: list[str]) -> None:
    """So that each digest is the first, and has as much to read."""
    shutil.rmtree(reader, ignore_errors=True)
    (reader / "profile").mkdir(parents=True)
    (reader / "profile/example.txt").write_text("Example\n" + generate_words(0))
    (reader / "sources.txt").write_text("\n".join(sources))


def create_project(directory: Path, steps: list[Step], users: int) -> Path:
    for document in range(users // 2):
        path = directory / f"corpus/topic{document % 5}/{document}.txt"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"Document {document}\n{generate_words(document)}")
    (directory / "ones").write_text("#!/bin/sh\nawk '{ print gsub(1, 1) }'\n")
    (directory / "ones").chmod(0o755)
    tasks = [
        {
            "id": name,
            "builtin": builtin,
            "with": settings,
            "inputs": {key: value.split(",") if "," in value else value for key, value in inputs.items()},
        }
        for name, builtin, inputs, settings in steps
    ]
    (directory / "w.yaml").write_text(json.dumps({"tasks": tasks}))
    return directory


@contextmanager
def start_server(directory: Path, *words: str) -> Iterator[str]:
    """Starts a worker or the page, and gives the address that it prints."""
    with subprocess.Popen(
        [XPFLOW, *words, "--listen=127.0.0.1:0"],
        cwd=directory,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    ) as server:
        try:
            yield next(found.group() for line in server.stdout if (found := re.search(r"http://\S+", line)))
        finally:
            server.terminate()


def get_attempt_seconds(directory: Path, whole: float) -> Seconds:
    attempts = json.loads(time_command([XPFLOW, "log", "--json"], directory).output)["attempts"]
    assert all(attempt["state"] == "ran" for attempt in attempts), directory
    return {**{attempt["task"]: attempt["seconds"] for attempt in attempts}, "(whole run)": whole}


def time_standalone(directory: Path, steps: list[Step]) -> Seconds:
    """Each task by itself, on the files that the workflow made."""
    ran = json.loads(time_command([XPFLOW, "status", "w.yaml", "--json"], directory).output)["tasks"]
    paths = {f"{task['task']}.{name}": path for task in ran for name, path in task["outputs"].items()}
    seconds = {}
    for name, builtin, inputs, settings in steps:
        files = {key: ",".join(paths.get(each, each) for each in value.split(",")) for key, value in inputs.items()}
        pairs = [f"{key}={value}" for key, value in {**files, **settings}.items()]
        seconds[name] = time_command([XPFLOW, "task", builtin, *pairs, "-o", "../alone"], directory).seconds
    return {**seconds, "(whole run)": sum(seconds.values())}


def time_through_api(directory: Path) -> Seconds:
    with start_server(directory, "serve", "w.yaml") as link:
        address, token = link.split("/")[2], re.search(r"[0-9a-f]{32}", link).group()

        def call_api(route: str, body: Optional[bytes] = None) -> dict:
            with urllib.request.urlopen(f"http://{address}/api/{route}&token={token}", body) as reply:
                return json.load(reply)

        began = time.perf_counter()
        call_api("run?", b"{}")
        while all(run["status"] == "running" for run in call_api("runs?")["runs"]):
            time.sleep(0.05)
        seconds = get_attempt_seconds(directory, time.perf_counter() - began)
        for command, route in CALLS.items():
            began = time.perf_counter()
            call_api(route)
            seconds[f"xpflow {command}"] = time.perf_counter() - began
    return seconds


def time_commands(directory: Path) -> Seconds:
    seconds = {}
    for line in COMMANDS:
        if line.startswith("accept"):
            workflow = json.loads((directory / "w.yaml").read_text())
            next(task for task in workflow["tasks"] if task["id"] == "ci")["with"]["level"] = 0.9
            (directory / "w.yaml").write_text(json.dumps(workflow))
        seconds["xpflow " + line.split()[0]] = time_command([XPFLOW, *line.split()], directory).seconds
    for line in ("serve w.yaml", "worker --dir=../idle"):
        began = time.perf_counter()
        with start_server(directory, *line.split()):
            seconds["xpflow " + line.split()[0]] = time.perf_counter() - began
    return seconds


def time_on_worker(directory: Path) -> Seconds:
    with start_server(directory.parent, "worker", "--dir=worker") as url:
        return get_attempt_seconds(
            directory, time_command([XPFLOW, "run", "w.yaml", "-j0", "--worker", url], directory).seconds
        )


def measure_interfaces(top: Path, users: int) -> dict[str, Seconds]:
    create_site(top / "site", users)
    quiet = type("Quiet", (SimpleHTTPRequestHandler,), {"log_message": lambda *_: None})
    roomy = type("Roomy", (HTTPServer,), {"request_queue_size": 64})  # the digest asks for several feeds at once
    with roomy(("127.0.0.1", 0), partial(quiet, directory=top / "site")) as site:
        threading.Thread(target=site.serve_forever, daemon=True).start()
        address = f"http://127.0.0.1:{site.server_port}"
        steps = create_steps(users, address, top / "reader")
        here, remote, page = (create_project(top / name, steps, users) for name in ("here", "remote", "page"))
        sources = [str(here / "corpus"), *(f"{address}/{feed.name}" for feed in sorted(top.glob("site/*.xml")))]
        ways = {
            "workflow": lambda: get_attempt_seconds(here, time_command([XPFLOW, "run", "w.yaml"], here).seconds),
            "alone": lambda: {**time_standalone(here, steps), **time_commands(here)},
            "worker": lambda: time_on_worker(remote),
            "API": lambda: time_through_api(page),
        }
        found = {}
        for way, run in ways.items():
            reset_reader(top / "reader", sources)
            found[way] = run()
        site.shutdown()
    check_coverage(found["alone"])
    return found


def main() -> None:
    os.environ["XPFLOW_TOKEN"] = os.urandom(16).hex()
    with tempfile.TemporaryDirectory() as first, tempfile.TemporaryDirectory() as second:
        sizes = [int(size) for size in sys.argv[1:]] or [500, 5000]
        small, large = measure_interfaces(Path(first), sizes[0]), measure_interfaces(Path(second), sizes[1])
    ways = ["alone", "workflow", "worker", "API"]
    rows = [
        [name, large["alone"][name] / seconds, seconds, *(large[way].get(name, "") for way in ways)]
        for name, seconds in small["alone"].items()
    ]
    print_table(
        ["Task or command", "Growth", "Small, alone, s", *(f"Large, {way}, s" for way in ways)],
        sorted(rows, key=lambda row: -row[1]),
    )


if __name__ == "__main__":
    main()
