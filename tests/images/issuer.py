"""A token service for docker-registry, which also serves the blobs that the registry redirects to."""

import base64
import json
import threading
import time
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

from cryptography import x509
from cryptography.hazmat.primitives.asymmetric import padding, rsa
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.serialization import Encoding


def _encoded(content: bytes) -> bytes:
    return base64.urlsafe_b64encode(content).rstrip(b"=")


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        issuer, address, login = self.server, urlsplit(self.path), self.headers["Authorization"]
        if address.path == "/token":
            _, repository, action = parse_qs(address.query)["scope"][0].split(":")
            body = json.dumps({"token": issuer.token(repository, *[action] * (login == issuer.login))}).encode()
        else:
            issuer.logins_with_blobs.append(login)
            body = (issuer.folder / address.path.lstrip("/")).read_bytes()
        self.send_response(200)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


class Issuer(ThreadingHTTPServer):
    def __init__(self, folder, login):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.folder, self.login, self.logins_with_blobs = folder, login, []
        self.url, self.bundle = f"http://127.0.0.1:{self.server_port}", str(folder / "issuer.crt")
        self._key, name = rsa.generate_private_key(65537, 2048), x509.Name.from_rfc4514_string("CN=test")
        span = (datetime.now(UTC) + timedelta(days=days) for days in (-1, 1))
        self._certificate = x509.CertificateBuilder(name, name, self._key.public_key(), 1, *span).sign(
            self._key, SHA256()
        )
        (folder / "issuer.crt").write_bytes(self._certificate.public_bytes(Encoding.PEM))

    def token(self, repository, *actions):
        header = {"alg": "RS256", "x5c": [base64.b64encode(self._certificate.public_bytes(Encoding.DER)).decode()]}
        access = [{"type": "repository", "name": repository, "actions": actions}]
        claims = {"iss": "test", "aud": "test", "exp": int(time.time()) + 3600, "access": access}
        signed = b".".join(_encoded(json.dumps(part).encode()) for part in (header, claims))
        return b".".join((signed, _encoded(self._key.sign(signed, padding.PKCS1v15(), SHA256())))).decode()


@contextmanager
def issuing(folder, login):
    with Issuer(folder, login) as issuer:
        threading.Thread(target=issuer.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield issuer
        finally:
            issuer.shutdown()
