"""The Kubernetes API. `Api.request` is the one place that retries."""

import contextlib
import itertools
import threading
from collections.abc import Callable, Iterator, Mapping
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Any, Generic, NamedTuple, Self, TypeVar
from urllib.parse import quote, urlencode

import msgspec

from podwright.cluster.credentials import Credential, Credentials
from podwright.cluster.kubeconfig import Connection
from podwright.cluster.transport import ConnectError, ExchangeError, Response, SilenceError, Transport
from podwright.model.errors import PodwrightError
from podwright.model.meta import Object, Struct

T = TypeVar("T")

PAGE_SIZE = 500
_ATTEMPTS = 7  # with the pauses doubling from _FIRST_PAUSE, enough for an API server to restart
_FIRST_PAUSE = 0.25
_LONGEST_PAUSE = 10


class ApiError(PodwrightError):
    """The API server answered, and said no."""

    def __init__(self, request: str, status: int, reason: str) -> None:
        super().__init__(f"{request}: the API server answered {status}: {reason}")
        self.status, self.reason = status, reason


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


class _Status(Struct, frozen=True):
    message: str


def path_of(kind: type[Object], namespace: str = "", name: str = "", *, api: str = "") -> str:
    """Without a namespace, of all namespaces. `api` stands in for the kind's usual group and version."""
    api = api or kind.api
    scope = f"/namespaces/{quote(namespace, safe='')}" if namespace and kind.namespaced else ""
    return f"/{'apis' if '/' in api else 'api'}/{api}{scope}/{kind.plural}" + (name and f"/{quote(name, safe='')}")


class Api:
    """Safe for threads. Leaving its `with` block ends the retries that other threads still have under way."""

    def __init__(self, connection: Connection, timeout: float) -> None:
        self.connection, self.timeout = connection, timeout
        self._transport = Transport(connection)
        self._credentials = Credentials(connection, timeout)
        self._closed = threading.Event()
        self._reached = False
        self._date = ""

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
        attempts: int = _ATTEMPTS,
        timeout: float | None = None,
    ) -> T:
        """Raises ApiError for a refusal, and another PodwrightError when there is no usable answer.

        A write is sent again only when it is known not to have been carried out. With `attempts=1` the caller sees
        the first failure, such as an eviction's 429.
        """
        url = f"{path}?{urlencode(query)}" if query else path
        payload = None if body is None else msgspec.json.encode(body)
        reading, renewed, silences = method == "GET", False, 0
        for attempt in itertools.count(1):
            pause = _FIRST_PAUSE * 2 ** (attempt - 1)
            # kubectl sends no credential in the clear either.
            credential = self._credentials.current() if self._transport.encrypted else Credential()
            failure: PodwrightError
            try:
                response = self._transport.exchange(
                    method, url, payload, content_type, credential, timeout or self.timeout
                )
                self._reached, self._date = True, response.headers.get("Date", self._date)
                if response.status < 300:
                    return parse(response.body)
            except ExchangeError as error:
                silences += isinstance(error, SilenceError)
                unsent = isinstance(error, ConnectError)
                # A server that has never answered is far more often a wrong address than a restart.
                hopeless = silences > 1 or (not self._reached and (unsent or silences > 0 or attempt > 1))
                failure, again = error, (reading or unsent) and not hopeless
            except (msgspec.DecodeError, UnicodeDecodeError) as error:
                failure = PodwrightError(f"{self.server}{path} did not answer as a Kubernetes API server does: {error}")
                again = reading and attempt == 1
            else:
                if response.status == 401:
                    if renewed or not self._credentials.renew(credential):
                        raise self._unauthorized()
                    renewed = True
                    continue
                failure = ApiError(f"{method} {self.server}{path}", response.status, _reason(response))
                again = response.status == 429 or (reading and response.status >= 500)
                if (asked := response.headers.get("Retry-After", "")).isdecimal():
                    pause = float(asked)
            if not again or attempt >= attempts or self._closed.wait(min(pause, _LONGEST_PAUSE)):
                break
        raise failure

    @contextlib.contextmanager
    def stream(self, path: str, query: Mapping[str, str | int], timeout: float) -> Iterator[Iterator[bytes]]:
        """The lines of a watch, as they come. It is tried once: only the caller knows where to go on from."""
        credential = self._credentials.current() if self._transport.encrypted else Credential()
        with self._transport.stream(f"{path}?{urlencode(query)}", credential, timeout) as (response, lines):
            self._date = response.headers.get("Date", self._date)
            if response.status >= 300:
                raise ApiError(f"watch {self.server}{path}", response.status, _reason(response))
            yield lines

    def list(self, path: str, convert: Callable[[msgspec.Raw], T]) -> Listing[T]:
        """Every item as of one moment, or an error. `convert` must not keep the Raw, which pins its whole page."""
        for _ in range(2):
            try:
                return self._list(path, convert, PAGE_SIZE)
            except ApiError as error:
                if error.status != 410:
                    raise
        # The continue token keeps expiring. One unpaged answer needs none; client-go's pager ends the same way.
        return self._list(path, convert, 0)

    def _list(self, path: str, convert: Callable[[msgspec.Raw], T], limit: int) -> Listing[T]:
        items: list[T] = []
        query: dict[str, str | int] = {"limit": limit}
        while not self._closed.is_set():
            page = self.request("GET", path, msgspec.json.Decoder(_Page).decode, query=query)
            items.extend(map(convert, page.items or ()))
            if not page.metadata.token:
                return Listing(items, page.metadata.resource_version)
            if page.metadata.token == query.get("continue"):
                raise PodwrightError(f"{self.server}{path} keeps sending the same page")
            query["continue"] = page.metadata.token
        raise PodwrightError(f"the list of {path} was abandoned")

    def _unauthorized(self) -> PodwrightError:
        advice = "run any kubectl command to renew the OIDC token" if self.connection.user.auth_provider else ""
        return PodwrightError(
            f"{self.server} does not accept the credentials of {self.connection.origin} (401 Unauthorized); "
            + (advice or "they may have expired")
        )


def _reason(response: Response) -> str:
    text = response.body[:200].decode(errors="replace")
    with contextlib.suppress(msgspec.DecodeError, UnicodeDecodeError):
        text = msgspec.json.decode(response.body, type=_Status).message
    return " ".join(text.split()) or "no reason given"
