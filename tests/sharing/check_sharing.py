"""The scenarios of run.sh, each on every back end. Root produces the results, and `nobody` uses them."""
import json
import os
import random
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import cache_servers

WORK, MINIO = Path(sys.argv[1]), Path(sys.argv[2])
NOBODY = 65534
SEED = int(os.environ.get("XPFLOW_TEST_SEED", random.randrange(1 << 30)))
KILL_COUNT = 4
failures = []


def check(description, actual, expected):
    if actual != expected:
        failures.append(description)
    print(f"ok      {description}" if actual == expected else f"FAILED  {description}: {actual!r}, not {expected!r}")


class Checkout:
    def __init__(self, path, user=0):
        self.path, self.user, self.variables = path, user, {}
        if user:
            self.variables = {"HOME": str(path.parent), "XPFLOW_ENVIRONMENTS_DIR": str(path.parent / "environments")}

    def start(self, command):
        identity = {"user": self.user, "group": self.user, "extra_groups": []} if self.user else {}
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        return subprocess.Popen(command, cwd=self.path, env=os.environ | self.variables, **identity, **pipes)

    def run(self, *command):
        process = self.start(command)
        output, errors = process.communicate()
        if process.returncode:
            raise RuntimeError(f"{' '.join(command)} exited with {process.returncode}:\n{errors}")
        return output

    def list_executed(self, *arguments):
        instances = json.loads(self.run("xpflow", "run", "--json", *arguments))["tasks"]
        return [instance["task"] for instance in instances if instance["state"] != "cached"]

    def commit(self):
        (self.path / ".gitignore").write_text("results\nlogs\n__pycache__\nratings.csv\n")
        self.run("sh", "-c", "git init -q && git add . && git -c user.name=t -c user.email=t@example.com commit -qm 1")

    def clone(self):
        home = Path(tempfile.mkdtemp(dir=WORK))
        self.run("git", "clone", "-q", "--no-hardlinks", ".", str(home / "clone"))
        self.run("chown", "-R", f"{NOBODY}:{NOBODY}", str(home))
        return Checkout(home / "clone", NOBODY)

    def has_results_of(self, other):
        return subprocess.run(["diff", "-r", self.path / "results", other.path / "results"]).returncode == 0


def create_checkout(name):
    (WORK / name).mkdir(exist_ok=True)
    return Checkout(WORK / name)


def check_hybrid(name, server):
    producer, arguments = create_checkout("hybrid"), ["hybrid.yaml", "--set", "ratings=ratings.csv"]
    if not (producer.path / ".git").exists():
        producer.run("xpflow", "init", "hybrid")
        generator = random.Random(1)
        pairs = [(user, item) for user in range(60) for item in generator.sample(range(50), 20)]
        rows = "".join(f"{user},{item},{generator.randint(1, 5)}\n" for user, item in pairs)
        (producer.path / "ratings.csv").write_text("user,item,rating\n" + rows)
        producer.commit()
        producer.run("xpflow", "run", *arguments)
    producer.run("xpflow", "push", "--data", *arguments)
    clone = producer.clone()
    clone.run("xpflow", "pull", *arguments)
    check(f"{name}: hybrid.yaml executes nothing in a clone", clone.list_executed(*arguments), [])
    check(f"{name}: the clone has the same results", clone.has_results_of(producer), True)


def check_pytorch(name, server):
    producer = create_checkout("pytorch")
    if not (producer.path / ".git").exists():
        producer.commit()
    producer.run("xpflow", "push", "w.yaml")
    clone = producer.clone()
    check(f"{name}: the PyTorch sweep executes nothing in a clone", clone.list_executed("w.yaml"), [])
    check(f"{name}: the clone has the same models", clone.has_results_of(producer), True)
    check(f"{name}: the clone builds no environment", (clone.path.parent / "environments").exists(), False)
    origin = json.loads(clone.run("xpflow", "why", "results/w/train/seed=1/model.pt", "--json"))
    check(f"{name}: why names the producer", origin["user"], "root")
    # The namespace cannot reach conda-forge, so these tasks run in the producer's copy of the environment.
    environments = Path(os.environ["XPFLOW_ENVIRONMENTS_DIR"])
    for path in environments, *environments.iterdir():
        shutil.chown(path, NOBODY)
    clone.variables["XPFLOW_ENVIRONMENTS_DIR"] = str(environments)
    (clone.path / "settings.py").write_text("STEP_COUNT = 20\n")
    check(f"{name}: an edited module reruns its tasks", clone.list_executed("w.yaml", "--push"), ["train"] * 2)
    second_clone = producer.clone()
    (second_clone.path / "settings.py").write_text("STEP_COUNT = 20\n")
    check(f"{name}: the second user's push gives hits", second_clone.list_executed("w.yaml"), [])


KILL_WORKFLOW = """
params: {n: {range: [1, 20]}, version: [0]}
tasks:
  - {id: small, command: 'echo {version} {n} > {out.o}', outputs: {o: o}}
  - {id: large, command: 'seq -f {version}-%.0f 1000 > {out.o}; truncate -s 40M {out.o}', outputs: {o: o}}
  - {id: tree, command: 'seq -f {version}-%.0f 600 | split -l 1 - {out.o}/', outputs: {o: d/}}
"""


