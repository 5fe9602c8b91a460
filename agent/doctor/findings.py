"""What a check found, and what it may ask of the person who runs it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal, NamedTuple


class Finding(NamedTuple):
    """A `fix` says what to change. A `note` is something that could not be checked from here."""

    mark: Literal["ok", "note", "fix"]
    subject: str
    text: str


@dataclass(frozen=True)
class Visit:
    progress: Callable[[str], None]
    ask: Callable[[str], str] | None = None  # None with nobody at a terminal
    sound: bool = False
    wait_s: float = 5.0  # for a receiver
    receiver_lead: dict[str, int] = field(default_factory=dict)  # ms ahead of the system clock
