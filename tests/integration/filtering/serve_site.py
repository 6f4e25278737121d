"""Serves the directory site/ on a free port of ADDRESS, and writes the port to PORT_FILE.

usage: serve_site.py ADDRESS PORT_FILE

A file NAME.do specifies an action that replaces serving NAME: `redirect URL`, `status CODE`, `hang`, `endless` or
`bomb`. Each request is added to requests.log as "ADDRESS PATH".
"""
import gzip
import http.server
import os
import socketserver
import sys
import time
import urllib.parse

TYPES = {".html": "text/html", ".xml": "application/xml", ".txt": "text/plain", ".png": "image/png"}


class Handler(http.server.BaseHTTPRequestHandler):
    def send_reply(self, status, body=b"", **headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        self.wfile.write(body)

    def perform_action(self, action, argument=""):
        if action == "redirect":
            self.send_reply(302, Location=argument)
        elif action == "status":
            self.send_reply(int(argument))
        elif action == "hang":
            time.sleep(600)
        elif action == "bomb":
            self.send_reply(200, gzip.compress(b" " * 5_000_000), Content_Encoding="gzip")
        else:
            self.send_reply(200)
            while True:
                self.wfile.write(b"more " * 10_000)

    def do_GET(self):
        with open("requests.log", "a") as log:
            print(sys.argv[1], self.path, file=log)
        path = "site" + urllib.parse.urlsplit(self.path).path
        if os.path.isfile(path + ".do"):
            with open(path + ".do") as file:
                self.perform_action(*file.read().split())
        elif os.path.isfile(path):
            with open(path, "rb") as file:
                self.send_reply(200, file.read(), Content_Type=TYPES[os.path.splitext(path)[1]])
        else:
            self.send_reply(404)

    def log_message(self, *arguments):
        pass


class Server(socketserver.ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 64

    def handle_error(self, request, address):
        pass  # clients disconnect intentionally


with Server((sys.argv[1], 0), Handler) as server:
    with open(sys.argv[2] + ".new", "w") as port_file:
        port_file.write(str(server.server_address[1]))
    os.rename(sys.argv[2] + ".new", sys.argv[2])
    server.serve_forever()
