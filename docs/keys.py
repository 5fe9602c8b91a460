"""Writes the tables of keys in site-file.md from the settings' own declarations."""

from dataclasses import MISSING, Field
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

from agent import site
from agent.document import declarations
from agent.history.settings import FileSettings
from rules.movement import Criteria

PAGE = Path(__file__).with_name("site-file.md")
MARK = "<!-- `make docs` writes everything below. -->\n"
SECTIONS = {
    "Top level": site.Site,
    "Each of `sensors`": site.Sensor,
    "Each of `rules`": site.HandRule,
    "`movement`": Criteria,
    "`siren`, and each of `outputs`": site.Output,
    "`mqtt`": site.Mqtt,
    "`keys`": site.Keys,
    "`page`": site.Page,
    "`area`": site.Area,
    "`retention`": site.Retention,
}


def row(field: Field[Any]) -> str:
    declared = field.metadata["declaration"]
    if field.default is field.default_factory is MISSING:
        default = "required"
    elif field.default in (MISSING, None, (), ""):
        default = ""
    else:
        shown = declared.show(field.default)
        default = f"`{shown.lower() if isinstance(field.default, bool) else shown}`"
    literals = [kind for kind in (field.type, *get_args(field.type)) if get_origin(kind) is Literal]
    allowed = ", ".join(f"`{choice}`" for kind in literals for choice in get_args(kind))
    limits = (("from", declared.low), ("to", declared.high))
    allowed += " ".join(f"{word} {declared.show(n)}" for word, n in limits if n is not None)
    only = f" Only for {' and '.join(declared.kinds)}." if 0 < len(declared.kinds) < 4 else ""
    return f"| `{field.name}` | {default} | {allowed} | {declared.meaning}{only} |\n"


def rank(field: Field[Any]) -> tuple[bool, bool]:
    """What is required comes first, and what is only for files last."""
    required = field.default is field.default_factory is MISSING
    return not required, field is declarations(FileSettings).get(field.name)


def page() -> str:
    text = PAGE.read_text().partition(MARK)[0] + MARK
    for title, section in SECTIONS.items():
        text += f"\n### {title}\n\n| Key | Default | Values | Meaning |\n|---|---|---|---|\n"
        fields = sorted(declarations(section).values(), key=rank)
        text += "".join(map(row, fields))
    return text


if __name__ == "__main__":
    PAGE.write_text(page())
