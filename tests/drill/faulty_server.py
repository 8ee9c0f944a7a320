"""An HTTP server on loopback that fails the requests that it is told to, and counts what it got."""

import contextlib
import socket
import socketserver
import struct
import threading
from collections import Counter

OK = b"HTTP/1.1 200 OK\r\nContent-Length: 3\r\n\r\nok\n"
_ANSWERS = {
    "5xx": b"HTTP/1.1 503 Busy\r\nContent-Length: 0\r\n\r\n",
    "404": b"HTTP/1.1 404 Gone\r\nContent-Length: 0\r\n\r\n",
}
_LAST_WORDS = {
    "close": b"",
    "cut": b"HTTP/1.1 200 OK\r\nContent-Length: 100\r\n\r\nhalf",
    "cut-chunks": b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n4\r\nhalf\r\n",
    "garbage": b"SSH-2.0-nothing\r\n",
}


class FaultyServer(socketserver.ThreadingTCPServer):
    """`fault(mode, number)` names what to do to a mode's nth request, or gives the pieces of an answer."""

    daemon_threads = True
    request_queue_size = 1024

    def __init__(self, fault=lambda mode, number: None, tls=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.port = self.server_address[1]
        self.fault, self.lock = fault, threading.Lock()
        self.requests, self.connections, self.faults = Counter(), Counter(), Counter()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Handler(socketserver.StreamRequestHandler):
    disable_nagle_algorithm = True

    def handle(self):
        with contextlib.suppress(OSError):
            first = True
            while self._serve_one(first):
                first = False

    def _serve_one(self, first):
        head, server = b"", self.server
        while not head.endswith(b"\r\n\r\n"):
            if not (line := self.rfile.readline()):
                return False
            head += line
        mode = "new" if b"Connection: close" in head else "keep-alive"
        with server.lock:
            fault = server.fault(mode, server.requests[mode])
            server.requests[mode] += 1
            server.connections[mode] += first
            if isinstance(fault, str):
                server.faults[mode, fault] += 1
        if isinstance(fault, list):
            for piece in fault:
                self.wfile.write(piece)
            return mode != "new" and not b"".join(fault).startswith(b"HTTP/1.0")
        if fault == "rst":
            self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            self.rfile.close()
            self.connection.close()
        elif fault == "hang":
            self.rfile.read()
        else:
            self.wfile.write(_LAST_WORDS.get(fault, _ANSWERS.get(fault, OK)))
            return mode != "new" and fault not in _LAST_WORDS
        return False
