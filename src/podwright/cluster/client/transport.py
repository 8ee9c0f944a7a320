"""One HTTP exchange with the API server: TLS, proxies and kept-alive connections. It never retries."""

import contextlib
import io
import ipaddress
import os
import ssl
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple
from urllib.parse import quote, unquote

import urllib3
from urllib3.util import Url, parse_url

from podwright import __version__
from podwright.cluster.client import websocket
from podwright.cluster.client.credentials import Credential, inline_or_file
from podwright.cluster.client.kubeconfig import Connection
from podwright.model.errors import PodwrightError

CONNECTIONS = 8
_SOCKS = ("socks5", "socks5h")
# A server that trickles is never silent, and must not hold us for ever either.
_LEAST_BYTES = 4096  # in each stretch as long as the timeout
_SLOWEST_BODY = 10  # times the timeout, for a whole answer


class Response(NamedTuple):
    status: int
    headers: Mapping[str, str]
    body: bytes


class ExchangeError(PodwrightError):
    """No whole answer came."""


class ConnectError(ExchangeError):
    """The request was never sent."""


class SilenceError(ExchangeError):
    """The time ran out."""


class Transport:
    def __init__(self, connection: Connection, *, also_trusted: Sequence[str] = ()) -> None:
        """`also_trusted` are authorities, as PEM, beside the connection's own or else the system's."""
        self._connection, self._also_trusted = connection, also_trusted
        server = connection.cluster.server
        self._url = _parse(server if "://" in server else f"https://{server}", f"{connection.origin}: the server")
        self.server = self._url._replace(auth=None).url.rstrip("/")
        self._proxy = _proxy_for(self._url, connection.cluster.proxy_url)
        self._lock = threading.Lock()
        self._pool: urllib3.PoolManager | None = None
        self._certificate = b""

    @property
    def encrypted(self) -> bool:
        return self._url.scheme == "https"

    def exchange(
        self,
        method: str,
        path: str,
        body: bytes | None,
        content_type: str,
        credential: Credential,
        timeout: float,
        accept: str = "",
        peek: Callable[[bytes], object] = bool,
    ) -> Response:
        """`peek` is shown the start of the body while the rest is still on its way."""
        headers = self._headers(credential)
        if accept:
            headers["Accept"] = f"{accept}, application/json"
        if body is not None:
            headers["Content-Type"] = content_type
        try:
            response = self._pool_for(credential).urlopen(
                method,
                self.server + path,
                body=body,
                headers=headers,
                timeout=timeout,
                retries=False,
                redirect=False,
                preload_content=False,
            )
            content = self._body(response, timeout, peek)
            response.release_conn()
        except urllib3.exceptions.HTTPError as error:
            raise self._explain(error, timeout) from None
        return Response(response.status, response.headers, content)

    @contextlib.contextmanager
    def stream(self, path: str, credential: Credential, timeout: float) -> Iterator[tuple[Response, Iterator[bytes]]]:
        """An answer that goes on, as a watch does: its head, and its lines. Only a refusal has its `body`."""
        try:
            response = self._open(path, self._headers(credential), credential, timeout)
            with contextlib.closing(response):
                refusal = self._body(response, timeout) if response.status >= 300 else b""
                yield Response(response.status, response.headers, refusal), self._lines(response, timeout)
        except urllib3.exceptions.HTTPError as error:
            raise self._explain(error, timeout) from None

    @contextlib.contextmanager
    def attach(self, path: str, data: bytes, credential: Credential, timeout: float) -> Iterator[Response]:
        """Opens a WebSocket, as `kubectl attach` does, and sends `data` as standard input. Nothing is read."""
        headers = self._headers(credential)
        headers.extend(websocket.upgrade_headers())
        try:
            response = self._open(path, headers, credential, timeout)
            with contextlib.closing(response):
                if response.status != 101:
                    yield Response(response.status, response.headers, self._body(response, timeout))
                    return
                assert isinstance(response.connection, urllib3.connection.HTTPConnection)
                try:
                    response.connection.send(websocket.input_frames(data))
                except OSError as error:
                    raise self._explain(error, timeout) from None
                yield Response(response.status, response.headers, b"")
        except urllib3.exceptions.HTTPError as error:
            raise self._explain(error, timeout) from None

    def close(self) -> None:
        if self._pool:
            self._pool.clear()

    def _open(
        self, path: str, headers: Mapping[str, str], credential: Credential, timeout: float
    ) -> urllib3.BaseHTTPResponse:
        return self._pool_for(credential).urlopen(
            "GET",
            self.server + path,
            headers=headers,
            timeout=timeout,
            retries=False,
            redirect=False,
            preload_content=False,
        )

    def _body(
        self, response: urllib3.BaseHTTPResponse, timeout: float, peek: Callable[[bytes], object] = bool
    ) -> bytes:
        body, lately = io.BytesIO(), 0  # Joining the chunks would hold a page twice.
        began = progressed = time.monotonic()
        while chunk := response.read1(1 << 20, decode_content=True):
            if not body.tell():
                peek(chunk)
            body.write(chunk)
            lately, now = lately + len(chunk), time.monotonic()
            if lately >= _LEAST_BYTES:
                lately, progressed = 0, now
            if now - progressed > timeout or now - began > timeout * _SLOWEST_BODY:
                response.close()
                raise self._too_slow(now - began)
        return body.getvalue()

    def _lines(self, response: urllib3.BaseHTTPResponse, timeout: float) -> Iterator[bytes]:
        rest, since = b"", time.monotonic()
        while chunk := response.read1(1 << 20, decode_content=True):
            *whole, rest = (rest + chunk).split(b"\n")
            if lines := list(filter(None, whole)):
                yield from lines
            # The time that the caller took over those lines is not the server's, and nor is a quiet spell before one.
            if lines or len(rest) == len(chunk):
                since = time.monotonic()
            elif (waited := time.monotonic() - since) > timeout:
                raise self._too_slow(waited)
        response.release_conn()
        if rest:
            yield rest

    def _too_slow(self, seconds: float) -> SilenceError:
        return SilenceError(f"{self.server} sends its answer too slowly: it was not whole after {seconds:.0f} s")

    def _headers(self, credential: Credential) -> urllib3.HTTPHeaderDict:
        headers = urllib3.HTTPHeaderDict({"Accept": "application/json, */*", "User-Agent": f"podwright/{__version__}"})
        if not self._connection.cluster.disable_compression:
            headers["Accept-Encoding"] = "gzip"
        user = self._connection.user
        identity = [("Authorization", credential.authorization)]
        identity += [("Impersonate-User", user.as_user), ("Impersonate-Uid", user.as_uid)]
        identity += [("Impersonate-Group", group) for group in user.as_groups]
        for key, values in user.as_user_extra.items():
            identity += [(f"Impersonate-Extra-{quote(key, safe='')}", value) for value in values]
        headers.extend([(name, value.encode().decode("latin-1")) for name, value in identity if value])
        return headers

    def _pool_for(self, credential: Credential) -> urllib3.PoolManager:
        with self._lock:
            if self._pool is None or credential.certificate != self._certificate:
                self._pool, self._certificate = self._new_pool(credential.certificate), credential.certificate
            return self._pool

    def _new_pool(self, certificate: bytes) -> urllib3.PoolManager:
        cluster = self._connection.cluster
        options: dict[str, Any] = {"maxsize": 4 * CONNECTIONS}  # built-in and custom kinds at once, two pages of each
        if self.encrypted:
            options |= {"ssl_context": self._tls(certificate), "server_hostname": cluster.tls_server_name or None}
            if cluster.insecure_skip_tls_verify:
                options["cert_reqs"] = "CERT_NONE"
                urllib3.disable_warnings(urllib3.exceptions.InsecureRequestWarning)
        if self._proxy is None:
            return urllib3.PoolManager(**options)
        if self._proxy.scheme in _SOCKS:
            from urllib3.contrib.socks import SOCKSProxyManager

            user, _, password = map(unquote, (self._proxy.auth or "").partition(":"))
            # As in Go, the proxy looks the server's name up under either scheme.
            return SOCKSProxyManager(f"socks5h://{self._proxy.netloc}", user or None, password or None, **options)
        login = urllib3.make_headers(proxy_basic_auth=self._proxy.auth and unquote(self._proxy.auth))
        return urllib3.ProxyManager(self._proxy._replace(auth=None).url, proxy_headers=login, **options)

    def _tls(self, certificate: bytes) -> ssl.SSLContext:
        cluster, origin = self._connection.cluster, self._connection.origin
        # Not create_default_context: from Python 3.13 that refuses the authorities of older clusters, unlike kubectl.
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
        what = "certificate-authority"
        if cluster.insecure_skip_tls_verify:
            context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        else:
            own = inline_or_file(cluster.certificate_authority_data, cluster.certificate_authority, what)
            if not own:
                context.load_default_certs()
            try:
                for authority in filter(None, (own, *map(str.encode, self._also_trusted))):
                    context.load_verify_locations(cadata=authority.decode("ascii", "ignore"))
            except (ssl.SSLError, ValueError):
                raise PodwrightError(f"{origin}: the {what} holds no PEM certificate") from None
        if certificate:
            try:
                with as_file(certificate) as path:
                    context.load_cert_chain(path, password="")  # Without one, OpenSSL would prompt.
            except ssl.SSLError:
                raise PodwrightError(f"{origin}: the client certificate and key are not a matching PEM pair") from None
        return context

    def _explain(self, error: BaseException, timeout: float) -> PodwrightError:
        causes = [error]
        while cause := next((a for a in causes[-1].args if isinstance(a, BaseException)), causes[-1].__cause__):
            causes.append(cause)
        root, errors = causes[-1], urllib3.exceptions
        detail = getattr(root, "verify_message", None) or getattr(root, "strerror", None) or str(root)
        place = f"{self.server} ({self._connection.origin})"
        if self._proxy:
            place += f" through the proxy {self._proxy.netloc}"
        if isinstance(error, errors.ProxyError | errors.ConnectTimeoutError):
            return ConnectError(f"can't reach {place}: {detail}")
        if isinstance(error, errors.TimeoutError):
            return SilenceError(f"{place} gave no answer in {timeout:g} s; --request-timeout waits longer")
        if isinstance(error, errors.SSLError) and not isinstance(root, ssl.SSLEOFError):
            return PodwrightError(f"TLS with {place} failed: {detail}")
        return ExchangeError(f"the answer from {place} was cut short: {detail}")


