"""The services' HTTP server. Anyone may reach its port, so each request's size and time are bounded."""

import asyncio
import asyncio.sslproto
import contextlib
import logging
import socket
import threading
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from aiohttp import web

from podwright.daemon.runtime.certificate import Certificate
from podwright.model.errors import PodwrightError

_THREADS = 16
_SHUTDOWN_SECONDS = 2
# aiohttp logs a traceback for each malformed request, with which any client could fill the log.
_SILENT = logging.Logger(__name__, logging.CRITICAL)
# Each TLS connection gets a buffer of this size, by default 256 KiB, and a drain opens one for each pod.
asyncio.sslproto.SSLProtocol.max_size = 16 * 1024


@dataclass(frozen=True)
class HttpRequest:
    method: str
    path: str
    body: bytes
    host: str = ""
    """The Host header."""


@dataclass(frozen=True)
class HttpResponse:
    status: int
    body: bytes
    content_type: str = "text/plain; charset=utf-8"


Handler = Callable[[HttpRequest], HttpResponse]
"""Runs in a pool of threads, so it may block."""


@dataclass(frozen=True)
class PromptHandler:
    """For a busy path, where handing each request to a thread would cost as much as answering it."""

    at_once: Callable[[HttpRequest], HttpResponse | None]
    """Runs in the server's own thread. Where it would have to wait for more than a moment, it gives None."""
    otherwise: Handler


Routes = Mapping[str, Handler | PromptHandler | HttpResponse]
"""By path, and a path that ends in / also has what lies directly below it. A fixed HttpResponse waits for no thread."""

OK = HttpResponse(200, b"ok")
NOT_FOUND = HttpResponse(404, b"not found\n")


@dataclass(frozen=True)
class RequestLimits:
    body_bytes: int = 1 << 20
    seconds: float = 10
    """For the TLS handshake, and for the body."""
    idle_seconds: float = 100
    """For the next request's headers. Go's clients drop an idle connection after 90 s, and must be the first to."""


def metrics_route(render: Callable[[], bytes]) -> Handler:
    return lambda _: HttpResponse(200, render(), "text/plain; version=0.0.4; charset=utf-8")


@contextlib.contextmanager
def serving(
    address: str,
    port: int,
    routes: Routes,
    certificate: Certificate | None = None,
    *,
    on_error: Callable[[Exception], None] = lambda _: None,
    advice: str = "",
    limits: RequestLimits = RequestLimits(),
) -> Iterator[None]:
    """Serves in the background, over HTTPS if there is a certificate.

    A handler that raises gives 500, and `on_error` is told. `advice` ends the message about a port that is taken.
    """
    with _listen(address, port, advice) as listener, ThreadPoolExecutor(_THREADS, "http") as pool:

        async def handle(request: web.BaseRequest) -> web.Response:
            route = routes.get(request.path) or routes.get(request.path.rpartition("/")[0] + "/", NOT_FOUND)
            try:
                response = route if isinstance(route, HttpResponse) else await call(route, request)
            except TimeoutError:
                raise web.HTTPRequestTimeout from None
            return web.Response(
                status=response.status, body=response.body, headers={"Content-Type": response.content_type}
            )

        async def call(handler: Handler | PromptHandler, request: web.BaseRequest) -> HttpResponse:
            async with asyncio.timeout(limits.seconds):
                body = await request.clone(client_max_size=limits.body_bytes).read()
            try:
                asked = HttpRequest(request.method, request.path, body, request.headers.get("Host", ""))
                if isinstance(handler, PromptHandler):
                    return handler.at_once(asked) or await loop.run_in_executor(pool, handler.otherwise, asked)
                return await loop.run_in_executor(pool, handler, asked)
            except Exception as error:
                on_error(error)
                return HttpResponse(500, b"internal error\n")

        async def serve() -> None:
            connections = web.Server(
                handle, access_log=None, logger=_SILENT, keepalive_timeout=limits.idle_seconds, auto_decompress=False
            )
            server = await loop.create_server(
                connections,
                sock=listener,
                ssl=certificate.server_context() if certificate else None,
                ssl_handshake_timeout=limits.seconds if certificate else None,
            )
            await stop.wait()
            server.close()
            connections.pre_shutdown()
            await connections.shutdown(_SHUTDOWN_SECONDS)

        def run() -> None:
            with asyncio.Runner(loop_factory=lambda: loop) as runner:
                runner.run(serve())

        loop, stop = asyncio.new_event_loop(), asyncio.Event()
        thread = threading.Thread(target=run, name="http", daemon=True)
        thread.start()
        try:
            yield
        finally:
            loop.call_soon_threadsafe(stop.set)
            thread.join()


def _listen(address: str, port: int, advice: str) -> socket.socket:
    # To Go, 0.0.0.0 means IPv6 too, and the probes of an IPv6 cluster count on that.
    both = address in ("0.0.0.0", "::") and socket.has_dualstack_ipv6()
    family = socket.AF_INET6 if both or ":" in address else socket.AF_INET
    try:
        return socket.create_server(("::" if both else address, port), family=family, dualstack_ipv6=both)
    except OSError as error:
        reason = (error.strerror or str(error)).partition(" (")[0]
        problem = f"can't listen on port {port} of {address}: {reason}"
        raise PodwrightError(f"{problem}; {advice}" if advice else problem) from None
