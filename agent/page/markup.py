"""Builds HTML and SVG in which every string is text unless `tag` made it."""

from collections.abc import Iterable

_ESCAPES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;", '"': "&quot;"})
_VOID = ("link", "meta")


class Markup(str):
    pass


Content = str | None | Iterable["Content"]


def tag(name: str, /, *content: Content, **attributes: object) -> Markup:
    """`tag("p.note.wide", text, aria_label=...)`. Whatever is None is left out."""
    name, *classes = name.split(".")
    pairs = {"class": " ".join(classes) or None, **attributes}
    written = "".join(
        f' {key.replace("_", "-")}="{str(value).translate(_ESCAPES)}"'
        for key, value in pairs.items()
        if value is not None
    )
    end = "" if name in _VOID else f"</{name}>"
    return Markup(f"<{name}{written}>{joined(content)}{end}")


def joined(content: Content) -> Markup:
    if isinstance(content, Markup):
        return content
    if isinstance(content, str):
        return Markup(content.translate(_ESCAPES))
    return Markup("".join(map(joined, content or ())))
