"""Masks credentials in free text: logs, Event messages and commands.

A Secret's values never enter the model. This is the second line, for those that users wrote or printed elsewhere.
"""

import re

MASK = "[redacted]"
_NAME = (
    r"(?:passw(?:or)?d|passphrase|_pass|requirepass|masterauth|_pwd|secret|token|credentials?"
    r"|(?:api|access|private|secret|license)[-_.]?key)"
)
_VALUE = r"""(?!\[redacted\])(?:"[^"\n]*"|'[^'\n]*'|[^\s"'&;,]+)"""
_CREDENTIAL_NAME = re.compile(rf"(?:{_NAME}|authorization|cookie)$", re.I)
_PATTERNS = (
    re.compile(r"(://[^\s/:@]{0,200}:)[^\s/]{1,500}(?=@)"),
    re.compile(r"(\b(?:Bearer|Basic) )(?=[a-zA-Z]*[0-9=._+/-]|[a-zA-Z]{20})[\w.~+/=-]{8,}"),
    re.compile(rf"""({_NAME}(?:=|["']: ?))(?!\$){_VALUE}""", re.I),
    re.compile(rf"(passw(?:or)?d: ){_VALUE}", re.I),
    re.compile(rf"((?<![\w-])--[\w-]{{0,40}}?{_NAME} +)(?![-$]){_VALUE}", re.I),
    re.compile(r"(\b(?:redis-cli|valkey-cli)\b[^\n;|&]{0,200}? -a +)(?![\"']?\$)" + _VALUE),
    re.compile(r"(\b(?:mysql|mariadb)[\w-]*\b[^\n;|&]{0,200}? -p)(?![\"']?\$)" + _VALUE),
    re.compile(r"(\bcurl\b[^\n;|&]{0,200}? (?:-u|--user) +[^\s:]{1,200}:)(?!\$)" + _VALUE),
    re.compile(r"()\beyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*"),
    re.compile(r"(-----BEGIN [A-Z ]*PRIVATE KEY-----)[^-]*"),
)


def names_credential(name: str) -> bool:
    """Whether a variable, flag or header of this name holds a credential."""
    return _CREDENTIAL_NAME.search(name) is not None


def redact(text: str) -> str:
    for pattern in _PATTERNS:
        text = pattern.sub(rf"\1{MASK}", text)
    return text
