"""An admission webhook that has the API server answer as a crowded one does. It logs what it lets in.

The first Job is told to wait (429), and the first Secret loses a race (409).
usage: admission_webhook.py CERTIFICATE KEY
"""
import http.server
import json
import ssl
import sys
import time
from typing import Any

PAUSE = 4
refusals: dict[str, dict[str, Any]] = {
    "Job": {"code": 429, "reason": "TooManyRequests", "message": "later", "details": {"retryAfterSeconds": PAUSE}},
    "Secret": {"code": 409, "reason": "Conflict", "message": "the quota has been modified"},
}
refused_at: dict[str, float] = {}


class Handler(http.server.BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        review = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        request = review.pop("request")
        kind = request["kind"]["kind"]
        refusal = refusals.pop(kind, None)
        if refusal:
            refused_at[kind] = time.monotonic()
        else:
            print(kind, "after the pause" if time.monotonic() - refused_at[kind] >= PAUSE else "soon", file=sys.stderr)
        review["response"] = {"uid": request["uid"], "allowed": not refusal, "status": refusal}
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(review).encode())


context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
context.load_cert_chain(*sys.argv[1:3])
server = http.server.HTTPServer(("127.0.0.1", 8443), Handler)
server.socket = context.wrap_socket(server.socket, server_side=True)
print("listening", file=sys.stderr)
server.serve_forever()
