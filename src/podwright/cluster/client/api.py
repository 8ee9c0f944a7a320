"""The Kubernetes API. `Api._persist` is the one place that retries."""

import contextlib
import itertools
import queue
import re
import threading
from collections.abc import Callable, Iterator, Mapping
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from functools import partial
from typing import Any, ClassVar, Generic, NamedTuple, Self, TypeVar
from urllib.parse import quote, urlencode

import msgspec

from podwright.cluster.client.credentials import Credential, CredentialError, Credentials
from podwright.cluster.client.kubeconfig import Connection
from podwright.cluster.client.parallel import in_background
from podwright.cluster.client.transport import ConnectError, ExchangeError, Response, SilenceError, Transport
from podwright.model.errors import PodwrightError
from podwright.model.objects.meta import Object, Struct, Version

T = TypeVar("T")

PAGE_SIZE = 500
_ATTEMPTS = 7  # with the pauses doubling from _FIRST_PAUSE, enough for an API server to restart
_FIRST_PAUSE = 0.25
_LONGEST_PAUSE = 10
_ANNOUNCED = re.compile(rb'\{[^{]*"metadata":\{[^{}]*"continue":"([\w-]+)"')


class ApiError(PodwrightError):
    """The API server answered, and said no."""

    def __init__(self, request: str, status: int, reason: str, retry_after: float | None = None) -> None:
        super().__init__(f"{request}: the API server answered {status}: {reason}")
        self.status, self.reason, self.retry_after = status, reason, retry_after


class Listing(NamedTuple, Generic[T]):
    items: list[T]
    resource_version: str
    """Where a watch would go on from."""


class _ListMeta(Struct, frozen=True):
    token: str = msgspec.field(default="", name="continue")
    resource_version: str = ""


class _Page(Struct, frozen=True):
    items: list[msgspec.Raw] | None
    metadata: _ListMeta


_decode_page = msgspec.json.Decoder(_Page).decode


class _PageRequest:
    """Runs in the background. An API server names the next page before it writes the items of this one."""

    def __init__(self, fetch: Callable[..., _Page], limit: int, token: str) -> None:
        self.token = token
        self._starts: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        query = {"limit": limit} | ({"continue": token} if token else {})
        self.page = in_background(partial(self._run, partial(fetch, query=query, peek=self._starts.put)))

    def announced_token(self) -> str:
        """Only a guess, until the page is whole."""
        found = _ANNOUNCED.match(self._starts.get())
        return found[1].decode() if found else ""

    def _run(self, fetch: Callable[[], _Page]) -> _Page:
        try:
            return fetch()
        finally:
            self._starts.put(b"")


class _Status(Struct, frozen=True):
    message: str


def path_of(kind: type[Object], namespace: str = "", name: str = "", *, api: str = "") -> str:
    """Without a namespace, of all namespaces. `api` stands in for the kind's usual group and version."""
    api = api or kind.api
    scope = f"/namespaces/{quote(namespace, safe='')}" if namespace and kind.namespaced else ""
    return f"/{'apis' if '/' in api else 'api'}/{api}{scope}/{kind.plural}" + (name and f"/{quote(name, safe='')}")


