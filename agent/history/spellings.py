"""How a date and a time of day may be written, and the `strptime` format for each spelling."""

import re

from agent.history.settings import DateOrder

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_BETWEEN = r"(?:[-/.年月] ?|,? )"
CLOCK = r"\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?(?: ?[ap]m)?"
_STAMP = re.compile(
    rf"(?P<date>(?:\d{{1,4}}|{_MONTH}){_BETWEEN}(?:\d\d?|{_MONTH}){_BETWEEN}\d{{1,4}}日?"
    rf"|\d{{4}}[-/]\d\d?|\d\d?/\d{{4}}|{_MONTH}[- ]\d{{4}}|(?:19|20)\d\d[01]\d[0-3]\d)"
    rf"(?:(?P<gap>[T_]|,? +|(?<=^\d{{8}}))(?P<clock>{CLOCK}|[0-2]\d(?:[0-5]\d){{1,2}})"
    r"(?P<zone> ?(?:Z|(?:UTC|GMT)?[-+]\d\d(?::?\d\d)?|UTC|GMT))?)?",
    re.IGNORECASE,
)
_PART = re.compile(rf"\d+|{_MONTH}", re.IGNORECASE)


def is_stamp(text: str) -> bool:
    return len(text) < 60 and _STAMP.fullmatch(text) is not None


def formats(text: str) -> dict[DateOrder | None, str]:
    """The formats that could have written `text`: by order, or under None if that is plain."""
    match = _STAMP.fullmatch(text) if len(text) < 60 else None
    if not match:
        return {}
    rest = (match["gap"] or "") + _clock(match["clock"] or "") + _zone(match["zone"] or "")
    layout = _PART.sub("{}", match["date"])
    return {
        order: layout.format(*codes) + rest
        for order, codes in _dates(_PART.findall(match["date"])).items()
    }


def _dates(parts: list[str]) -> dict[DateOrder | None, tuple[str, ...]]:
    if len(parts) == 1:
        return {None: ("%Y%m%d",)}
    month = "%m" if "".join(parts).isdigit() else "%B"
    if parts[0].isdigit() and len(parts[0]) == 4:
        return {None: ("%Y", month, "%d")}
    if len(parts) == 2:
        return {None: (month, "%Y")}
    year = "%Y" if len(parts[2]) == 4 else "%y"
    if month == "%B":
        return {None: ("%d", month, year) if parts[0].isdigit() else (month, "%d", year)}
    either: dict[DateOrder | None, tuple[str, ...]] = {
        "dmy": ("%d", "%m", year),
        "mdy": ("%m", "%d", year),
    }
    return either if year == "%Y" else {**either, "ymd": (year, "%m", "%d")}


def _clock(text: str) -> str:
    if ":" not in text:
        return "%H%M%S"[: len(text)]
    half = re.search(r"( ?)[ap]m", text, re.IGNORECASE)
    seconds = ":%S%.f" if re.search("[.,]", text) else ":%S" if text.count(":") == 2 else ""
    return f"%I:%M{seconds}{half[1]}%p" if half else f"%H:%M{seconds}"


def _zone(text: str) -> str:
    """A literal Z, UTC or GMT is left as it is: see `names_its_zone`."""
    return re.sub(r"[-+].*", "%#z", text)


def names_its_zone(form: str) -> bool:
    return form.upper().endswith(("Z", "UTC", "GMT"))
