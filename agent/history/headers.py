"""What a column's name says: its unit, its zone and what it measures."""

import re
from collections.abc import Sequence

from rules.readings import Kind
from rules.times import DAY, HOUR, MINUTE, SECOND

ELAPSED = {"ms": 1, "s": SECOND, "min": MINUTE, "h": HOUR, "d": DAY}

_LENGTHS = {
    "mm": "mm|millimet(?:er|re)s?|毫米",
    "cm": "cm|centimet(?:er|re)s?|厘米",
    "m": "m|met(?:er|re)s?|米",
    "in": "in|inch|inches",
    "ft": "ft|feet|foot",
}
_DURATIONS = {
    "ms": "ms|msec|milliseconds?",
    "s": "s|secs?|seconds?",
    "min": "mins?|minutes?",
    "h": "h|hrs?|hours?",
    "d": "d|days?",
}
_OTHER_UNITS = "[µμu]m|microns?|km|dm|mils?|(micro)?strain|tips?|counts?|pulses?|events?|m?v|ma|hz"
# The first that matches decides. None is for what is neither, though it sounds so.
_KINDS: tuple[tuple[Kind | None, str], ...] = (
    (None, r"veloc|speed|\brate\b|intensity|\bwind|\bair|\bbaro|\btemp|\b(flag|quality|qc)\b"),
    (
        "rain",
        r"(?<!st)(?<![dgr])rain|precip|\b(prcp|ppt|rl|pluie|lluvia|pioggia|niederschlag)\b|^events?\b|雨|降水",
    ),
    ("power", r"batt"),
    (
        "level",
        r"piezo|pore|transducer|level|groundwater|water table|\b(head|stage|gl|gwl|rwl)\b|水位"
        r"|^(reservoir|river|lake)( [cm]?m)?$",
    ),
    (
        "displacement",
        r"displ|exten|crack|movement|deform|\b(disp|ext|sd)\d*\b|位移|変位"
        r"|^(gnss|gps) ?\d*( [cm]?m)?$",
    ),
)
_AXES = {
    "east": r"d? ?e|(d |delta )?east(ing)?",
    "north": r"d? ?n|(d |delta )?north(ing)?",
    "longitude": r"(lon|long|lng|longitude)( deg)?",
    "latitude": r"(lat|latitude)( deg)?",
}
_BRACKETS = r"[(\[（]([^()\[\]（）]*)[)\]）]"


def words(name: str) -> str:
    """Lower case, with one space between words and nothing else."""
    return " ".join(re.findall(r"[^\W_]+", name.casefold()))


def bare(name: str) -> str:
    """The words of a name without its brackets or a unit at its end."""
    plain = words(re.sub(_BRACKETS, " ", name))
    return re.sub(rf" ({'|'.join(_LENGTHS.values())})$", "", plain)


def matching(wanted: str, names: Sequence[str]) -> list[str]:
    """The names meant by `wanted`: in full, or else without their unit, or else in part."""
    key = words(wanted)
    full = [n for n in names if n == wanted] or [n for n in names if words(n) == key]
    unitless = [n for n in names if key in (bare(n), words(re.sub(_BRACKETS, " ", n)))]
    partly = [n for n in names if f" {key} " in f" {words(n)} "]
    if len({words(name) for name in partly}) > 1 and not (full or unitless):
        return []
    return [*dict.fromkeys(full + unitless)] or partly


def length_unit(name: str) -> str | None:
    """A unit in brackets outranks one among the words, where `m` and `in` may mean otherwise."""
    for inside in reversed(re.findall(_BRACKETS, name)):
        if unit := _unit(words(inside).partition(" ")[0], _LENGTHS):
            return unit
    rest = re.sub(_BRACKETS, " ", name)
    parts = re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=(MM|CM|Mm|Cm|Inches)\b)", " ", rest))[1:]
    units = [_unit(part.lower(), _LENGTHS) for part in parts if part != "M"]
    sure = [unit for unit in units if unit and unit != "in"]
    if sure or words(name) in _LENGTHS:
        return sure[-1] if sure else words(name)
    return "in" if re.search(r"inch|[ ,]in\W*$|_in(_|$)", rest.strip(), re.IGNORECASE) else None


def hints_at_a_unit(name: str) -> bool:
    """Whether a name with no `length_unit` seems to be in some other unit."""
    inside = [text for text in re.findall(_BRACKETS, name) if "S/N" not in text]
    return bool(
        inside or re.search(rf"\b({_OTHER_UNITS}|m)\b|[%°\"]", name.lower().replace("_", " "))
    )


def per(name: str, *, rain: bool = False) -> int | None:
    """The time that a rate such as mm/h refers to.

    `mm_h` is a rate only of rain: of a displacement, it may be the horizontal part.
    """
    sign = "/| per " + r"| (?=(?:h|hr|hour|day)\b)" * rain
    match = re.search(rf"(?:\b[cm]?m|\bin) ?(?:{sign}) ?([a-z]+)", name.lower().replace("_", " "))
    return ELAPSED.get(_unit(match[1], _DURATIONS) or "") if match else None


def elapsed_unit(name: str) -> str | None:
    return next(filter(None, (_unit(w, _DURATIONS) for w in words(name).split()[::-1])), None)


def utc_offset(name: str) -> int | None:
    match = re.search(r"(?<![a-z])(?:utc|gmt) ?(?:([-+−])(\d\d?):?(\d\d)?)?(?![a-z])", name.lower())
    if not match:
        return None
    offset = int(match[2] or 0) * HOUR + int(match[3] or 0) * MINUTE
    return offset if match[1] == "+" else -offset


def kind_of(name: str) -> Kind | None:
    return next((kind for kind, sign in _KINDS if re.search(sign, words(name))), None)


def is_axis(name: str, axis: str) -> bool:
    return re.fullmatch(_AXES[axis], bare(name)) is not None


def is_time(name: str) -> bool:
    sign = r"date|time|epoch|unix|elapsed|datum|fecha|zeit|^(t|ts|days?|seconds?|hours?)\b|时间|日"
    return re.search(sign, words(name)) is not None


def is_station(name: str) -> bool:
    sign = r"(station|site|sensor|point|instrument|gauge|device|variable|parameter)( ?(id|name))?"
    return re.fullmatch(sign + "|测点|站点", words(name)) is not None


def is_total(name: str) -> bool:
    return re.search(r"\bcum(ul\w*)?\b|running total|累计|累積", words(name)) is not None


def is_hobo_event(name: str) -> bool:
    return re.search(r"^events?\b.*S/N", name, re.IGNORECASE) is not None


def _unit(word: str, spellings: dict[str, str]) -> str | None:
    return next((unit for unit, form in spellings.items() if re.fullmatch(form, word)), None)