@contextlib.contextmanager
def as_file(content: bytes) -> Iterator[str]:
    """`ssl` loads a key only from a path. On Linux that needs no disk, and so works on a read-only root."""
    if hasattr(os, "memfd_create"):
        with os.fdopen(os.memfd_create("key"), "wb", buffering=0) as memory:
            memory.write(content)
            yield f"/proc/self/fd/{memory.fileno()}"
    else:
        with tempfile.TemporaryDirectory() as folder, tempfile.NamedTemporaryFile(dir=folder, delete=False) as file:
            file.write(content)
            file.close()
            yield file.name


def _parse(text: str, what: str, *other_schemes: str) -> Url:
    with contextlib.suppress(ValueError):
        url = parse_url(text)
        if url.scheme in ("http", "https", *other_schemes) and url.host:
            return url
    others = "".join(f", {scheme}://" for scheme in other_schemes)
    raise PodwrightError(f"{what} is not an http://{others} or https:// address")


def _proxy_for(server: Url, configured: str) -> Url | None:
    proxy = configured or proxy_from_environment(server, os.environ)
    return _parse(proxy if "://" in proxy else f"http://{proxy}", "the proxy", *_SOCKS) if proxy else None


def proxy_from_environment(server: Url, environment: Mapping[str, str]) -> str:
    """Go's rules: never for loopback, and NO_PROXY takes domains, addresses and CIDR ranges."""

    def setting(name: str) -> str:
        return environment.get(name.upper()) or environment.get(name, "")

    host = (server.host or "").strip("[]")
    port = server.port or (443 if server.scheme == "https" else 80)
    for entry in ("localhost", "127.0.0.0/8", "::1", *setting("no_proxy").lower().replace(",", " ").split()):
        entry = entry.removesuffix(f":{port}") if entry.count(":") == 1 or "]" in entry else entry
        try:
            exempt = ipaddress.ip_address(host) in ipaddress.ip_network(entry.strip("[]"), strict=False)
        except ValueError:
            exempt = entry in ("*", host) or host.endswith("." + entry.lstrip("*."))
        if exempt:
            return ""
    return setting(f"{server.scheme}_proxy")
