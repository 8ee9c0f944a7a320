"""Writes docs/rules/ from the rules' own text: `make docs`."""

from pathlib import Path

from podwright.checks.catalogue import all_rules
from podwright.checks.rule import Stage

FOLDER = Path(__file__).parents[1] / "docs" / "rules"
_MADE = "<!-- Made from the rules' docstrings by `make docs`. -->"


def pages():
    rules = all_rules().values()
    index = [_MADE, "# Rules", "", "`podwright explain RULE` prints the same pages."]
    for stage in Stage:
        rows = [f"| [`{rule.id}`]({rule.id}.md) | {rule.description} |" for rule in rules if rule.stage is stage]
        index += ["", f"## {stage}", "", "| Rule | Cause |", "|---|---|", *rows]
    own = {f"{rule.id}.md": f"{_MADE}\n# `{rule.id}`\n\n{rule.page}\n" for rule in rules}
    return {"README.md": "\n".join(index) + "\n", **own}


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    for stale in FOLDER.iterdir():
        stale.unlink()
    for name, text in pages().items():
        (FOLDER / name).write_text(text)
