"""Writes a value as YAML in a random mix of the styles that people use, and makes random values and patches."""

import json
import random

import jsonpatch

WORDS = [
    "web",
    "nginx:1.27",
    "8080",
    "yes",
    "",
    "a b",
    "it's",
    'say "hi"',
    "#no",
    "a #b",
    "k: v",
    "é😀",
    "- x",
    "*",
    "1e3",
]
WORDS += ["100m", "/healthz", "{x}", "a,b", "null", "2001-01-01", "12:30", "tab\there", "\x1b[0m", " lead", "\u2028"]
SCRIPTS = ["set -e\n# inside\nserve --port 80\n", "one\n\n  two\n", "no newline\nat the end", "kept\n\n\n"]
KEYS = ["name", "image", "ports", "env", "spec", "args", "a/b", "x~y", "on", "two words", "zone", "value"]
_PLAIN = {"web", "a b", "it's", "é😀", "100m", "/healthz", *KEYS} - {"on"}


def value(rng, depth=3):
    roll = rng.random()
    if depth and roll < 0.45:
        return mapping(rng, depth - 1, least=0)
    if depth and roll < 0.65:
        return [value(rng, depth - 1) for _ in range(rng.randint(0, 3))]
    return rng.choice([*WORDS, *SCRIPTS, 0, 1, 30, True, False, None, 0.5])


def mapping(rng, depth=3, least=2):
    return {key: value(rng, depth) for key in rng.sample(KEYS, rng.randint(least, 4))}


def places(tree, path=""):
    yield path, tree
    if isinstance(tree, dict | list):
        for key, inner in tree.items() if isinstance(tree, dict) else enumerate(tree):
            yield from places(inner, f"{path}/{str(key).replace('~', '~0').replace('/', '~1')}")


def patch(rng, tree):
    """Up to four steps, each made for the result of those before. The root keeps its first key."""
    steps, anchor = [], "/" + next(iter(tree))
    for _ in range(rng.randint(1, 4)):
        existing = [(path, found) for path, found in places(tree) if path not in ("", anchor)]
        holder, held = rng.choice([place for place in places(tree) if isinstance(place[1], dict | list)])
        key = rng.choice(["new", "extra", "b"]) if isinstance(held, dict) else rng.choice(["-", 0, len(held) // 2])
        step = {"op": "add", "path": f"{holder}/{key}", "value": value(rng, 2)}
        if existing:
            path, found = rng.choice(existing)
            reworded = found.replace("serve", "exec serve").replace("two", "2") if isinstance(found, str) else 5
            step = rng.choice(
                [
                    step,
                    step,
                    {"op": "remove", "path": path},
                    {"op": "replace", "path": path, "value": value(rng, 2)},
                    {"op": "replace", "path": path, "value": reworded},
                    {"op": "copy", "from": path, "path": step["path"]},
                    {"op": "move", "from": path, "path": "/moved"} if not path.startswith("/moved") else step,
                ]
            )
        steps.append(step)
        tree = jsonpatch.apply_patch(tree, json.loads(json.dumps([step])))
    return steps, tree


class Writer:
    """Comments are numbered, so that each can be looked for."""

    def __init__(self, rng: random.Random):
        self.rng, self.comments = rng, []
        self.indent, self.dash, self.item = rng.choice([1, 2, 2, 4]), rng.choice([0, 0, 2, 4]), rng.choice([2, 2, 4])
        self.chatty, self.flowing = rng.choice([0, 0.15, 0.5]), rng.choice([0, 0.2, 0.6])

    def document(self, tree):
        return "\n".join(self.block(tree, 0)) + "\n"

    def comment(self, before):
        if self.rng.random() >= self.chatty:
            return ""
        self.comments.append(f"# note {len(self.comments)}: 'x\" [y,")
        return before + self.comments[-1]

    def block(self, tree, column):
        lines = []
        for key, inner in tree.items() if isinstance(tree, dict) else ((None, item) for item in tree):
            if lines and lines[-1] and self.rng.random() < 0.1:
                lines.append("")
            lines += filter(None, [self.comment(" " * column)])
            lines += self.member(" " * column + ("-" if key is None else f"{self.scalar(key)}:"), inner, column, key)
        return lines

    def member(self, head, inner, column, key):
        rng = self.rng
        if inner in SCRIPTS and rng.random() < 0.7 and not inner.endswith("\n\n"):
            body = [line and " " * (column + 2) + line for line in inner.removesuffix("\n").split("\n")]
            return [f"{head} |{'' if inner.endswith(chr(10)) else '-'}{self.comment(' ')}", *body]
        if inner is None and rng.random() < 0.5:
            return [head + self.comment(" ")]
        if not isinstance(inner, dict | list) or not inner or rng.random() < self.flowing:
            return f"{head} {self.flow(inner, column + 1)}{self.comment('  ')}".split("\n")
        if key is not None:
            step = self.indent if isinstance(inner, dict) else self.dash
            return [head + rng.choice(["", "", "", " &unused"]) + self.comment(" "), *self.block(inner, column + step)]
        lines = self.block(inner, column + self.item)
        if lines[0].lstrip().startswith("#") or rng.random() < 0.1:
            return [head, *lines]
        return [head + lines[0][len(head) :], *lines[1:]]

    def flow(self, tree, column):
        if not isinstance(tree, dict | list):
            return self.scalar(tree)
        entries = tree.items() if isinstance(tree, dict) else ((None, item) for item in tree)
        members = [("" if k is None else f"{self.scalar(k)}: ") + self.flow(v, column + 2) for k, v in entries]
        opening, closing = "{}" if isinstance(tree, dict) else "[]"
        if not members or self.rng.random() < 0.6:
            pad = self.rng.choice(["", " "])
            return f"{opening}{pad}{', '.join(members)}{pad}{closing}"
        commas = [","] * (len(members) - 1) + [self.rng.choice(["", ","])]
        body = "".join(f"\n{' ' * (column + 2)}{m}{c}{self.comment(' ')}" for m, c in zip(members, commas, strict=True))
        return f"{opening}{body}\n{' ' * column}{closing}"

    def scalar(self, found):
        if isinstance(found, str) and found in _PLAIN and self.rng.random() < 0.8:
            return found
        if isinstance(found, str) and found.isprintable() and self.rng.random() < 0.5:
            return "'" + found.replace("'", "''") + "'"
        return json.dumps(found, ensure_ascii=False).replace("\u2028", "\\L")
