"""usage: delay_proxy.py PORT MILLISECONDS

Forwards loopback connections to PORT, and delays all that the client sends. Prints its own port.
"""
import collections
import select
import socket
import sys
import time


def forward_connections(port: int, delay: float) -> None:
    listener = socket.create_server(("127.0.0.1", 0), backlog=1024)
    print(listener.getsockname()[1], flush=True)
    poller = select.epoll()
    poller.register(listener, select.EPOLLIN)
    routes: dict[int, tuple[socket.socket, socket.socket, bool]] = {}
    delayed: collections.deque[tuple[float, socket.socket, bytes]] = collections.deque()
    while True:
        for descriptor, _ in poller.poll(max(delayed[0][0] - time.monotonic(), 0) if delayed else -1):
            if descriptor == listener.fileno():
                client, server = listener.accept()[0], socket.create_connection(("127.0.0.1", port))
                for source, destination in (client, server), (server, client):
                    source.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    routes[source.fileno()] = source, destination, source is client
                    poller.register(source, select.EPOLLIN)
                continue
            source, destination, is_request = routes[descriptor]
            try:
                data = source.recv(1 << 16)
                if is_request and data:
                    delayed.append((time.monotonic() + delay, destination, data))
                else:
                    destination.sendall(data)
            except OSError:
                data = b""
            if not data:
                poller.unregister(source)
        while delayed and delayed[0][0] <= time.monotonic():
            _, destination, data = delayed.popleft()
            destination.sendall(data)


if __name__ == "__main__":
    forward_connections(int(sys.argv[1]), int(sys.argv[2]) / 1000)
