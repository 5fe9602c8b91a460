"""The site file's keys for a sensor whose readings lie in files."""

import codecs
from dataclasses import dataclass
from typing import Literal
from zoneinfo import ZoneInfo

from rules.errors import BadInput
from rules.settings import duration, setting
from rules.times import parse_time

DateOrder = Literal["dmy", "mdy", "ymd"]

_RAIN = ("rain",)
_MOVEMENT = ("gnss", "displacement")


def _moment(text: str) -> str:
    parse_time(text)
    return text


def _encoding(name: str) -> str:
    try:
        "".encode(name)
        return codecs.lookup(name).name
    except (LookupError, ValueError):
        raise BadInput(f"'{name}' is not an encoding, such as utf-16, gbk or cp1252") from None


@dataclass(frozen=True, kw_only=True)
class FileSettings:
    file: tuple[str, ...] = setting((), "History files: a path or a pattern, or a list of them.")
    sheet: str | None = setting(None, "A workbook's sheet, where several hold a table.")
    encoding: str = setting("utf-8", "Of text files.", parse=_encoding)
    time: tuple[str, ...] = setting(
        (), "The time column, where it is not evident, or a date and a clock column."
    )
    date_order: DateOrder | None = setting(None, "Where the dates themselves do not settle it.")
    timezone: ZoneInfo | None = setting(None, "Of these files, where it is not the site's.")
    start: str | None = setting(
        None, "When elapsed time was zero, or when a log without dates began.", parse=_moment
    )
    elapsed: Literal["ms", "s", "min", "h", "d"] | None = setting(
        None, "The unit of elapsed time, where the header gives none."
    )
    shift: int = duration(
        "0s", "Added to every time, for rows stamped at the start of their interval.", "0s", "366d"
    )
    column: str | None = setting(None, "The column of values, where it is not evident.")
    east: str | None = setting(None, "With `north`, in place of `column`.", kinds=_MOVEMENT)
    north: str | None = setting(None, "With `east`.", kinds=_MOVEMENT)
    where: dict[str, str] = setting(dict, "Picks the rows of a long table: `{station: GP03}`.")
    decimal: Literal["point", "comma"] | None = setting(
        None, "Where the numbers themselves do not settle it."
    )
    missing: tuple[str, ...] = setting((), "Further values that mean no measurement.")
    dry: tuple[str, ...] = setting((), "Marks that mean no rain.", kinds=_RAIN)
    cumulative: bool | None = setting(None, "Whether the column is a running total.", kinds=_RAIN)
    tip_log: bool | None = setting(
        None, "Whether rows are written only when it rains. Default: for HOBO events.", kinds=_RAIN
    )
