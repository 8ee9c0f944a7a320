"""The loopback proxy, able to pass watches on as they stream, and to cut or freeze them."""

import contextlib
import http.client
import json
import socket
from pathlib import Path

from tests.cluster.proxy import Fault, Handler, Proxy, Seen, forward
from tests.lab.control_plane import ControlPlane


class WatchProxy(Proxy):
    def __init__(self, lab: ControlPlane) -> None:
        super().__init__(lab, tls=True)
        self.posted: list[tuple[str, bytes]] = []
        self._watches: list[Handler] = []
        self._frozen: list[Handler] = []

    def kubeconfig(self, folder: Path) -> Path:
        path = folder / "through-proxy"
        config = json.loads(self.lab.kubeconfig.read_text())
        config["clusters"][0]["cluster"]["server"] = self.url
        path.write_text(json.dumps(config))
        return path

    def cut_watches(self, part_of_path: str) -> None:
        for handler in (handler for handler in self._watches if part_of_path in handler.path):
            with contextlib.suppress(OSError):
                socket.socket.shutdown(handler.connection, socket.SHUT_RDWR)

    def freeze_watches(self) -> None:
        """Those now open stay so, and carry nothing more."""
        self._frozen += self._watches

    def take_fault(self, path: str) -> Fault:
        fault = super().take_fault(path)
        return self.relay if fault is forward else fault

    def relay(self, handler: Handler) -> None:
        if handler.command == "POST":
            self.posted.append((handler.path, handler.body))
        if "watch=true" not in handler.path:
            forward(handler)
            return
        self.seen.append(Seen(handler.path, None, None))
        self._watches.append(handler)
        handler.close_connection = True
        upstream = http.client.HTTPSConnection("127.0.0.1", self.lab.port, context=self.upstream_tls)
        with contextlib.closing(upstream):
            upstream.request("GET", handler.path, headers=dict(handler.headers))
            response = upstream.getresponse()
            handler.wfile.write(b"HTTP/1.1 %d .\r\nTransfer-Encoding: chunked\r\n" % response.status)
            handler.wfile.write(b"Connection: close\r\n\r\n")
            while True:
                chunk = response.read1()
                if handler in self._frozen:
                    self.stopping.wait()
                handler.wfile.write(b"%x\r\n%s\r\n" % (len(chunk), chunk))
                if not chunk:
                    return
