"""A small S3 server with pages of two items, and one fault. tests/sharing checks signatures against MinIO.

usage: mock_s3.py [none|slow-down|cut-download|late-error]
Objects are files under the current directory, so a test can also use it as a web server.
While the file reject-part exists there, the second part of each upload is refused.
"""
import json
import sys
import threading
from datetime import datetime, timezone
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, unquote, urlsplit

FAULT = sys.argv[1]
PAGE_SIZE = 2
uploads = {}
faulted = set()
lock = threading.Lock()


def is_first_time(fault, subject):
    with lock:
        is_new = FAULT == fault and subject not in faulted
        faulted.add(subject if is_new else None)
        return is_new


def format_element(name, **fields):
    return f"<{name}>" + "".join(f"<{key}>{value}</{key}>" for key, value in fields.items()) + f"</{name}>"


def format_page(records, start, marker_name):
    is_truncated = start + PAGE_SIZE < len(records)
    return (
        f'<?xml version="1.0"?><Result><IsTruncated>{str(is_truncated).lower()}</IsTruncated>'
        f"<{marker_name}>{start + PAGE_SIZE}</{marker_name}>{''.join(records[start:start + PAGE_SIZE])}</Result>"
    )


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_request(self, *_):
        sys.stderr.write(f"{self.command} {self.path} {self.headers.get('Range', '')}\n")

    def send_reply(self, status, body=b"", sent_size=None):
        body = body.encode() if isinstance(body, str) else body
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("ETag", '"tag"')
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body[:sent_size])
        self.close_connection = sent_size is not None

    def send_failure(self, status, code):
        self.send_reply(status, format_element("Error", Code=code, Message="from the mock"))

    def handle_bucket(self, query):
        if "uploads" in query:
            keys = [key for key in uploads if key.startswith(query["prefix"])]
            records = [format_element("Upload", Key=key, UploadId="id/1") for key in keys]
            return self.send_reply(200, format_page(records, 0, "NextKeyMarker"))
        records = [
            format_element(
                "Contents",
                Key=path.relative_to("bucket"),
                Size=path.stat().st_size,
                LastModified=datetime.fromtimestamp(path.stat().st_mtime, timezone.utc).isoformat(),
            )
            for path in sorted(Path("bucket").rglob("*"))
            if path.is_file() and str(path).startswith("bucket/" + query["prefix"])
        ]
        self.send_reply(200, format_page(records, int(query.get("continuation-token", 0)), "NextContinuationToken"))

    def handle_upload(self, path, query, body):
        key = str(path.relative_to("bucket"))
        parts = uploads.setdefault(key, {})
        if "uploads" in query:
            return self.send_reply(200, format_element("Result", UploadId="id/1"))
        if self.command == "GET":
            records = [format_element("Part", PartNumber=n, Size=len(parts[n]), ETag="tag") for n in sorted(parts)]
            return self.send_reply(200, format_page(records, 0, "NextPartNumberMarker"))
        if self.command == "PUT":
            if query["partNumber"] == "2" and Path("reject-part").exists():
                return self.send_failure(403, "AccessDenied")
            parts[int(query["partNumber"])] = body
            return self.send_reply(200)
        if is_first_time("late-error", key):
            return self.send_failure(200, "InternalError")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(b"".join(parts[number] for number in sorted(parts)))
        del uploads[key]
        self.send_reply(200, format_element("Result", Key=key))

    def handle_request(self):
        url = urlsplit(self.path)
        path, query = Path(unquote(url.path[1:])), dict(parse_qsl(url.query, keep_blank_values=True))
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if url.path == "/moved":
            self.send_response(302)
            self.send_header("Location", query["to"])
            self.send_header("Content-Length", "0")
            return self.end_headers()
        if path.parts[0] != "bucket":
            return self.send_failure(404, "NoSuchBucket")
        if is_first_time("slow-down", (self.command, path.parts[2:3])):
            return self.send_failure(503, "SlowDown")
        if len(path.parts) == 1:
            return self.handle_bucket(query)
        if "uploads" in query or "uploadId" in query:
            return self.handle_upload(path, query, body)
        if self.command == "PUT":
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(body)
            return self.send_reply(200)
        if not path.is_file():
            return self.send_failure(404, "NoSuchKey")
        if self.command == "DELETE":
            path.unlink()
            return self.send_reply(204)
        start = int(self.headers.get("Range", "bytes=0-")[len("bytes="):-1])
        data = path.read_bytes()[start:]
        is_cut = self.command == "GET" and len(data) > 10000 and is_first_time("cut-download", path)
        self.send_reply(206 if start else 200, data, 5000 if is_cut else None)

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = handle_request


ThreadingHTTPServer.request_queue_size = 128
server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
print(json.dumps({"url": f"http://127.0.0.1:{server.server_port}"}), flush=True)
server.serve_forever()
