"""The user's Docker credentials for a registry."""

import base64
import os
import re
import subprocess
from dataclasses import dataclass, field
from pathlib import Path

import msgspec

from podwright.images.layers import ImageError

HUB = "registry-1.docker.io"
_HUB_KEY = "https://index.docker.io/v1/"
_HUB_NAMES = ("index.docker.io", "docker.io")
_HELPER_SECONDS = 60


@dataclass(frozen=True)
class Login:
    user: str = field(repr=False)
    secret: str = field(repr=False)

    @property
    def is_refresh_token(self) -> bool:
        return self.user == "<token>"

    @property
    def basic(self) -> str:
        return "Basic " + base64.b64encode(f"{self.user}:{self.secret}".encode()).decode()


class _Stored(msgspec.Struct):
    auth: str = ""
    username: str = ""
    password: str = ""
    identitytoken: str = ""


class _Config(msgspec.Struct, rename="camel"):
    auths: dict[str, _Stored] | None = None
    cred_helpers: dict[str, str] | None = None
    creds_store: str = ""


class _Answer(msgspec.Struct, rename="pascal"):
    username: str = ""
    secret: str = ""


def docker_folder() -> Path:
    return Path(os.environ.get("DOCKER_CONFIG") or Path.home() / ".docker")


def login_for(host: str) -> Login | None:
    path = docker_folder() / "config.json"
    try:
        config = msgspec.json.decode(path.read_bytes().strip() or b"{}", type=_Config)
    except FileNotFoundError:
        return None
    except (OSError, ValueError, msgspec.DecodeError, RecursionError):  # The error could quote a secret.
        raise ImageError(f"{path} can't be read as Docker's settings") from None
    helpers = {_host(key): helper for key, helper in (config.cred_helpers or {}).items()}
    helper = helpers.get(host, config.creds_store)
    if helper and (login := _ask(helper, _HUB_KEY if host == HUB else host)):
        return login
    stored = next((value for key, value in (config.auths or {}).items() if _host(key) == host), _Stored())
    if stored.identitytoken:
        return Login("<token>", stored.identitytoken)
    try:
        user, _, secret = base64.b64decode(stored.auth).decode().partition(":")
    except ValueError:
        raise ImageError(f"the entry for {host} in {path} is not base64") from None
    return Login(user or stored.username, secret or stored.password) if secret or stored.password else None


def _host(key: str) -> str:
    host = key.rpartition("://")[2].partition("/")[0]
    return HUB if host in _HUB_NAMES else host


def _ask(helper: str, server: str) -> Login | None:
    """What a helper prints is never shown, since it may hold the secret."""
    program = f"docker-credential-{helper}"
    if not re.fullmatch(r"[\w.-]+", helper):
        raise ImageError("Docker's settings name a credential helper that is not a plain name")
    try:
        done = subprocess.run([program, "get"], input=server.encode(), capture_output=True, timeout=_HELPER_SECONDS)
        if done.returncode and b"not found" in done.stdout.lower():
            return None
        done.check_returncode()
        answer = msgspec.json.decode(done.stdout, type=_Answer)
    except OSError:
        raise ImageError(f"Docker's settings name {program}, which can't be started") from None
    except (subprocess.SubprocessError, msgspec.DecodeError, ValueError):
        raise ImageError(f"{program} gave no credentials for {server}") from None
    return Login(answer.username, answer.secret) if answer.secret else None
