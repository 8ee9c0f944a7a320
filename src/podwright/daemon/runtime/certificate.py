"""The certificate of an HTTPS port, which may be renewed while the port serves."""

import contextlib
import ipaddress
import ssl
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import NamedTuple

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat, load_pem_private_key

from podwright.cluster.client.transport import as_file
from podwright.model.errors import PodwrightError

_CLOCK_SKEW = timedelta(hours=1)


class Validity(NamedTuple):
    start: datetime
    end: datetime


class Certificate:
    """The given files, or else a self-signed certificate for localhost until `use` gives another."""

    def __init__(self, cert_file: str = "", key_file: str = "") -> None:
        if bool(cert_file) != bool(key_file):
            raise PodwrightError("--tls-cert-file and --tls-private-key-file go together")
        self._files = (cert_file, key_file) if cert_file else ()
        try:
            self._stamps = self._modified()
            if cert_file:
                self._context = _load(cert_file, key_file)
            else:
                self.use(*self_signed(["localhost", "127.0.0.1"], datetime.now(UTC), timedelta(days=3650)))
        except OSError as error:
            cause = "not a matching PEM certificate and key" if isinstance(error, ssl.SSLError) else error.strerror
            raise PodwrightError(f"{cert_file} and {key_file}: {cause}") from None

    def use(self, certificate: bytes, key: bytes) -> None:
        """Serves this PEM pair from the next connection on. Raises ssl.SSLError."""
        with as_file(certificate + b"\n" + key) as path:
            self._context = _load(path)

    def server_context(self) -> ssl.SSLContext:
        def choose(connection: ssl.SSLSocket | ssl.SSLObject, *_: object) -> None:
            connection.context = self._current()

        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.sni_callback = choose  # OpenSSL calls it in every handshake, also for a client that names no host.
        context.num_tickets = 0  # An API server resumes no session, and opens many connections at once.
        return context

    def _current(self) -> ssl.SSLContext:
        """Picks up renewed files. While they are half written, the old pair serves."""
        with contextlib.suppress(OSError):
            if (stamps := self._modified()) != self._stamps:
                self._context, self._stamps = _load(*self._files), stamps
        return self._context

    def _modified(self) -> list[int]:
        return [Path(file).stat().st_mtime_ns for file in self._files]


def self_signed(hosts: list[str], now: datetime, lifetime: timedelta) -> tuple[bytes, bytes]:
    """A certificate and its key, in PEM."""
    key, serial = ec.generate_private_key(ec.SECP256R1()), x509.random_serial_number()
    # A client that trusts an old and a new one must be able to tell them apart by name.
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, f"podwright-{serial:x}")])
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), serial)
        .not_valid_before(now - _CLOCK_SKEW)
        .not_valid_after(now + lifetime)
        .add_extension(x509.SubjectAlternativeName(map(_alternative_name, hosts)), critical=False)
        .sign(key, hashes.SHA256())
    )
    return certificate.public_bytes(Encoding.PEM), key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())


def issued_for(host: str, certificate: bytes, key: bytes) -> Validity | None:
    """Of what `self_signed` gave. None if the pair is damaged, or for another host."""
    with contextlib.suppress(ValueError, TypeError, x509.ExtensionNotFound):
        found = x509.load_pem_x509_certificate(certificate)
        names = found.extensions.get_extension_for_class(x509.SubjectAlternativeName).value
        if (
            _alternative_name(host) in list(names)
            and load_pem_private_key(key, None).public_key() == found.public_key()
        ):
            return Validity(found.not_valid_before_utc + _CLOCK_SKEW, found.not_valid_after_utc)
    return None


def _alternative_name(host: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ipaddress.ip_address(host))
    except ValueError:
        return x509.DNSName(host)


def _load(cert_file: str, key_file: str | None = None) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(cert_file, key_file, password="")  # Without one, OpenSSL would prompt.
    return context
