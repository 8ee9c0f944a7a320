"""One HTTP/1.1 GET on a connection of its own. Nothing is retried, and each way to fail has its own outcome."""

import asyncio
import math
import re
import ssl
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from urllib.parse import quote

from podwright.probers.answer import LOOPBACK, Answer, Outcome, connection_failed

_STATUS_LINE = re.compile(rb"HTTP/1\.\d (\d{3})\b")
_BLOCK = 65_536
_MOST_HEADERS = 1000


@dataclass(frozen=True)
class Request:
    port: int
    path: str
    tls: bool = False
    headers: Sequence[tuple[str, str]] = ()

    def encode(self) -> bytes:
        target = quote("/" + self.path.partition("#")[0].removeprefix("/"), safe="%/?:@!$&'()*+,;=[]")
        hosts = [value for name, value in self.headers if name.lower() == "host" and value]
        others = [(name, value) for name, value in self.headers if name.lower() != "host"]
        headers = [("Host", hosts[0] if hosts else f"{LOOPBACK}:{self.port}"), *others, ("Connection", "close")]
        lines = [f"GET {target} HTTP/1.1", *(f"{name}: {value}" for name, value in headers)]
        return "".join(re.sub("[\r\n]", " ", line) + "\r\n" for line in (*lines, "")).encode(errors="replace")


class Exchange:
    """Keeps what has arrived, so that a caller that runs out of time can tell how far it got."""

    def __init__(self, request: Request, most_body: float = math.inf) -> None:
        self._request, self._most_body = request, most_body
        self.status: int | None = None
        self.headers: dict[str, str] = {}
        self.received = 0
        self.body_start = b""

    async def run(self) -> Answer:
        """OK means a whole response, of any status."""
        writer = None
        try:
            tls = _unverified_tls() if self._request.tls else None
            reader, writer = await asyncio.open_connection(LOOPBACK, self._request.port, ssl=tls)
            writer.write(self._request.encode())
            await self._read_head(reader)
            await self._read_body(reader)
        except (OSError, EOFError, ValueError, asyncio.LimitOverrunError) as error:
            return self._failure(error)
        finally:
            if writer:
                writer.transport.abort()
        return Answer(Outcome.OK, f"status {self.status}", self.status)

    def _failure(self, error: Exception) -> Answer:
        if self.status:
            return Answer(Outcome.CUT, f"the body ended after {self.received:,} bytes", self.status)
        if isinstance(error, ssl.SSLError) and error.reason in ("WRONG_VERSION_NUMBER", "RECORD_LAYER_FAILURE"):
            return Answer(Outcome.WANTS_PLAIN, "the server answered HTTPS without TLS")
        if isinstance(error, OSError | EOFError):
            return connection_failed(error)
        return Answer(Outcome.WRONG_PROTOCOL, "the answer is not HTTP")

    async def _read_head(self, reader: asyncio.StreamReader) -> None:
        status = 100
        while status < 200 and status != 101:
            # Other protocols may never send a line's end.
            start = await reader.readexactly(5)
            match = _STATUS_LINE.match(start + await reader.readuntil() if start == b"HTTP/" else start)
            if not match:
                raise ValueError(start)
            status, self.headers = int(match[1]), {}
            while line := (await reader.readuntil()).strip():
                name, _, value = line.decode("latin-1").partition(":")
                self.headers[name.lower()] = value.strip()
                if len(self.headers) > _MOST_HEADERS:
                    raise ValueError(name)
        self.status = status

    async def _read_body(self, reader: asyncio.StreamReader) -> None:
        if self.status in (101, 204, 304):
            return
        if "chunked" not in self.headers.get("transfer-encoding", "").lower():
            length = self.headers.get("content-length")
            await self._take(reader, int(length) if length else math.inf)
            return
        while size := int((await reader.readuntil()).partition(b";")[0], 16):
            await self._take(reader, size)
            if self.received >= self._most_body:
                return
            await reader.readuntil()

    async def _take(self, reader: asyncio.StreamReader, count: float) -> None:
        while count > 0 and self.received < self._most_body:
            block = await reader.read(int(min(count, _BLOCK)))
            if not block:
                if count == math.inf:
                    return
                raise EOFError
            self.body_start = self.body_start or block[:512]
            self.received += len(block)
            count -= len(block)


@cache
def _unverified_tls() -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    return context
