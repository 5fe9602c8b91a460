"""Reads YAML into sections declared with `rules.settings`, naming the line of every error.

Values are taken as text and parsed by their declared type, so YAML's own guesses (22:00 as a
number, `no` as false, 010 as eight, `.nan`) never apply.
"""

import re
from collections.abc import Callable, Iterable
from dataclasses import MISSING, Field, fields, is_dataclass
from datetime import time as TimeOfDay
from difflib import get_close_matches
from functools import cache
from itertools import pairwise
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, Literal, TypeVar, Union, get_args, get_origin
from zoneinfo import ZoneInfo, available_timezones

import yaml

from rules.errors import BadInput
from rules.settings import Declaration

MAX_BYTES = 500_000
MAX_VALUES = 50_000  # after aliases are expanded
MAX_DEPTH = 20

Place = tuple[str | int, ...]
Section = TypeVar("Section")

_BOOLEANS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}


class Document:
    def __init__(self, content: bytes, path: Path) -> None:
        self.path = path
        self._lines: dict[Place, int] = {}
        self._values = 0
        self._content = content
        if len(content) > MAX_BYTES:
            raise BadInput(f"{path}: larger than {MAX_BYTES:,} bytes")
        try:
            self._refuse_odd_spaces(content.decode())
            self._refuse_deep_nesting(content)
            root = yaml.compose(content, yaml.CBaseLoader)
        except yaml.MarkedYAMLError as error:
            mark = error.problem_mark
            begun = error.context_mark
            context = f" {error.context} from line {begun.line + 1}" if begun else ""
            raise BadInput(
                f"{path}, line {mark.line + 1 if mark else 1}: not valid YAML: "
                f"{error.problem}{context}"
            ) from None
        except UnicodeDecodeError as error:
            line = content.count(b"\n", 0, error.start) + 1
            raise BadInput(f"{path}, line {line}: not UTF-8 text; save it as UTF-8") from None
        except yaml.reader.ReaderError as error:
            line = content.count(b"\n", 0, error.position) + 1
            raise BadInput(f"{path}, line {line}: {error.reason}") from None
        if root is None:
            raise BadInput(f"{path}: the file is empty")
        self._root: yaml.Node = root

    def read(self, section: type[Section], *, partly: bool = False) -> Section:
        """If `partly`, keys that the section does not declare are passed over."""
        self._partly = partly
        self._top: Any = section
        read: Section = self._convert(self._root, section, (), Declaration(""))
        return read

    def without(self, key: str) -> str:
        """The text, with the value of every such key hidden."""
        text = self._content.decode("utf-8-sig")
        events = list(yaml.parse(text, yaml.BaseLoader))
        for name, value in reversed(list(pairwise(events))):
            named = isinstance(name, yaml.ScalarEvent) and _spelled(name.value) == key
            if (
                named
                and isinstance(value, yaml.ScalarEvent)
                and value.start_mark
                and value.end_mark
            ):
                text = f"{text[: value.start_mark.index]}hidden{text[value.end_mark.index :]}"
        return text

    def has(self, *place: str | int) -> bool:
        return place in self._lines

    def error(self, place: Place, cause: str) -> BadInput:
        """An error at the line of `place`, or of the nearest part of it that the file has."""
        written = (place[:length] for length in range(len(place), -1, -1))
        line = next((self._lines[part] for part in written if part in self._lines), 1)
        where = ".".join(str(part) for part in place if isinstance(part, str))
        return BadInput(f"{self.path}, line {line}: {where}{': ' * bool(where)}{cause}")

    def _refuse_odd_spaces(self, text: str) -> None:
        """They look like spaces, and YAML's own message does not name them."""
        if odd := re.search(r"^ *[\t\xa0\u3000]+[^\s#]|^[^#\n\"']*?\w:[\xa0\u3000]", text, re.M):
            line = text.count("\n", 0, odd.start()) + 1
            cause = "a tab or a special space stands where YAML needs plain spaces"
            raise BadInput(f"{self.path}, line {line}: {cause}")

    def _refuse_deep_nesting(self, content: bytes) -> None:
        depth = 0
        for event in yaml.parse(content, yaml.CBaseLoader):
            depth += isinstance(event, yaml.CollectionStartEvent)
            depth -= isinstance(event, yaml.CollectionEndEvent)
            if depth > MAX_DEPTH:
                raise BadInput(f"{self.path}: nested more than {MAX_DEPTH} deep")

    def _count(self, place: Place) -> None:
        self._values += 1
        if self._values > MAX_VALUES:
            raise self.error(place, f"more than {MAX_VALUES:,} values once aliases are expanded")

    def _convert(self, node: yaml.Node, kind: Any, place: Place, declared: Declaration) -> Any:
        self._count(place)
        if get_origin(kind) in (Union, UnionType):
            (kind,) = (option for option in get_args(kind) if option is not NoneType)
        if is_dataclass(kind):
            return self._section(node, kind, place)
        if get_origin(kind) is dict:
            return {
                name: self._convert(value, get_args(kind)[1], (*place, name), declared)
                for name, value in self._entries(node, place, str.strip).items()
            }
        if get_origin(kind) is tuple:
            items = node.value if isinstance(node, yaml.SequenceNode) else [node]
            self._lines.update({(*place, i): _line(item) for i, item in enumerate(items)})
            return tuple(
                self._convert(item, get_args(kind)[0], (*place, i), declared)
                for i, item in enumerate(items)
            )
        if not isinstance(node, yaml.ScalarNode):
            raise self.error(place, "expected a single value; put text with : or [ in quotes")
        try:
            return self._scalar(node.value.strip(), kind, declared)
        except BadInput as error:
            raise self.error(place, str(error)) from None

    def _entries(
        self, node: yaml.Node, place: Place, spell: Callable[[str], str], depth: int = 0
    ) -> dict[str, yaml.Node]:
        if _is_null(node):
            return {}
        if not isinstance(node, yaml.MappingNode) or depth > MAX_DEPTH:
            raise self.error(place, "expected keys with values, as in `key: value`")
        merged: dict[str, yaml.Node] = {}
        own: dict[str, yaml.Node] = {}
        for key, value in node.value:
            self._count(place)
            if not isinstance(key, yaml.ScalarNode):
                raise self.error(place, "a key must be a plain name")
            if key.value == "<<":
                for shared in value.value if isinstance(value, yaml.SequenceNode) else [value]:
                    merged = self._entries(shared, place, spell, depth + 1) | merged
                continue
            name = spell(key.value)
            first = self._lines.get((*place, name))
            self._lines[*place, name] = _line(key)
            if name in own:
                raise self.error((*place, name), f"given twice, first on line {first}")
            own[name] = value
        return merged | own

    def _section(self, node: yaml.Node, section: Any, place: Place) -> Any:
        known = declarations(section)
        values = {}
        for name, value in self._entries(node, place, _spelled).items():
            if name not in known and self._partly:
                continue
            if name not in known:
                raise self.error((*place, name), f"unknown key; {self._hint(name, known)}")
            if not _is_null(value):
                declared = known[name].metadata["declaration"]
                values[name] = self._convert(value, known[name].type, (*place, name), declared)
        for name, field in known.items():
            if name not in values and field.default is field.default_factory is MISSING:
                raise self.error(place, f"`{name}` is missing")
            if name not in values and isinstance(field.default, Path):
                values[name] = self.path.parent / str(field.default).replace("NAME", self.path.stem)
        try:
            return section(**values)
        except BadInput as error:
            raise self.error(place, str(error)) from None

    def _hint(self, name: str, known: Iterable[str]) -> str:
        if ":" in name:
            return "put a space after the colon"
        if name in declarations(self._top):
            return "it belongs at the top level, without indentation"
        return suggestion(name, known)

    def _scalar(self, text: str, kind: Any, declared: Declaration) -> Any:
        if get_origin(kind) is Literal:
            choices = {_spelled(choice): choice for choice in get_args(kind)}
            if _spelled(text) not in choices:
                raise BadInput(f"'{text}' is unknown; {suggestion(text, choices.values())}")
            return choices[_spelled(text)]
        if not text or "\0" in text:
            raise BadInput("the value is empty or not text")
        if kind is Path:
            return self.path.parent / text
        value = (declared.parse or _PARSERS[kind])(text)
        if declared.low is not None and value < declared.low:
            raise BadInput(f"{text} is too small; the least is {declared.show(declared.low)}")
        if declared.high is not None and value > declared.high:
            raise BadInput(f"{text} is too large; the most is {declared.show(declared.high)}")
        return value


