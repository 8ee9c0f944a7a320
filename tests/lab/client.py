"""A small API client that shares no code with podwright, so that tests can check one against the other."""

import http.client
import json
import select
import ssl
import threading
from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any


class RequestError(Exception):
    def __init__(self, method: str, path: str, status: int, text: str) -> None:
        super().__init__(f"{method} {path}: {status} {text[:1000]}")
        self.status = status


class Client:
    """Keeps one connection open for each thread."""

    def __init__(self, port: int, authority: Path, token: str, network: Callable[[], AbstractContextManager]) -> None:
        self._port, self._token, self._network = port, token, network
        self._tls = ssl.create_default_context(cafile=authority)
        self._connections: dict[int, http.client.HTTPSConnection] = {}

    def request(self, method: str, path: str, body: Any, content_type: str | None) -> Any:
        if content_type is None:
            patch = "json-patch+json" if isinstance(body, list) else "merge-patch+json"
            content_type = f"application/{patch if method == 'PATCH' else 'json'}"
        headers = {"Authorization": f"Bearer {self._token}", "Content-Type": content_type}
        connection = self._connection()
        try:
            connection.request(method, path, None if body is None else json.dumps(body).encode(), headers)
            response = connection.getresponse()
            text = response.read().decode(errors="replace")
        except BaseException:
            connection.close()
            raise
        if response.status >= 400:
            raise RequestError(method, path, response.status, text)
        return json.loads(text) if "json" in response.getheader("Content-Type", "") else text

    def close(self) -> None:
        while self._connections:
            self._connections.popitem()[1].close()

    def _connection(self) -> http.client.HTTPSConnection:
        connection = self._connections.get(threading.get_ident())
        if connection is None:
            connection = http.client.HTTPSConnection("127.0.0.1", self._port, context=self._tls, timeout=70)
            self._connections[threading.get_ident()] = connection
        # An idle connection with something to read is one that the server has closed.
        if connection.sock is None or select.select([connection.sock], [], [], 0)[0]:
            connection.close()
            try:
                with self._network():
                    connection.connect()
            except BaseException:
                connection.close()
                raise
        return connection
