"""MinIO and `xpflow cache-server` on loopback, for the tests and the benchmark. Use a private network namespace."""
import json
import os
import socket
import subprocess
import time
from pathlib import Path
from typing import Optional

MINIO_PORT, CACHE_SERVER_PORT = 9000, 5060
ACCESS_KEY, SECRET_KEY, WRITE_TOKEN = "test-key", "test-secret", "test-write-token"
VARIABLES = {
    "AWS_ENDPOINT_URL": f"http://127.0.0.1:{MINIO_PORT}",
    "AWS_ACCESS_KEY_ID": ACCESS_KEY,
    "AWS_SECRET_ACCESS_KEY": SECRET_KEY,
    "AWS_EC2_METADATA_DISABLED": "true",
    "XPFLOW_CACHE_TOKEN": WRITE_TOKEN,
}
SIGNED_CURL = ["curl", "-fsS", "--aws-sigv4", "aws:amz:us-east-1:s3", "-u", f"{ACCESS_KEY}:{SECRET_KEY}"]
SIGNED_CURL += ["-H", "x-amz-content-sha256: UNSIGNED-PAYLOAD"]


def prepare_namespace() -> None:
    if [name for _, name in socket.if_nameindex() if name.startswith(("en", "eth", "wl"))]:
        raise SystemExit("start this with `unshare --net`")
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    for name in list(os.environ):
        if name.startswith("AWS_") or name.lower().endswith("_proxy"):
            del os.environ[name]
    os.environ.update(VARIABLES)


class Server:
    url = ""
    process: Optional["subprocess.Popen[bytes]"] = None

    def start(self) -> None:
        """A directory needs no process."""

    def kill(self) -> None:
        if self.process:
            self.process.kill()
            self.process.wait()


class Directory(Server):
    def __init__(self, directory: Path) -> None:
        directory.mkdir()
        directory.chmod(0o777)
        self.url = str(directory)


class Minio(Server):
    url = "s3://cache/team"

    def __init__(self, program: Path, directory: Path) -> None:
        self.command = [str(program), "server", "--quiet", "--address", f"127.0.0.1:{MINIO_PORT}", str(directory)]
        self.command += ["--certs-dir", f"{directory}-certificates"]
        (directory / "cache").mkdir(parents=True)

    def start(self) -> None:
        settings = {"MINIO_UPDATE": "off", "MINIO_BROWSER": "off", "MINIO_CALLHOME_ENABLE": "off"}
        settings |= {"MINIO_ROOT_USER": ACCESS_KEY, "MINIO_ROOT_PASSWORD": SECRET_KEY}
        self.process = subprocess.Popen(
            self.command, env=os.environ | settings, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        )
        deadline = time.monotonic() + 120
        while subprocess.run([*SIGNED_CURL, VARIABLES["AWS_ENDPOINT_URL"] + "/cache/"], capture_output=True).returncode:
            if time.monotonic() > deadline or self.process.poll() is not None:
                raise SystemExit("MinIO did not start")
            time.sleep(0.2)


class CacheServer(Server):
    def __init__(self, program: Path, directory: Path) -> None:
        self.command = [str(program), "cache-server", str(directory), "--tls", "--json"]

    def start(self) -> None:
        self.process = subprocess.Popen(
            self.command,
            env=os.environ | {"XPFLOW_CACHE_WRITE_TOKEN": WRITE_TOKEN},
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        )
        assert self.process.stdout
        self.url = json.loads(self.process.stdout.readline())["url"]
