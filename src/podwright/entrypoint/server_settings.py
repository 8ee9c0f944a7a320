"""Finds the settings files of a server as it does, and reads in them what bears on its stop."""

import posixpath
import re
from collections.abc import Sequence

from msgspec import Struct

from podwright.entrypoint.delivery import Delivery
from podwright.entrypoint.servers import Server
from podwright.entrypoint.signal_names import signal_name
from podwright.entrypoint.wrappers import option_values
from podwright.model.container_view import ContainerView, File
from podwright.model.image.images import Place

_MAX_FILES = 200
# Many options, such as touch-reload, turn the master on. These were seen not to.
_UWSGI_WITHOUT_MASTER = frozenset(
    {"ini", "plugin", "plugins", "strict", "env", "chdir", "uid", "gid", "vacuum", "disable-logging"}
    | {"http", "http-socket", "socket", "chmod-socket", "protocol", "buffer-size"}
    | {"module", "wsgi-file", "callable", "pythonpath", "need-app", "lazy-apps", "single-interpreter"}
    | {"processes", "workers", "threads", "enable-threads", "harakiri", "die-on-term", "hook-master-start"}
)


class _Layout(Struct, frozen=True):
    options: tuple[str, ...]
    """Those that name its main file."""
    defaults: tuple[str, ...] = ()
    include: str = ""
    packaged: tuple[str, ...] = ()
    """What the usual main file includes, for when only additions to an image are in sight."""


_LAYOUTS = {
    "nginx": _Layout(("-c",), ("/etc/nginx/nginx.conf",), r"^[ \t]*include[ \t]+([^;\s]+)"),
    "php-fpm": _Layout(
        ("-y", "--fpm-config"),
        ("/usr/local/etc/php-fpm.conf", "/etc/php/*/fpm/php-fpm.conf", "/etc/php*/php-fpm.conf", "/etc/php-fpm.conf"),
        r"^[ \t]*include[ \t]*=[ \t]*([^;\s]+)",
        ("/usr/local/etc/php-fpm.d/*.conf", "/etc/php/*/fpm/pool.d/*.conf", "/etc/php*/php-fpm.d/*.conf"),
    ),
    "httpd": _Layout(
        ("-f",),
        ("/usr/local/apache2/conf/httpd.conf", "/etc/apache2/apache2.conf", "/etc/httpd/conf/httpd.conf"),
        r"^[ \t]*Include(?:Optional)?[ \t]+(\S+)",
    ),
    "HAProxy": _Layout(("-f",)),
    "gunicorn": _Layout(("-c", "--config"), ("gunicorn.conf.py",)),
    "uWSGI": _Layout(("--ini", "--yaml", "--xml", "--json", "--ini-paste"), (), r"^[ \t]*(?:ini|include) *= *(\S+)"),
}


class ServerSettings(Struct, frozen=True):
    files: list[File]
    whole: bool
    """Whether the server reads no others."""


def settings_files(server: Server, delivery: Delivery, view: ContainerView) -> ServerSettings:
    layout = _LAYOUTS.get(server.name)
    if layout is None:
        return ServerSettings([], False)
    named, whole = option_values(delivery.argv, *layout.options), True
    if server.name == "uWSGI":
        named += [word for word in delivery.argv[1:] if word.endswith(".ini") and not word.startswith("-")]
        named += filter(None, [view.variables.get("UWSGI_INI")])
    files: dict[str, File] = {}
    for pattern in named or layout.defaults:
        found = view.files(pattern, delivery.folder)[0]
        files |= {file.path: file for file in found}
        whole = whole and (bool(found) or not named)
        if found and not named:
            break
    if not files and layout.defaults:
        extra = () if named else layout.packaged
        return ServerSettings([file for pattern in extra for file in view.files(pattern)[0]], False)
    # Each takes a relative path from a prefix of its own, which is the main file's folder or the one above.
    root = posixpath.dirname(next(iter(files), "/"))
    pending = list(files.values()) if layout.include else []
    while pending and len(files) < _MAX_FILES:
        for pattern in re.findall(layout.include, pending.pop().text, re.M):
            found, all_there = view.files(pattern.strip("\"'"), root)
            if not found and not pattern.startswith("/"):
                found, all_there = view.files(pattern.strip("\"'"), posixpath.dirname(root))
                all_there = all_there and bool(found)
            pending += [file for file in found if file.path not in files]
            files |= {file.path: file for file in found}
            whole = whole and all_there and "$" not in pattern
    return ServerSettings(list(files.values()), whole and not pending)


def last_value(files: Sequence[File], name: str) -> tuple[str, Place] | None:
    """Of `name = value` lines, where a later one overrides."""
    pattern = re.compile(rf"^[ \t]*{name}[ \t]*=[ \t]*([^;\s]*)", re.M)
    found = [(match[1], file.place(match.start())) for file in files for match in pattern.finditer(file.text)]
    return found[-1] if found else None


def as_configured(server: Server, delivery: Delivery, view: ContainerView) -> Server | None:
    """uWSGI's settings decide what each signal does. None if those in sight don't settle it."""
    if server.name != "uWSGI":
        return server
    settings = settings_files(server, delivery, view)
    variables = [f"{name}={value}".lower().replace("_", "-") for name, value in view.variables.items()]
    lines = [line for file in settings.files for line in file.text.splitlines() if line.lstrip()[:1] not in ";#"]
    text = "\n".join((" ".join(delivery.argv), *lines, *variables))
    has_all = settings.whole and delivery.argv and view.variable("UWSGI_HOOK_MASTER_START") == ""
    has_all = has_all and "$" not in " ".join(delivery.argv) and not any("UWSGI_" in s for s in delivery.scripts)
    options = _uwsgi_options(delivery.argv, lines, variables)
    master = bool(options & {"master", "M"})
    dropping = server._replace(graceful="", abrupt=server.abrupt | {"SIGTERM"})
    if hooked := re.findall(r"unix.signal:(\d{1,2}) +gracefully.kill.them.all", text):
        if not master:  # Only a master runs the hook.
            return dropping if has_all and options <= _UWSGI_WITHOUT_MASTER else None
        if "http" in options:  # The router of 2.0.21 cuts its connections at once, and other versions weren't tried.
            return None
        signals = [signal_name(number) for number in hooked]
        graceful = delivery.signal if delivery.signal in signals else signals[0]
        return server._replace(graceful=graceful or signals[0], abrupt=server.abrupt - {*signals}, drains=True)
    if not has_all:
        return None
    if master and "die-on-term" not in options:
        return server._replace(graceful="", stalls="drops open requests and reloads")
    return dropping


def _uwsgi_options(argv: Sequence[str], lines: Sequence[str], variables: Sequence[str]) -> set[str]:
    """The names of those that are on."""
    written = [word.lstrip("-") for word in argv if word.startswith("-")]
    written += [line.strip() for line in lines if not line.lstrip().startswith("[")]
    written += [variable.removeprefix("uwsgi-") for variable in variables if variable.startswith("uwsgi-")]
    on = (each for each in written if not re.search(r"^[\w-]+[ \t]*[=:][ \t]*(?:false|0|no|off)$", each, re.I))
    return {re.split(r"[\s=:>]", each.lstrip('<"'), maxsplit=1)[0].rstrip('"/') for each in on if each}
