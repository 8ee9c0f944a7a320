"""`/healthz` and `/metrics`, over HTTPS and without a login."""

import contextlib
import socket
import socketserver
import threading
from collections.abc import Callable, Iterator
from http.server import BaseHTTPRequestHandler
from typing import Any

from podwright.daemon.certificate import Certificate
from podwright.model.errors import PodwrightError

_CLIENT_SECONDS = 10


class _Handler(BaseHTTPRequestHandler):
    server: "_Server"

    def do_GET(self) -> None:
        path, status, body, media = self.path.partition("?")[0], 404, b"not found\n", "text/plain"
        if path == "/healthz":  # Even while the API server is away: a restart would not bring it back.
            status, body = 200, b"ok"
        elif path == "/metrics" and self.server.metrics:
            status, body, media = 200, self.server.metrics(), "text/plain; version=0.0.4"
        self.send_response_only(status)
        self.send_header("Content-Type", f"{media}; charset=utf-8")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_: Any) -> None:
        pass


class _Server(socketserver.ThreadingTCPServer):
    daemon_threads = allow_reuse_address = True

    def __init__(self, address: str, port: int, certificate: Certificate, metrics: Callable[[], bytes] | None) -> None:
        self.metrics, self._certificate = metrics, certificate
        # To Go, 0.0.0.0 means IPv6 too, and the probes of an IPv6 cluster count on that.
        if address == "0.0.0.0" and socket.has_dualstack_ipv6():
            address = "::"
        self.address_family = socket.AF_INET6 if ":" in address else socket.AF_INET
        super().__init__((address, port), _Handler)

    def server_bind(self) -> None:
        if self.address_family == socket.AF_INET6:
            self.socket.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_V6ONLY, 0)
        super().server_bind()

    def finish_request(self, request: Any, client_address: Any) -> None:
        """The handshake happens here, in the client's own thread, so that a silent client delays no probe."""
        request.settimeout(_CLIENT_SECONDS)
        with contextlib.suppress(OSError), self._certificate.context().wrap_socket(request, server_side=True) as secure:
            super().finish_request(secure, client_address)


@contextlib.contextmanager
def serving(address: str, port: int, certificate: Certificate, metrics: Callable[[], bytes] | None) -> Iterator[None]:
    try:
        server = _Server(address, port, certificate, metrics)
    except OSError as error:
        advice = "--secure-port chooses another, and 0 none"
        raise PodwrightError(f"can't listen on port {port} of {address}: {error.strerror}; {advice}") from None
    with server:
        threading.Thread(target=server.serve_forever, args=(0.1,), name="https", daemon=True).start()
        try:
            yield
        finally:
            server.shutdown()
