"""What a station knows when it starts.

The standing is stored whenever it changes, in the same commit as the readings that changed it.
The windows come from a checkpoint and the few readings after it, so starting takes the same time
however long the history is.
"""

import sqlite3
from collections import defaultdict
from contextlib import closing
from dataclasses import dataclass, field

import msgspec

from agent.intake import Intake
from agent.outbox import MAX_URGENT, URGENT
from agent.site_file import Setup
from agent.sources import Carried, Zero
from agent.store import rows
from agent.store.rows import Event
from agent.store.schema import is_damage, read_store, set_aside
from agent.store.writer import damage_notice
from rules.alarm import Alarm
from rules.readings import Reading, Readings
from rules.response import Response
from rules.track import Track, in_order

MOST_RECALLED = 1_000_000  # readings gone through if the checkpoint is lost; older are unknown


class Maintenance(msgspec.Struct, frozen=True):
    until: int
    by: str
    note: str


class Standing(msgspec.Struct):
    """All that cannot be worked out again from the readings."""

    alarm: Alarm = msgspec.field(default_factory=Alarm)
    response: Response = Response()
    maintenance: dict[str, Maintenance] = {}
    zeros: dict[str, Zero] = {}
    cap_references: tuple[str, ...] = ()  # the CAP messages of the alert that is in force
    settings: str = ""  # the versions last written to the audit log
    model: str = ""


@dataclass
class Memory:
    standing: Standing = field(default_factory=Standing)
    tracks: dict[str, Track] = field(default_factory=dict)
    carried: dict[str, Carried] = field(default_factory=dict)
    recalled: int = 0  # readings since the checkpoint
    sent: int = 0
    unsent_alarms: list[Event] = field(default_factory=list)
    faults: dict[str, str] = field(default_factory=dict)


def checkpoint(tracks: dict[str, Track], carried: dict[str, Carried]) -> dict[str, bytes]:
    dumps = {f"track/{name}": track.dump() for name, track in tracks.items()}
    return {**dumps, "carried": msgspec.json.encode(carried)}


def remember(setup: Setup) -> Memory:
    """Never fails for a bad card: a station that remembers nothing can still sound its siren."""
    path = setup.site.database
    try:
        if not path.exists():
            return Memory()
        with closing(read_store(path)) as db:
            db.execute("BEGIN")
            empty = not db.execute("PRAGMA user_version").fetchone()[0]
            return Memory() if empty else _read(db, setup)
    except (sqlite3.Error, OSError, msgspec.DecodeError) as error:
        notice = f"{path} could not be read ({error}); earlier history counts as unknown"
        try:
            if is_damage(error) or isinstance(error, msgspec.DecodeError):
                notice = damage_notice(set_aside(path))
        except OSError as failure:
            notice += f"; nor could it be moved ({failure})"
        return Memory(faults={"damage": notice})


def _read(db: sqlite3.Connection, setup: Setup) -> Memory:
    standing = msgspec.json.decode(rows.get_state(db, "standing") or b"{}", type=Standing)
    carried = rows.get_state(db, "checkpoint/carried") or b"{}"
    intake = Intake(setup, 0, standing.zeros, msgspec.json.decode(carried, type=dict[str, Carried]))
    tracks = {}
    for name, source in intake.sources.items():
        dumped = rows.get_state(db, f"checkpoint/track/{name}")
        tracks[name] = Track.load(dumped) if dumped else Track(source.sensor.kind)
    last = rows.last_id(db)
    done = first = max(rows.get_state(db, "checkpoint") or 0, last - MOST_RECALLED)
    while page := rows.rows_after(db, done, 2000):
        done = page[-1].seq
        by_sensor: dict[str, list[Reading]] = defaultdict(list)
        for row in page:
            if row.sensor in tracks:
                by_sensor[row.sensor].append(row.reading)
                intake.sources[row.sensor].recall(row.reading)
        for name, taken in by_sensor.items():
            track, readings = tracks[name], in_order(Readings.from_rows(taken))
            if readings.time[0] < track.heard.time[-1]:
                track.rewind(int(readings.time[0]))
            track.add(readings)
            track.series.thin()
        standing.alarm.judged = max(standing.alarm.judged, page[-1].reading.time)
    heard = (int(track.heard.time[-1]) for track in tracks.values())
    standing.alarm.judged = max([standing.alarm.judged, *heard])
    return Memory(
        standing,
        tracks,
        intake.carried,
        last - first,
        rows.get_state(db, "sent") or 0,
        rows.latest_events(db, URGENT, MAX_URGENT, unsent=True),
    )
