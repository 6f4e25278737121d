"""push and pull against DVC and curl on one MinIO, and remote hits over a slow link. Needs root.

usage: bench_sharing.py [small] [large] [hits]
"""
import os
import random
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from harness import ROOT, XPFLOW, Timing, find_peer_program, print_table, time_command

sys.path.append(str(ROOT / "tests/sharing"))
import cache_servers  # noqa: E402

PROGRAM = Path(os.environ.get("XPFLOW_PROGRAM", XPFLOW))
FILE_COUNT, SMALL_SIZE, LARGE_MEBIBYTES, HIT_COUNT, LATENCY_MS = 10000, 4096, 2048, 10000, 50
COPY_WORKFLOW = "tasks: [{id: copy, command: 'cp -r ../data/. {out.o}', outputs: {o: d/}, ignore: [../data]}]"


def create_data(directory: Path, case: str) -> None:
    directory.mkdir(parents=True)
    generator = random.Random(1)
    for index in range(FILE_COUNT if case == "small" else 0):
        (directory / f"{index}.bin").write_bytes(generator.randbytes(SMALL_SIZE))
    if case == "large":
        with open(directory / "large.bin", "wb") as file:
            for _ in range(LARGE_MEBIBYTES):
                file.write(generator.randbytes(1 << 20))


def time_after_sync(command: list[object], directory: Path) -> Timing:
    os.sync()
    return time_command([str(word) for word in command], directory)


def time_xpflow(work: Path, url: str) -> list[Timing]:
    for name in "producer", "clone":
        (work / name).mkdir()
        (work / name / "w.yaml").write_text(COPY_WORKFLOW)
    time_command([PROGRAM, "run", "w.yaml"], work / "producer")
    timings = [
        time_after_sync([PROGRAM, verb, "w.yaml", "--remote-cache", url], work / name)
        for verb, name in (("push", "producer"), ("pull", "clone"))
    ]
    time_command(["diff", "-rq", work / "data", work / "clone/results/w/copy/d"])
    for name in "producer", "clone":
        shutil.rmtree(work / name)
    return timings


def time_curl(work: Path) -> list[Timing]:
    url = cache_servers.VARIABLES["AWS_ENDPOINT_URL"] + "/cache/curl.bin"
    upload = time_after_sync([*cache_servers.SIGNED_CURL, "-T", "data/large.bin", url], work)
    return [upload, time_after_sync([*cache_servers.SIGNED_CURL, "-o", "curl.bin", url], work)]


def time_dvc(work: Path, url: str) -> list[Timing]:
    dvc, producer, clone = find_peer_program("dvc", "dvc"), work / "dvc-producer", work / "dvc-clone"
    os.environ["PYTHONPATH"] = str(ROOT / "tests/bench/peer_dvc")
    producer.mkdir()
    (work / "data").rename(producer / "data")
    endpoint = cache_servers.VARIABLES["AWS_ENDPOINT_URL"]
    time_command([dvc, "init", "--no-scm"], producer)
    (producer / ".dvc/config").write_text(
        f"[core]\nno_scm = True\nremote = s3\nanalytics = false\ncheck_update = false\nsite_cache_dir = {work}/site\n"
        f"['remote \"s3\"']\nurl = {url}\nendpointurl = {endpoint}\n"
    )
    time_command([dvc, "add", "data"], producer)
    shutil.copytree(producer, clone, ignore=shutil.ignore_patterns("data", "cache", "tmp"))
    timings = [time_after_sync([dvc, "push"], producer), time_after_sync([dvc, "pull"], clone)]
    time_command(["diff", "-rq", producer / "data", clone / "data"])
    return timings


def compare_transfers(work: Path, case: str) -> None:
    create_data(work / "data", case)
    timings = {"xpflow": time_xpflow(work, f"s3://cache/xpflow-{case}")}
    if case == "large":
        timings["curl"] = time_curl(work)
    timings["DVC"] = time_dvc(work, f"s3://cache/dvc-{case}")
    rows = [[name, push.seconds, push.peak_mb, pull.seconds, pull.peak_mb] for name, (push, pull) in timings.items()]
    print_table([case, "Push, s", "Push, MB", "Pull, s", "Pull, MB"], rows)


def time_hits(work: Path, urls: dict[str, str]) -> None:
    """delay_proxy.py adds the latency, as not every kernel has netem."""
    workflow = f"params: {{n: {{range: [1, {HIT_COUNT}]}}}}\n"
    workflow += "tasks: [{id: a, command: 'echo {n} > {out.o}', outputs: {o: o}}]"
    for name in "producer", *urls:
        (work / name).mkdir(parents=True)
        (work / name / "w.yaml").write_text(workflow)
    time_command([PROGRAM, "run", "w.yaml"], work / "producer")
    rows = []
    for name, url in urls.items():
        time_command([PROGRAM, "push", "w.yaml", "--remote-cache", url], work / "producer")
        port = cache_servers.MINIO_PORT if url.startswith("s3:") else cache_servers.CACHE_SERVER_PORT
        proxy_command = [sys.executable, str(ROOT / "tests/bench/delay_proxy.py"), str(port), str(LATENCY_MS)]
        with subprocess.Popen(proxy_command, stdout=subprocess.PIPE, text=True) as proxy:
            assert proxy.stdout
            proxy_port = proxy.stdout.readline().strip()
            command = [str(PROGRAM), "run", "w.yaml", "--json", "--remote-cache"]
            command.append(url.replace(f":{port}", f":{proxy_port}"))
            os.sync()
            try:
                timing = time_command(command, work / name, {"AWS_ENDPOINT_URL": f"http://127.0.0.1:{proxy_port}"})
            finally:
                proxy.kill()
        assert timing.output.count('"reason_code":"pulled"') == HIT_COUNT
        rows.append([name, timing.seconds, timing.peak_mb])
    print_table([f"{HIT_COUNT} hits, {LATENCY_MS} ms", "Seconds", "MB"], rows)


def main() -> None:
    minio_program = find_peer_program("dvc", "minio")
    if not os.environ.get("XPFLOW_BENCH_NAMESPACE"):
        variables = os.environ | {"XPFLOW_BENCH_NAMESPACE": "1", "DVC_NO_ANALYTICS": "1"}
        os.execvpe("unshare", ["unshare", "--net", sys.executable, "-B", *sys.argv], variables)
    cache_servers.prepare_namespace()
    for case in sys.argv[1:] or ["small", "large", "hits"]:
        with tempfile.TemporaryDirectory() as directory:
            minio = cache_servers.Minio(minio_program, Path(directory, "minio"))
            server = cache_servers.CacheServer(PROGRAM, Path(directory, "server"))
            try:
                minio.start()
                server.start()
                if case == "hits":
                    time_hits(Path(directory, case), {"cache-server": server.url, "MinIO": minio.url})
                else:
                    compare_transfers(Path(directory, case), case)
            finally:
                minio.kill()
                server.kill()


if __name__ == "__main__":
    main()
