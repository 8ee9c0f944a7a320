"""Finds the messages of known_messages.toml in a log."""

import re
from collections.abc import Iterable
from enum import StrEnum
from functools import cache
from pathlib import Path
from typing import NamedTuple

import msgspec

from podwright.model.patterns import regex

_HOST = r"(?<![\w.-])(?P<host>[a-z0-9](?:[a-z0-9_.-]{0,251}[a-z0-9])?)\.?"
STACK_FRAME = regex(r"\s+(?:at \S|\.\.\. \d+ (?:more|common))")
"""It reports nothing, whatever its method is called."""
_NO_DIGITS = str.maketrans("", "", "0123456789")
_WILDCARD = regex(r"(\*|\{host\})")


class CallError(StrEnum):
    FORBIDDEN = "forbidden"
    NO_TOKEN = "no-token"
    LOCKED_OUT = "locked-out"
    NOT_GRANTED = "not-granted"
    CREDENTIALS = "credentials"
    NO_DATABASE = "no-database"
    NO_SCHEMA = "no-schema"
    READ_ONLY = "read-only"
    NO_QUORUM = "no-quorum"
    SEALED = "sealed"
    NO_ROOM = "no-room"
    NO_CONNECTIONS = "no-connections"
    NO_IDENTITY = "no-identity"
    NO_FILES = "no-files"
    NO_THREADS = "no-threads"
    NO_SPACE = "no-space"
    CERTIFICATE = "certificate"
    NO_TLS = "no-tls"
    UNRESOLVED = "unresolved"
    POOL_TIMEOUT = "pool-timeout"
    NO_INSTANCES = "no-instances"
    UNREACHABLE = "unreachable"
    OUT_OF_MEMORY = "out-of-memory"
    RECOVERED = "recovered"


class ServerKind(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    title: str
    words: tuple[str, ...]
    ports: tuple[int, ...]
    also: tuple[str, ...] = ()

    def is_named_in(self, text: str) -> bool:
        lowered = text.lower()
        return any(word in lowered for word in self.words)


class KnownMessage(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    says: str
    example: str
    server: str = ""
    unless: str = ""


class MessageTable(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    servers: dict[str, ServerKind]
    messages: dict[CallError, list[KnownMessage]]


class Recognised(NamedTuple):
    rank: int
    """Its place in the table. The lowest says most."""
    trouble: CallError
    server: ServerKind | None
    host: str


@cache
def message_table() -> MessageTable:
    return msgspec.toml.decode(Path(__file__).with_name("known_messages.toml").read_bytes(), type=MessageTable)


def server_named_in(text: str) -> ServerKind | None:
    return next((server for server in message_table().servers.values() if server.is_named_in(text)), None)


def recognise(lines: Iterable[str]) -> dict[str, Recognised]:
    """By line, for those that hold a known message. A plain search of the whole log rules most messages out."""
    lowered = {line: line.lower() for line in lines if not STACK_FRAME.match(line)}
    whole, found = "\n".join(lowered.values()), dict[str, Recognised]()
    vocabulary = " ".join(set(_words(whole)))
    for word, sign, message, meaning in _signs():
        if word in vocabulary and sign in whole:
            for line, text in lowered.items():
                if sign in text and line not in found and (match := _pattern(message.says).search(text)):
                    if message.unless and message.unless in text:
                        continue
                    found[line] = meaning._replace(host=match.groupdict().get("host", ""))
    return found


def _words(text: str) -> list[str]:
    """Without digits, a log's lines repeat few words, which are far quicker to search than the log."""
    return text.translate(_NO_DIGITS).split()


@cache
def _signs() -> list[tuple[str, str, KnownMessage, Recognised]]:
    """Each message with the longest plain part of its text, and the longest word of that."""
    table = message_table()
    messages = ((trouble, message) for trouble, group in table.messages.items() for message in group)
    return [
        (
            max(_words(sign), key=len, default=""),
            sign,
            message,
            Recognised(rank, trouble, table.servers[message.server] if message.server else None, ""),
        )
        for rank, (trouble, message) in enumerate(messages)
        for sign in [max(_WILDCARD.split(message.says)[::2], key=len)]
    ]


@cache
def _pattern(says: str) -> re.Pattern[str]:
    wildcards = {"*": ".{0,120}?", "{host}": _HOST}
    return re.compile("".join(wildcards.get(part) or re.escape(part) for part in _WILDCARD.split(says)))