class Api:
    """Safe for threads. Leaving its `with` block ends the retries that other threads still have under way."""

    _reached: ClassVar[set[str]] = set()
    """The servers that have answered this process. A command may read through one Api and write through another."""

    def __init__(self, connection: Connection, timeout: float) -> None:
        self.connection, self.timeout = connection, timeout
        self._transport = Transport(connection)
        self._credentials = Credentials(connection, timeout)
        self._closed = threading.Event()
        self._date = ""
        self.release: Version | None = None
        """The server's, when it was last asked."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._closed.set()
        self._transport.close()

    @property
    def server(self) -> str:
        return self._transport.server

    @property
    def server_time(self) -> datetime:
        """The server's clock at its latest answer. Ages come from that, since ours may be off."""
        try:
            return parsedate_to_datetime(self._date).replace(tzinfo=UTC)
        except ValueError:
            return datetime.now(UTC).replace(microsecond=0)

    def request(
        self,
        method: str,
        path: str,
        parse: Callable[[bytes], T],
        *,
        query: Mapping[str, str | int] | None = None,
        body: Any = None,
        content_type: str = "application/json",
        accept: str = "",
        attempts: int = _ATTEMPTS,
        timeout: float | None = None,
        repeatable: bool = False,
        peek: Callable[[bytes], object] = bool,
    ) -> T:
        """Raises ApiError for a refusal, and another PodwrightError when there is no usable answer.

        A write is sent again only when it is known not to have been carried out, or is `repeatable`: a second one does
        no harm. With `attempts=1` the caller sees the first failure, such as an eviction's 429.
        """
        url = f"{path}?{urlencode(query)}" if query else path
        payload = None if body is None else msgspec.json.encode(body)

        def send(credential: Credential) -> Response:
            return self._transport.exchange(
                method, url, payload, content_type, credential, timeout or self.timeout, accept, peek
            )

        return self._persist(method, path, send, parse, attempts, repeatable=repeatable or method == "GET")

    @contextlib.contextmanager
    def stream(
        self, path: str, query: Mapping[str, str | int], timeout: float, *, attempts: int = 1
    ) -> Iterator[Iterator[bytes]]:
        """The lines of a watch, as they come. `attempts` are to open it: after that, only the caller can go on."""
        url, lines = f"{path}?{urlencode(query)}", iter(list[bytes]())
        with contextlib.ExitStack() as opened:

            def send(credential: Credential) -> Response:
                nonlocal lines
                opened.close()
                response, lines = opened.enter_context(self._transport.stream(url, credential, timeout))
                return response

            self._persist("watch", path, send, bytes, attempts, repeatable=True)
            yield lines

    @contextlib.contextmanager
    def attach(self, path: str, container: str, data: bytes) -> Iterator[None]:
        """Writes to a container's standard input. Nothing confirms that, so stay in the block until it has acted."""
        url = f"{path}?{urlencode({'container': container, 'stdin': 'true'})}"
        with contextlib.ExitStack() as opened:

            def send(credential: Credential) -> Response:
                return opened.enter_context(self._transport.attach(url, data, credential, self.timeout))

            self._persist("attach", path, send, bytes, _ATTEMPTS, repeatable=True)
            yield

    def back_off(self, attempt: int, asked: float | None = None) -> bool:
        """Pauses after a failed attempt, counted from 1, or for as long as the server asked. False once closed."""
        pause = _FIRST_PAUSE * 2 ** (attempt - 1) if asked is None else asked
        return not self._closed.wait(min(pause, _LONGEST_PAUSE))

    def _persist(
        self,
        verb: str,
        path: str,
        send: Callable[[Credential], Response],
        parse: Callable[[bytes], T],
        attempts: int,
        *,
        repeatable: bool,
    ) -> T:
        renewed_for = silences = garbled = 0
        for attempt in itertools.count(1):
            # kubectl sends no credential in the clear either.
            credential = self._credentials.current() if self._transport.encrypted else Credential()
            failure: PodwrightError
            asked = None
            try:
                response = send(credential)
                self._reached.add(self.server)
                self._date = response.headers.get("Date", self._date)
                if response.status < 300:
                    return parse(response.body)
            except ExchangeError as error:
                silences += isinstance(error, SilenceError)
                unsent = isinstance(error, ConnectError)
                # A server that has never answered is far more often a wrong address than a restart.
                unknown = self.server not in self._reached
                hopeless = silences > 1 or (unknown and (unsent or silences > 0 or attempt > 1))
                failure, again = error, (repeatable or unsent) and not hopeless
            except (msgspec.DecodeError, UnicodeDecodeError) as error:
                failure = PodwrightError(f"{self.server}{path} did not answer as a Kubernetes API server does: {error}")
                garbled += 1
                again = repeatable and garbled == 1
            else:
                if response.status == 401:
                    if renewed_for == attempt or not self._credentials.renew(credential):
                        raise self._unauthorized()
                    renewed_for = attempt + 1
                    continue
                asked = _retry_after(response)
                failure = ApiError(f"{verb} {self.server}{path}", response.status, _reason(response), asked)
                again = response.status == 429 or (repeatable and response.status >= 500)
            if not again or attempt >= attempts or not self.back_off(attempt, asked):
                break
        raise failure

    def list(
        self, path: str, convert: Callable[[msgspec.Raw], T], *, accept: str = "", attempts: int = _ATTEMPTS
    ) -> Listing[T]:
        """Every item as of one moment, or an error. `convert` must not keep the Raw, which pins its whole page."""
        fetch = partial(self.request, "GET", path, _decode_page, accept=accept, attempts=attempts)
        for _ in range(2):
            try:
                return self._list(path, fetch, convert, PAGE_SIZE)
            except ApiError as error:
                if error.status != 410:
                    raise
        # The continue token keeps expiring. One unpaged answer needs none; client-go's pager ends the same way.
        return self._list(path, fetch, convert, 0)

    def _list(
        self, path: str, fetch: Callable[..., _Page], convert: Callable[[msgspec.Raw], T], limit: int
    ) -> Listing[T]:
        items: list[T] = []
        current = _PageRequest(fetch, limit, "")
        while True:
            # The server reads the next page while it writes this one, and writes that while this one is decoded.
            ahead = _PageRequest(fetch, limit, token) if (token := current.announced_token()) else None
            page = current.page()
            if token := page.metadata.token:
                if token == current.token:
                    raise PodwrightError(f"{self.server}{path} keeps sending the same page")
                if self._closed.is_set():
                    raise PodwrightError(f"the list of {path} was abandoned")
                # A first page that had to be asked for again is of a later moment than the one it announced.
                current = ahead if ahead and ahead.token == token else _PageRequest(fetch, limit, token)
            items.extend(map(convert, page.items or ()))
            if not token:
                return Listing(items, page.metadata.resource_version)
            del page

    def _unauthorized(self) -> CredentialError:
        return CredentialError(
            f"{self.server} does not accept the credentials of {self.connection.origin} (401 Unauthorized); "
            "they may have expired"
        )


def _retry_after(response: Response) -> float | None:
    asked = response.headers.get("Retry-After", "")
    return float(asked) if asked.isdecimal() else None


def _reason(response: Response) -> str:
    text = response.body[:200].decode(errors="replace")
    with contextlib.suppress(msgspec.DecodeError, UnicodeDecodeError):
        text = msgspec.json.decode(response.body, type=_Status).message
    return " ".join(text.split()) or "no reason given"
