"""Declares a setting once: its type, default, range and meaning.

A section of the site file is a frozen dataclass whose fields are made here. The site file's
reader and its reference page both work from these declarations.
"""

from collections.abc import Callable
from dataclasses import MISSING, dataclass, field
from typing import Any

from rules.times import format_duration, parse_duration

REQUIRED: Any = MISSING


@dataclass(frozen=True)
class Declaration:
    meaning: str
    low: float | None = None
    high: float | None = None
    parse: Callable[[str], Any] | None = None  # in place of the one that the type implies
    show: Callable[[Any], str] = str
    kinds: tuple[str, ...] = ()  # the kinds of sensor that it applies to; empty for all


def setting(default: Any, meaning: str, **details: Any) -> Any:
    """A field. A callable default, such as a section's class, is called for each instance."""
    metadata = {"declaration": Declaration(meaning, **details)}
    if callable(default):
        return field(default_factory=default, metadata=metadata)
    return field(default=default, metadata=metadata)


def duration(default: str | None, meaning: str, low: str, high: str, **details: Any) -> Any:
    """A field that is written as 30s or 7d and held in milliseconds."""
    return setting(
        None if default is None else parse_duration(default),
        meaning,
        low=parse_duration(low),
        high=parse_duration(high),
        parse=parse_duration,
        show=format_duration,
        **details,
    )
