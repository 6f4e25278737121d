"""Publishes two versions of a program `greet` in DIRECTORY, and serves them on loopback until it is killed.

They come as a conda channel (/channel), a Python index (/simple) and an OCI registry (/v2). Each image is also
unpacked in DIRECTORY/rootVERSION. It prints its port.
"""
import contextlib
import functools
import gzip
import hashlib
import http.server
import io
import json
import os
import re
import shutil
import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path

VERSIONS = (1, 2)
MANIFEST_TYPE = "application/vnd.oci.image.manifest.v1+json"
IMAGE_PROGRAMS = ("bash", "cat", "sleep", "touch", "wc", "ls")


def write_file(path, data):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data if isinstance(data, bytes) else data.encode())
    return path


def format_script(version):
    return f'#!/bin/bash\necho "version {version}$SUFFIX"\n'


def write_conda_channel(directory):
    records = {}
    for version in VERSIONS:
        index = {"name": "greet", "version": str(version), "build": "0", "build_number": 0, "depends": [],
                 "noarch": "generic", "subdir": "noarch"}
        files = {"bin/greet": format_script(version), "etc/conda/activate.d/greet.sh": "export SUFFIX=!\n"}
        paths = [{"_path": name, "path_type": "hardlink", "size_in_bytes": len(text),
                  "sha256": hashlib.sha256(text.encode()).hexdigest()} for name, text in files.items()]
        files.update({"info/files": "\n".join(files), "info/index.json": json.dumps(index),
                      "info/paths.json": json.dumps({"paths": paths, "paths_version": 1})})
        path = write_file(directory / f"noarch/greet-{version}-0.tar.bz2", "")
        with tarfile.open(path, "w:bz2") as archive:
            for name, text in files.items():
                member = tarfile.TarInfo(name)
                member.size, member.mode = len(text), 0o755
                archive.addfile(member, io.BytesIO(text.encode()))
        data = path.read_bytes()
        records[path.name] = dict(index, size=len(data), sha256=hashlib.sha256(data).hexdigest(),
                                  md5=hashlib.md5(data).hexdigest())
    for platform in ("noarch", "linux-64", "linux-aarch64"):
        write_file(directory / platform / "repodata.json",
                   json.dumps({"info": {"subdir": platform}, "packages": records if platform == "noarch" else {}}))


def write_python_index(directory):
    links = []
    for version in VERSIONS:
        path = write_file(directory / f"greet/greet-{version}-py3-none-any.whl", "")
        with zipfile.ZipFile(path, "w") as wheel:
            wheel.writestr("greet.py", f"def main():\n    print('version {version}!')\n")
            for name, text in {"METADATA": f"Metadata-Version: 2.1\nName: greet\nVersion: {version}\n",
                               "WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
                               "entry_points.txt": "[console_scripts]\ngreet = greet:main\n", "RECORD": ""}.items():
                wheel.writestr(f"greet-{version}.dist-info/{name}", text)
        links.append(f'<a href="{path.name}#sha256={hashlib.sha256(path.read_bytes()).hexdigest()}">{path.name}</a>')
    write_file(directory / "greet/index.html", "\n".join(links))


def copy_program(source, destination, root):
    libraries = re.findall(r"(/\S+) \(0x", subprocess.run(["ldd", source], capture_output=True, text=True).stdout)
    for origin, target in [(source, destination)] + [(library, library) for library in libraries]:
        write_file(root / target.lstrip("/"), Path(origin).read_bytes()).chmod(0o755)


def write_image_root(root, version):
    """The image has Python in /opt/python, a directory that the host lacks."""
    for program in IMAGE_PROGRAMS:
        copy_program(shutil.which(program), f"/bin/{program}", root)
    (root / "bin/sh").symlink_to("/bin/bash")
    write_file(root / "bin/greet", format_script(version).replace("$SUFFIX", "!")).chmod(0o755)
    copy_program(os.path.realpath(sys.executable), "/opt/python/bin/python3", root)
    (root / "bin/python3").symlink_to("/opt/python/bin/python3")
    library = Path(os.__file__).parent
    target = root / "opt/python/lib" / library.name
    (target / "lib-dynload").mkdir(parents=True)
    for name in ("os", "colorsys", "encodings/__init__", "encodings/aliases", "encodings/utf_8", "encodings/ascii"):
        write_file(target / f"{name}.py", (library / f"{name}.py").read_bytes())
    write_file(target / "palette.py", "import colorsys\n")


def write_blob(directory, data, media_type):
    digest = "sha256:" + hashlib.sha256(data).hexdigest()
    write_file(directory / digest, data)
    return {"mediaType": media_type, "digest": digest, "size": len(data)}


def write_image(repository, root, version):
    layer = io.BytesIO()
    with tarfile.open(fileobj=layer, mode="w") as archive:
        archive.add(root, ".")
    config = {"os": "linux", "architecture": {"x86_64": "amd64", "aarch64": "arm64"}[os.uname().machine],
              "config": {"User": "1234", "Entrypoint": ["/absent"], "Env": ["PATH=/bin", "FROM_IMAGE=yes"]},
              "history": [{"created_by": "copy"}],
              "rootfs": {"type": "layers", "diff_ids": ["sha256:" + hashlib.sha256(layer.getvalue()).hexdigest()]}}
    blobs = repository / "blobs"
    manifest = json.dumps({
        "schemaVersion": 2, "mediaType": MANIFEST_TYPE,
        "config": write_blob(blobs, json.dumps(config).encode(), "application/vnd.oci.image.config.v1+json"),
        "layers": [write_blob(blobs, gzip.compress(layer.getvalue(), 1),
                              "application/vnd.oci.image.layer.v1.tar+gzip")]}).encode()
    write_blob(repository / "manifests", manifest, MANIFEST_TYPE)
    write_file(repository / "manifests" / str(version), manifest)


class Handler(http.server.SimpleHTTPRequestHandler):
    def guess_type(self, path):
        return MANIFEST_TYPE if "/manifests/" in str(path) else super().guess_type(path)

    def handle(self):
        with contextlib.suppress(ConnectionError):  # a client stops reading a blob that it has
            super().handle()

    def log_message(self, *arguments):
        pass


def main():
    directory = Path(sys.argv[1])
    write_conda_channel(directory / "channel")
    write_python_index(directory / "simple")
    for version in VERSIONS:
        write_image_root(directory / f"root{version}", version)
        write_image(directory / "v2/greet", directory / f"root{version}", version)
    server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), functools.partial(Handler, directory=str(directory)))
    print(server.server_port, flush=True)
    server.serve_forever()


main()
