"""Which of an image's files are worth keeping as text: scripts and settings."""

import re

MAX_TEXT = 256 * 1024
HEAD = 256
_SETTINGS = re.compile(r"\.(?:sh|bash|envsh|conf|ini|cfg)$|(?:gunicorn|conf)[^/]*\.py$|uwsgi[^/]*\.(?:ya?ml|xml|json)$")
_SHELL = re.compile(rb"#![^\n]*\b(?:ba|da|a|k|z)?sh\b")
_PLACES = re.compile(r"/(?:etc|usr/local/etc|usr/local/bin)/|/[^/]+$")


def wanted_whole(path: str, head: bytes) -> bool:
    if b"\0" in head or path.startswith(("/etc/ssl/", "/etc/shadow", "/usr/share/doc/")):
        return False
    if head.startswith(b"#!"):
        return _SHELL.match(head) is not None
    return bool(_SETTINGS.search(path) or (_PLACES.match(path) and "." not in path.rpartition("/")[2]))


def text_of(content: bytes) -> str:
    return content.decode(errors="replace").replace("\0", "\ufffd")


def first_line(head: bytes) -> str | None:
    """Of a script in another language, only the interpreter matters."""
    return text_of(head.partition(b"\n")[0]) if head.startswith(b"#!") and not _SHELL.match(head) else None