@cache
def declarations(section: Any) -> dict[str, Field[Any]]:
    return {field.name: field for field in fields(section) if "declaration" in field.metadata}


def suggestion(word: str, choices: Iterable[str]) -> str:
    folded = {choice.lower(): choice for choice in choices}
    if close := get_close_matches(word.lower(), folded, 1):
        return f"did you mean {folded[close[0]]}?"
    return f"the choices are {', '.join(folded.values())}"


def _line(node: yaml.Node) -> int:
    return int(node.start_mark.line) + 1


def _is_null(node: yaml.Node) -> bool:
    plain = isinstance(node, yaml.ScalarNode) and not node.style
    return plain and node.value.lower() in ("", "~", "null")


def _spelled(word: str) -> str:
    return re.sub(r"[ -]", "_", word.strip().lower())


def _boolean(text: str) -> bool:
    if text.lower() not in _BOOLEANS:
        raise BadInput(f"'{text}' is neither true nor false")
    return _BOOLEANS[text.lower()]


def _whole(text: str) -> int:
    if re.fullmatch(r"0[xX][0-9a-fA-F]{1,16}", text):
        return int(text, 16)
    if not re.fullmatch(r"[-+]?\d{1,18}(\.0*)?", text):
        raise BadInput(f"'{text}' is not a whole number")
    return int(text.partition(".")[0])


