"""What a person can ask of a station. `acts` carries it out."""

from typing import Annotated, Literal

import msgspec

Action = Literal["raise", "ack", "silence", "clear", "drill", "maintenance", "rezero"]
Name = Annotated[str, msgspec.Meta(min_length=1, max_length=100)]


class Command(msgspec.Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    action: Action
    by: Name
    note: Annotated[str, msgspec.Meta(max_length=1000)] = ""
    alarm: str = ""  # if given, the command is refused once another alarm has replaced this one
    level: Literal["yellow", "orange", "red"] = "red"  # to raise
    sensors: tuple[Name, ...] = ()
    duration: Annotated[int, msgspec.Meta(ge=0)] | None = None  # milliseconds


class Answer(msgspec.Struct, frozen=True):
    ok: bool
    text: str