def interrupt_transfer(checkout, command, server, duration):
    """Kills `server`, or for None the client, at a random point of a transfer that takes about `duration`."""
    client = checkout.start(command)
    time.sleep(random.uniform(0, duration))
    (server or client).kill()
    client.communicate()
    if server:
        server.start()


def check_kills(name, server):
    producer = create_checkout(f"kills-{name}")
    (producer.path / "w.yaml").write_text(KILL_WORKFLOW)
    producer.commit()
    durations = {}
    for version in range(KILL_COUNT + 1):
        arguments = ["w.yaml", "--set", f"version={version}"]
        producer.run("xpflow", "run", *arguments)
        killed_server = server if server.process and version % 2 == 0 else None
        clone = producer.clone()
        for verb, checkout in ("push", producer), ("pull", clone):
            if version > 0:
                interrupt_transfer(checkout, ["xpflow", verb, *arguments], killed_server, durations[verb])
            if version > 0 and verb == "push":
                reader = producer.clone()
                reader.run("xpflow", "pull", *arguments)
                reader.run("xpflow", "run", *arguments)
                check(f"{name}: a killed push gives no wrong hit", reader.has_results_of(producer), True)
            start_time = time.monotonic()
            checkout.run("xpflow", verb, *arguments)
            durations.setdefault(verb, time.monotonic() - start_time)
        executed = clone.list_executed(*arguments, "--remote-cache", "none")
        check(f"{name}: round {version} loses nothing", (executed, clone.has_results_of(producer)), ([], True))
        clone.run("xpflow", "verify")


def check_pruning(name, server):
    """More than 1,000 entries fill several pages of an S3 listing."""
    producer = create_checkout("pruning")
    (producer.path / "w.yaml").write_text(
        "params: {n: {range: [1, 510]}}\ntasks: [{id: a, command: 'echo {n} > {out.o}', outputs: {o: o}}]"
    )
    producer.run("xpflow", "run", "w.yaml", "--push")
    other_user = Checkout(Path(tempfile.mkdtemp(dir=WORK)), NOBODY)
    shutil.chown(other_user.path, NOBODY)
    report = json.loads(other_user.run("xpflow", "prune", "--max-size", "0", "--data", "--json"))
    check(f"{name}: pruning removes every entry", report["removed"]["entries"] >= 510, True)
    report = json.loads(other_user.run("xpflow", "prune", "--max-size", "0", "--json"))
    check(f"{name}: no entry remains", report["removed"]["entries"] + report["kept"]["entries"], 0)


def check_signing(name, server):
    if name != "s3":
        return
    project = create_checkout("signing")
    (project.path / "rows").write_text("rows\n")
    endpoint = cache_servers.VARIABLES["AWS_ENDPOINT_URL"]
    project.run(*cache_servers.SIGNED_CURL, "-T", "rows", f"{endpoint}/cache/raw%20data/a%2Bb%3D%C3%A9.csv")
    (project.path / "w.yaml").write_text(
        "tasks: [{id: a, command: 'cp {in.d} {out.o}', inputs: {d: 's3://cache/raw data/a+b=é.csv'}, outputs: {o: o}}]"
    )
    (project.path / "config").write_text(
        f"[profile lab]\nendpoint_url = {endpoint}\naws_access_key_id = {cache_servers.ACCESS_KEY}\n"
        f"aws_secret_access_key = {cache_servers.SECRET_KEY}\n"
    )
    project.variables = {name: "" for name in cache_servers.VARIABLES if name != "AWS_ENDPOINT_URL"}
    project.variables |= {"AWS_PROFILE": "lab", "AWS_CONFIG_FILE": "config", "XPFLOW_REMOTE_CACHE": "s3://cache/a b+c"}
    project.run("xpflow", "run", "w.yaml", "--push")
    check("s3: a profile signs an input with special characters", project.run("cat", "results/w/a/o"), "rows\n")
    report = json.loads(project.run("xpflow", "prune", "--max-size=1G", "--json"))
    check("s3: a listing with special characters is signed", report["kept"]["entries"], 1)
    project.variables = {"AWS_SECRET_ACCESS_KEY": "wrong"}
    errors = project.start(["xpflow", "push", "w.yaml"]).communicate()[1]
    check("s3: a wrong secret is explained", "SignatureDoesNotMatch" in errors, True)


def main():
    scenarios = [check_hybrid, check_pytorch, check_kills, check_signing, check_pruning]
    selected = [globals()[f"check_{name}"] for name in sys.argv[3:]] or scenarios
    cache_servers.prepare_namespace()
    print(f"XPFLOW_TEST_SEED={SEED}")
    random.seed(SEED)
    servers = {
        "directory": cache_servers.Directory(WORK / "directory"),
        "https": cache_servers.CacheServer(WORK / "xpflow/bin/xpflow", WORK / "server"),
        "s3": cache_servers.Minio(MINIO, WORK / "minio"),
    }
    for name, server in servers.items():
        try:
            server.start()
            os.environ["XPFLOW_REMOTE_CACHE"] = server.url
            for scenario in selected:
                try:
                    scenario(name, server)
                except RuntimeError as error:
                    check(f"{name}: {scenario.__name__}", str(error), "no error")
        finally:
            server.kill()
    sys.exit(f"{len(failures)} failed" if failures else 0)


main()
