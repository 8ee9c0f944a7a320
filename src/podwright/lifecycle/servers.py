"""What is known about common servers and base images."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from podwright.lifecycle.shell import program_name
from podwright.model.images import ImageName
from podwright.model.meta import Version


class Server(NamedTuple):
    name: str
    graceful: str
    """The signal on which it finishes open requests first."""
    abrupt: frozenset[str]
    """The signals on which it drops them."""


def _server(name: str, graceful: str, *abrupt: str) -> Server:
    return Server(name, graceful, frozenset({*abrupt, "SIGINT", "SIGKILL"}))


_SERVERS = {
    r"nginx|nginx-debug|openresty": _server("nginx", "SIGQUIT", "SIGTERM"),
    r"php-fpm[\d.]*": _server("php-fpm", "SIGQUIT", "SIGTERM"),
    r"httpd-foreground|apache2|apache2-foreground": _server("httpd", "SIGWINCH", "SIGTERM"),
    r"haproxy": _server("HAProxy", "SIGUSR1", "SIGTERM"),
    r"gunicorn": _server("gunicorn", "SIGTERM", "SIGQUIT"),
    r"unicorn|unicorn_rails": _server("unicorn", "SIGQUIT", "SIGTERM"),
}
_BASE_IMAGES = frozenset({"alpine", "busybox", "debian", "ubuntu", "centos", "fedora", "rockylinux", "amazonlinux"})
_DEFAULT_PORTS = {"nginx": 80, "httpd": 80, "redis": 6379, "postgres": 5432, "mongo": 27017, "memcached": 11211}
_DASH_TAG = re.compile(r"\b(slim|buster|bullseye|bookworm|trixie|focal|jammy|noble|debian|ubuntu)")


def server_run_by(argv: Sequence[str]) -> Server | None:
    program = program_name(argv)
    if program == "httpd" and "FOREGROUND" in "".join(argv):  # BusyBox has an httpd too.
        program = "apache2"
    return next((server for pattern, server in _SERVERS.items() if re.fullmatch(pattern, program)), None)


def server_in(image: ImageName) -> Server | None:
    """The server that an image's name suggests. That says nothing about its stop signal."""
    if "fpm" in image.tag or image.basename.endswith("-fpm"):
        return server_run_by(["php-fpm"])
    return server_run_by([image.basename.removesuffix("-unprivileged")])


def image_stop_signal(image: ImageName) -> str | None:
    """The STOPSIGNAL of those Docker Official Images whose name and tag settle it."""
    if not image.official or image.digest:
        return None
    if image.basename in _BASE_IMAGES:
        return "SIGTERM"
    release = Version.parse(image.tag)
    # nginx moved to SIGQUIT during 1.18 and 1.19, and php during 7.1.
    if image.basename == "nginx" and not (release and (1, 18) <= release <= (1, 19)):
        return "SIGTERM" if release and release < (1, 18) else "SIGQUIT"
    if image.basename == "php" and "fpm" in image.tag:
        return "SIGTERM" if re.match(r"5\b|7\.0\b", image.tag) else "SIGQUIT"
    return None


def default_port(image: ImageName) -> int | None:
    return _DEFAULT_PORTS.get(image.basename) if image.official else None


def shell_behind_sh(image: ImageName) -> str:
    """What /bin/sh is, when the image's name says; otherwise `sh`."""
    if image.basename in ("alpine", "busybox") or "alpine" in image.tag:
        return "ash"
    return "dash" if image.basename in ("debian", "ubuntu") or _DASH_TAG.search(image.tag) else "sh"


def lacks_shell(image: ImageName) -> bool:
    return "distroless" in f"{image.repository}:{image.tag}" and "debug" not in image.tag
