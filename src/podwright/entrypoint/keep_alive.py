"""For how long a server keeps an idle connection open."""

import re

from msgspec import Struct

from podwright.entrypoint.delivery import Delivery
from podwright.entrypoint.server_settings import last_value, settings_files
from podwright.entrypoint.servers import server_in, server_run_by
from podwright.entrypoint.settings import settings_of
from podwright.entrypoint.shell import program_name
from podwright.entrypoint.wrappers import option_values
from podwright.model.container_view import ContainerView
from podwright.model.durations import parse_seconds
from podwright.model.image.images import ImageName
from podwright.model.patterns import regex

_DIRECTIVES = {
    "nginx": ("keepalive_timeout", 75, r"keepalive_timeout\s+0s?\s*;"),
    "httpd": ("KeepAliveTimeout", 5, r"KeepAlive\s+Off"),
}
_WITH_FLAG = {"uvicorn": ("--timeout-keep-alive", 5), "hypercorn": ("--keep-alive", 5)}
# Each with the server, and the seconds in a bare number.
_SETTINGS = {
    "server-tomcat-keep-alive-timeout": ("Tomcat", 0.001),
    "server-tomcat-keepalivetimeout": ("Tomcat", 0.001),
    "server-netty-idle-timeout": ("Netty", 0.001),
    "puma-persistent-timeout": ("Puma", 1),
}
_OWN_SETTING = regex(r"(?:(?:http|server|node|http-server)-)?keep-?alive-timeout(?:-ms|-seconds)?")
_OFFICIAL_NGINX = 65


class KeepAlive(Struct, frozen=True):
    server: str
    seconds: float
    setting: str
    """What to change."""
    is_default: bool = False


def keep_alive(delivery: Delivery, view: ContainerView) -> KeepAlive | None:
    """None if it is not known, or if the server closes each connection after one request."""
    argv = delivery.argv
    program = program_name(argv[2:] if program_name(argv).startswith("python") and argv[1:2] == ("-m",) else argv)
    server = server_run_by(argv) if argv else server_in(ImageName.parse(view.container.image))
    if program == "gunicorn":
        return _of_gunicorn(delivery, view)
    if program in _WITH_FLAG and not option_values(argv, "-c", "--config", "--env-file"):
        flag, default = _WITH_FLAG[program]
        variable = view.variables.get("UVICORN_TIMEOUT_KEEP_ALIVE") if program == "uvicorn" else None
        return _given(program, flag, [*filter(None, [variable]), *option_values(argv, flag)], default)
    if server and server.name in _DIRECTIVES:
        found = settings_files(server, delivery, view)
        texts = [file.text for file in found.files] or list(view.mounted.values())
        includes = re.findall(r"^\s*include\s+([^;\s]+)", "\n".join(texts), re.M | re.I)
        whole = bool(found.files) and (found.whole or all(path.endswith("mime.types") for path in includes))
        return _of_directive(server.name, texts, whole=whole, packaged=not found.files and _has_own_settings(view))
    if program == "next" and "start" in argv:
        return _given("Next.js", "--keepAliveTimeout", option_values(argv, "--keepAliveTimeout"), 5, unit=0.001)
    for setting in settings_of(view.container):
        if known := _SETTINGS.get(setting.name):
            return _given(known[0], re.split("[= ]", setting.written)[0], [setting.value], 0, unit=known[1])
        if _OWN_SETTING.fullmatch(setting.name):
            is_milliseconds = setting.name.endswith("-ms") or (parse_seconds(setting.value) or 0) >= 1000
            name = re.split("[= ]", setting.written)[0]
            return _given(view.container.name, name, [setting.value], 0, unit=0.001 if is_milliseconds else 1)
    return None


def _given(server: str, setting: str, values: list[str], default: float, unit: float = 1) -> KeepAlive | None:
    if not values:
        return KeepAlive(server, default, setting, is_default=True)
    seconds = parse_seconds(values[-1])
    return KeepAlive(server, seconds * (unit if values[-1][-1].isdigit() else 1), setting) if seconds else None


def _of_gunicorn(delivery: Delivery, view: ContainerView) -> KeepAlive | None:
    """Flags win over its variable, and that over its file."""
    argv = (*delivery.argv[:1], *view.variables.get("GUNICORN_CMD_ARGS", "").split(), *delivery.argv[1:])
    server = server_run_by(delivery.argv)
    files = settings_files(server, delivery, view).files if server else []

    def values(name: str, *flags: str) -> list[str]:
        written = last_value(files, name)
        return [*([written[0].strip("\"'")] if written else []), *option_values(argv, *flags)]

    worker, threads = (
        ["sync", *values("worker_class", "-k", "--worker-class")][-1],
        ["1", *values("threads", "--threads")],
    )
    given = values("keepalive", "--keep-alive")
    if (worker == "sync" and threads[-1] == "1") or (option_values(argv, "-c", "--config") and not files and not given):
        return None
    return _given("gunicorn", "--keep-alive", given, 2)


def _has_own_settings(view: ContainerView) -> bool:
    """Whether it is the official nginx image, and all that is mounted over its settings is in sight."""
    container, image = view.container, ImageName.parse(view.container.image)
    mounts = [each.mount_path for each in container.volume_mounts if each.mount_path.startswith("/etc/nginx")]
    in_sight = all(any(path.startswith(mount) for path in view.mounted) for mount in mounts)
    return image.official and image.basename == "nginx" and not container.argv and in_sight


def _of_directive(server: str, texts: list[str], *, whole: bool, packaged: bool) -> KeepAlive | None:
    name, default, off = _DIRECTIVES[server]
    # An upstream block has a directive of the same name, for the connections that nginx itself makes.
    text = re.sub(r"#[^\n]*|\bupstream\s+[^\s{]+\s*\{[^{}]*\}", "", "\n".join(texts))
    values = re.findall(rf"\b{name}\s+(\w+)", text)
    if packaged and not values:
        return KeepAlive(server, _OFFICIAL_NGINX, name, is_default=True)
    if re.search(off, text) or not (values or whole):
        return None
    return _given(server, name, sorted(values, key=lambda value: parse_seconds(value) or float("inf")), default)
