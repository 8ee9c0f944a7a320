"""What usually lies behind text that doesn't parse."""

import re
from collections.abc import Iterable

from podwright.manifests.parsing.byte_order import mark_length
from podwright.model.decoding.text_mistakes import COMMENT, foreign_line, layout_mistake
from podwright.model.errors import InputError
from podwright.model.patterns import regex

_TEMPLATE = regex(
    rb"\{\{-? *(?:[.$/(]|(?:if|range|with|end|include|template|define|toYaml|tpl|required|default|printf)\b)"
    rb"|\{\{ *[a-z_][\w.]* *(?:\}\}|\|)|\{%-? *(?:if|for|set|include|raw)\b"
)
_PROMPT = regex(
    r"(?!%YAML |%TAG )\s*+(?:"
    r"(?:[$%>❯➜λ»]|PS [^\n]*>|[A-Z]:\\[^\n]*>|(?:\(\S+\) )?\[?[\w.-]+@[\w.-]+(?!: )[^\n]*[$#%>])(?: |$|\w)"  # noqa: RUF001
    r"|(?:[^:#\n]*(?:[$%>] |:[~/]\S*[$#] )?)(?:kubectl|k|oc|helm|kustomize|cat) )"
)
_KUBECTL_SAYS = regex(rb"(?:Warning|WARNING|Error from server[^:]*|error): |[EWI]\d{4} \d\d:\d\d:\d\d\.\d+ ")
_STRING_OR_COMMENT = regex(rb'"(?:[^"\\\n]|\\.)*+"?|#.*|(?<=[\s,{\["])(/[/*])')
_LONGEST_PROMPT = 400
_WINDOW, _LINES_BEFORE = 65_536, 5000


class TemplateError(InputError):
    def __init__(self, file: str, line: int) -> None:
        super().__init__(file, line, "an unrendered template; name its chart's folder, or pipe in the rendered text")


def syntax_error(file: str, text: bytes, first_line: int, line: int, cause: str) -> InputError:
    """`text` begins at `first_line` of the file, and the parser gave up at `line`."""
    first_line, lines = _lines_up_to(text, first_line, line)
    for number, words in enumerate(lines, first_line):
        if b"{" in words and not words.lstrip().startswith(b"#") and _is_action(words, last=number == line):
            return TemplateError(file, number)
    opening = next(((n, words) for n, words in enumerate(lines, first_line) if words.strip()), (line, b""))
    # A stray last line is noticed only when the text ends.
    closing = [(n, words) for n, words in enumerate(lines[-3:], first_line + max(len(lines) - 3, 0)) if words.strip()]
    for number, words in (opening, *closing):
        if stray := _stray(words):
            return InputError(file, number, stray)
    if cause.startswith("not valid YAML"):
        if mistake := layout_mistake([words[:_LONGEST_PROMPT].decode(errors="replace") for words in lines[-10:]]):
            return InputError(file, line - mistake[0], mistake[1])
        if mark_length(lines[-1]):
            cause = "a byte order mark begins the line, as when files are joined; put --- between them"
        elif "<document start>" in cause and any(words.rstrip() == b"..." for words in lines):
            cause = "a document after ... needs --- above it; kubectl would pass over it"
    for number, words in closing:
        if re.match(rb"(?:<{7}|>{7}) ", words):
            return InputError(file, number, "an unresolved merge conflict")
    return InputError(file, line, cause)


def _lines_up_to(text: bytes, first_line: int, line: int) -> tuple[int, list[bytes]]:
    """With the number of the first. Of a long text only the last ones, since a dump has millions."""
    start = 0
    while first_line + (count := text.count(b"\n", start, start + _WINDOW)) < line - _LINES_BEFORE and start < len(
        text
    ):
        start, first_line = start + _WINDOW, first_line + count
    start = text.rfind(b"\n", 0, start) + 1
    wanted = line - first_line + 1
    return first_line, text[start:].split(b"\n", wanted)[:wanted]


def is_template(value: object) -> bool:
    return isinstance(value, str) and _TEMPLATE.search(value[:_LONGEST_PROMPT].encode(errors="replace")) is not None


def pasted_line(file: str, text: bytes) -> InputError | None:
    """A prompt parses as a string, if it has a document to itself or only compact JSON follows."""
    stray = _stray(text[:_LONGEST_PROMPT].partition(b"\n")[0])
    return InputError(file, 1, stray) if stray else None


def comment_in_json(file: str, text: bytes) -> InputError | None:
    """For JSON that is read as YAML, which might take the comment for a key."""
    if text.lstrip().startswith(b"{"):
        for found in _STRING_OR_COMMENT.finditer(text):
            if found[1]:
                return InputError(file, text.count(b"\n", 0, found.end()) + 1, COMMENT)
    return None


def _stray(line: bytes) -> str | None:
    if foreign := foreign_line(_decoded(line)):
        return foreign
    if _KUBECTL_SAYS.match(line):
        return "a message from kubectl was saved with its output, as 2>&1 does; delete that line"
    if not line.startswith((b" ", b"-", b"{", b'"')) and _PROMPT.match(_decoded(line)):
        return "a shell command or prompt was pasted with the text; delete that line"
    return None


def is_foreign(text: bytes, error: object) -> bool:
    """Whether a file that doesn't parse is another tool's: an Ansible template, or JSON with comments."""
    if b"apiVersion" in text or re.search(rb'^kind:|"kind"', text, re.M):
        return False
    return isinstance(error, TemplateError) or re.search(rb'^[ \t]*/[/*]|[,{\["][ \t]+/[/*]', text, re.M) is not None


def _is_action(line: bytes, *, last: bool) -> bool:
    """Alert rules and dashboards hold `{{ ... }}` as text, so earlier lines count only where it begins a value."""
    action = _TEMPLATE.search(line[:_LONGEST_PROMPT])
    return action is not None and (last or re.fullmatch(rb"[ -]*(?:[\w./-]+: +)?", line[: action.start()]) is not None)


def _decoded(line: bytes) -> str:
    return line[:_LONGEST_PROMPT].decode(errors="replace").rstrip()


def template_among(remarks: Iterable[object], file: str, text: bytes) -> TemplateError | None:
    """An error on a line with braces is a template's too, whatever functions its tool has."""
    errors = [each for each in remarks if isinstance(each, InputError)]
    if known := next((each for each in errors if isinstance(each, TemplateError)), None):
        return known
    if (
        errors
        and (line := errors[0].line)
        and re.search(rb"\{[{%]|\$\{|%\{|<%", b"".join(text.split(b"\n", line)[line - 1 : line]))
    ):
        return TemplateError(file, line) if not text.lstrip().startswith(b'{"') else None
    return None


def is_encrypted(text: bytes) -> bool:
    """Whether SOPS, git-crypt or Ansible Vault hides more of a file than a Secret's values."""
    if text.startswith((b"\0GITCRYPT", b"$ANSIBLE_VAULT")):
        return True
    return b"ENC[AES256_GCM," in text and re.search(rb'^\s{0,4}"?kind"?: *"?ENC\[AES256_GCM,', text, re.M) is not None
