"""A loopback HTTP server with a chosen way to start and stop: server.py PORT START_SECONDS drain|drop|unhandled.

/slow sends its body over 2 s, /sluggish answers after 1.5 s, /sick with 503, and /missing with 404.
"""

import os
import signal
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        time.sleep(1.5 if self.path == "/sluggish" else 0)
        self.send_response({"/missing": 404, "/sick": 503}.get(self.path, 200))
        self.send_header("Content-Length", "2")
        self.end_headers()
        self.wfile.write(b"o")
        time.sleep(2 if self.path == "/slow" else 0)
        self.wfile.write(b"k")


class Server(ThreadingHTTPServer):
    daemon_threads = False
    request_queue_size = 128


def main(port, start_seconds, on_signal):
    if on_signal != "unhandled":
        signal.signal(signal.SIGTERM, lambda *_: os._exit(0))
    time.sleep(float(start_seconds))
    with Server(("127.0.0.1", int(port)), Handler) as server:
        if on_signal == "drain":
            signal.signal(signal.SIGTERM, lambda *_: threading.Thread(target=server.shutdown).start())
        server.serve_forever(0.05)


if __name__ == "__main__":
    main(*sys.argv[1:])
