"""Checks what stations publish. None of it is trusted: a station stands unguarded on a hill."""

import re
from typing import Annotated, Literal
from urllib.parse import unquote
from xml.etree.ElementTree import ParseError, fromstring

import msgspec

from agent.messages import decode_rows, topic
from agent.status import State
from agent.store.rows import Event, Row
from rules.levels import Level
from rules.times import parse_time

MAX_BYTES = 2_000_000  # an event may hold a whole model
MAX_STATE_BYTES = 250_000
MAX_ROWS = 10_000
SEQ_BITS = 36
LAST_TIME = 253_370_764_800_000  # the year 9999, beyond which a stamp cannot be printed

# What decoding bad bytes can raise.
MALFORMED = (ValueError, TypeError, OverflowError, RecursionError, ParseError)

_ID = re.compile(r"([0-9a-f]{12})-([1-9][0-9]{0,9})")
_SENSOR = re.compile(r"\w[\w .-]{0,63}")


class _Head(msgspec.Struct):
    id: str
    station: str
    time: str
    kind: Annotated[str, msgspec.Meta(pattern=r"\A[a-z][a-z _-]{0,31}\Z")]
    summary: str
    down_from: str = "1970-01-01"


class Announcement(msgspec.Struct, frozen=True):
    """An event of the kind `alarm`."""

    id: str
    time: str
    kind: Literal["alarm"]
    level: Level
    reasons: tuple[str, ...]
    maintenance: tuple[str, ...] = ()


News = State | Announcement | bool  # the last is whether the station is online


def split_topic(name: str) -> tuple[str, str]:
    """The station and the leaf. Only one spelling of a topic counts as that station's."""
    _, level, leaf = name.split("/")
    station = unquote(level)
    return (station if topic(station, leaf) == name else ""), leaf


def read_news(station: str, leaf: str, payload: bytes) -> News | None:
    """What cannot wait for the archive."""
    if leaf == "state":
        return _read_state(station, payload)
    if leaf == "online":
        return msgspec.json.decode(payload[:100], type=bool)
    if leaf == "alarm":
        read_event(station, leaf, payload)
        return msgspec.json.decode(payload, type=Announcement)
    return None


def _read_state(station: str, payload: bytes) -> State:
    _require(len(payload) <= MAX_STATE_BYTES, f"it is over {MAX_STATE_BYTES:,} bytes")
    state = msgspec.json.decode(payload, type=State)
    _require(state.station == station, "it names another station")
    _require(max(abs(state.settings_serial), abs(state.model_serial)) < 2**53, "a serial is huge")
    _require(0 <= state.unsent < 2**53, "`unsent` is out of range")
    _time(state.time)
    _time(state.since or state.time)
    if state.alarm:
        split_id(state.alarm)
    return state


def read_rows(payload: bytes) -> list[Row]:
    _require(len(payload) <= MAX_BYTES, f"it is over {MAX_BYTES:,} bytes")
    rows = decode_rows(payload)
    _require(len(rows) <= MAX_ROWS, f"it has over {MAX_ROWS:,} readings")
    _require(all(map(_SENSOR.fullmatch, {row.sensor for row in rows})), "a sensor's name is bad")
    for run, seq, _, (time, _, every, span, flags, detail) in rows:
        _require(
            0 <= run < 2**48
            and 0 < seq < 2**SEQ_BITS
            and 0 <= time < LAST_TIME
            and 0 <= every < LAST_TIME
            and 0 <= span < LAST_TIME
            and 0 <= flags < 2**31
            and len(detail) <= 16,
            "a reading's numbers are out of range",
        )
    return rows


def read_event(station: str, leaf: str, payload: bytes) -> Event:
    _require(len(payload) <= MAX_BYTES, f"it is over {MAX_BYTES:,} bytes")
    body = payload.decode()
    if leaf == "cap":
        _require("<!" not in body, "it declares entities")
        alert = fromstring(body)
        identifier, sent = (alert.findtext(f"{{*}}{tag}", "") for tag in ("identifier", "sent"))
        return Event(*split_id(identifier), _time(sent), "cap", body)
    head = msgspec.json.decode(payload, type=_Head)
    _require(head.station == station, "it names another station")
    _require(head.kind != "cap", "a CAP message is XML")
    _time(head.down_from)
    if "alarm" in (leaf, head.kind):
        msgspec.json.decode(payload, type=Announcement)
    event = Event(*split_id(head.id), _time(head.time), head.kind, body)
    event.fields()  # as every reader of the archive will
    return event


def split_id(identifier: str) -> tuple[int, int]:
    """An event's run and seq."""
    if not (match := _ID.fullmatch(identifier)):
        raise ValueError("its id is not RUN-SEQ")
    return int(match[1], 16), int(match[2])


def plain(text: object, limit: int = 300) -> str:
    """A station's words on one line, with nothing that a terminal would obey."""
    words = str(text)
    shown = "".join(each if each.isprintable() else " " for each in words[:limit])
    return shown + "…" * (len(words) > limit)


def _time(text: str) -> int:
    time = parse_time(text)
    _require(0 <= time < LAST_TIME, "its time is out of range")
    return time


def _require(holds: bool, otherwise: str) -> None:
    if not holds:
        raise ValueError(otherwise)