def _number(text: str) -> float:
    if not re.fullmatch(r"[-+]?(\d{1,18}\.?\d*|\.\d+)([eE][-+]?\d{1,2})?", text):
        raise BadInput(f"'{text}' is not a number; use a decimal point, and no unit")
    return float(text)


def _time_of_day(text: str) -> TimeOfDay:
    match = re.fullmatch(r"([01]?\d|2[0-3]):([0-5]\d)(:00)?", text)
    if not match:
        raise BadInput(f"'{text}' is not a time of day, such as 09:00")
    return TimeOfDay(int(match[1]), int(match[2]))


def _zone(text: str) -> ZoneInfo:
    if offset := re.fullmatch(r"(?:UTC|GMT)? ?([-+])0?(\d\d?)(?::00)?", text, re.IGNORECASE):
        text = f"Etc/GMT{'-' if offset[1] == '+' else '+'}{offset[2]}"  # POSIX reverses the sign
    try:
        return ZoneInfo(text)
    except (KeyError, ValueError, OSError):
        zones = {zone.lower(): zone for zone in available_timezones()}
    if text.lower() in zones:
        return ZoneInfo(zones[text.lower()])
    close = get_close_matches(text.lower(), zones, 1)
    example = zones[close[0]] if close else "Asia/Shanghai"
    raise BadInput(f"'{text}' is not a time zone; write one such as {example} or UTC+8")


_PARSERS: dict[type, Callable[[str], Any]] = {
    str: str,
    bool: _boolean,
    int: _whole,
    float: _number,
    TimeOfDay: _time_of_day,
    ZoneInfo: _zone,
}
