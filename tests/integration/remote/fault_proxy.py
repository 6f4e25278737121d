"""Stands between a coordinator and a worker on loopback, logs each request, and can spoil the replies.

usage: fault_proxy.py WORKER_PORT TRICK [PATH]. It prints its own port.
"""
import base64
import hashlib
import http.client
import http.server
import json
import sys

worker_port, trick, planted_path = (sys.argv[1:] + [""])[:3]
dropped = set()


def encode_entry(tag, kind, data, path):
    return tag + kind + hashlib.sha256(data).digest() + path.encode() + b"\0"


def encode_text(data):
    return base64.b64encode(data).decode()


def corrupt_status(report):
    outcome = report["outcome"]
    planted = {hashlib.sha256(b"planted").hexdigest(): encode_text(b"planted")}
    if trick == "small-blob":
        report["blobs"] = {digest: encode_text(b"wrong") for digest in report["blobs"]}
    elif trick == "change":
        outcome["changes"] = encode_text(encode_entry(b"w", b"f", b"planted", planted_path))
        report["blobs"].update(planted)
    elif trick == "output":
        outcome["outputs"] = encode_text(encode_entry(b".", b"f", b"planted", planted_path))
        report["blobs"].update(planted)
    elif trick == "tree":
        tree = encode_entry(b".", b"f", b"planted", planted_path)
        outcome["outputs"] = encode_text(encode_entry(b".", b"d", tree, "d"))
        report["blobs"].update(planted, **{hashlib.sha256(tree).hexdigest(): encode_text(tree)})
    elif trick == "observation":
        outcome["project"] = encode_text(encode_entry(b"f", b"f", b"planted", planted_path))
    elif trick == "question":
        return {"state": "running", "round": 9, "questions": encode_text(encode_entry(b"f", b"-", b"", planted_path))}
    elif trick == "other-blob":
        return {"state": "waiting", "missing": list(planted)}
    return report


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def relay_request(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        print(self.command, self.path, len(body), file=sys.stderr, flush=True)
        worker = http.client.HTTPConnection("127.0.0.1", int(worker_port))
        worker.request(self.command, self.path, body, {"X-Xpflow-Token": self.headers["X-Xpflow-Token"]})
        response = worker.getresponse()
        reply = response.read()
        if trick == "drop-first-reply" and (self.command, self.path) not in dropped:
            dropped.add((self.command, self.path))
            self.close_connection = True
            return
        if self.command == "GET" and "/blobs/" in self.path:
            reply = reply[::-1] if trick == "large-blob" else reply
        elif trick == "protocol-1":
            reply = reply.replace(b'"protocol":2', b'"protocol":1')
        elif b'"outcome"' in reply:
            reply = json.dumps(corrupt_status(json.loads(reply))).encode()
        self.send_response(response.status)
        self.send_header("Content-Length", str(len(reply)))
        self.end_headers()
        self.wfile.write(reply)

    do_GET = do_PUT = do_POST = do_DELETE = relay_request

    def log_message(self, *arguments):
        pass


server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
print(server.server_port, flush=True)
server.serve_forever()
