"""What a station knows when it starts.

The standing is stored whenever it changes, in the same commit as the readings that changed it.
A spare copy of it outlives the database. The windows come from a checkpoint and the few readings
after it, so starting takes the same time however long the history is.
"""

import sqlite3
from collections import defaultdict
from contextlib import closing, suppress
from dataclasses import dataclass, field
from typing import Any

import msgspec

from agent.clock import Anchor
from agent.faults import Announced
from agent.intake import Intake
from agent.outbox import MAX_URGENT, URGENT
from agent.site_file import Setup
from agent.sources import Carried, Zero
from agent.store import rows
from agent.store.retention import MB, Policy
from agent.store.rows import Event
from agent.store.schema import SMALL_CACHE, is_damage, read_store, set_aside
from agent.store.spare import Copy, Spare
from agent.store.writer import damage_notice
from rules.alarm import Alarm
from rules.features import MEASURES, RAIN_WINDOWS
from rules.readings import Reading, Readings
from rules.response import Response
from rules.soil_water import LOOK_BACK as SOIL_WATER_LOOK_BACK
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
    faults: Announced = msgspec.field(default_factory=Announced)
    anchor: Anchor | None = None
    serial: int = 0  # tells the later of two copies


@dataclass
class Memory:
    standing: Standing = field(default_factory=Standing)
    tracks: dict[str, Track] = field(default_factory=dict)
    carried: dict[str, Carried] = field(default_factory=dict)
    recalled: int = 0  # readings since the checkpoint
    sent: int = 0
    unsent_alarms: list[Event] = field(default_factory=list)
    unstored: list[Event] = field(default_factory=list)  # alarms that only the spare copy had
    faults: dict[str, str] = field(default_factory=dict)


def checkpoint(tracks: dict[str, Track], carried: dict[str, Carried]) -> dict[str, bytes]:
    dumps = {f"track/{name}": track.dump() for name, track in tracks.items()}
    return {**dumps, "carried": msgspec.json.encode(carried)}


def retention_policy(setup: Setup) -> Policy:
    """Movement looks back further than any rule, but on the checkpoint, which is never dropped."""
    features = (condition.feature for rule in setup.logic.rules for condition in rule.when)
    look_backs = (
        SOIL_WATER_LOOK_BACK
        if each.measure == "soil_water"
        else each.window * MEASURES[each.measure].windows_back + each.lag
        for each in features
    )
    limits, window = setup.site.retention, max([*RAIN_WINDOWS, *look_backs])
    return Policy(limits.keep, limits.max_mb * MB, window, setup.site.mqtt is not None)


def remember(setup: Setup) -> Memory:
    """Never fails for a bad card: a station that remembers nothing can still sound its siren."""
    path = setup.site.database
    spare = Spare(path).read() or Copy(b"", [])
    notice = None
    try:
        if path.exists():
            with closing(read_store(path)) as db:
                db.execute(SMALL_CACHE)
                db.execute("BEGIN")
                if rows.get_state(db, "standing") or rows.last_id(db):
                    return _read(db, setup, spare)
    except Exception as error:
        notice = f"{path} could not be read ({error}); earlier history counts as unknown"
        try:
            notice = damage_notice(set_aside(path)) if is_damage(error) else notice
        except OSError as failure:
            notice += f"; nor could it be moved ({failure})"
    standing = _latest(spare.standing) or Standing()
    if standing.serial and not notice:
        notice = f"{path} is gone; earlier history counts as unknown"
    standing.settings = standing.model = ""  # a new audit log needs them again
    faults = {"damage": notice} if notice else {}
    return Memory(standing, unsent_alarms=spare.unstored, unstored=spare.unstored, faults=faults)


def _latest(*copies: bytes | None) -> Standing | None:
    readable = []
    for copy in filter(None, copies):
        with suppress(msgspec.DecodeError, TypeError, ValueError):
            readable.append(msgspec.json.decode(copy, type=Standing))
    return max(readable, key=lambda standing: standing.serial, default=None)


def _read(db: sqlite3.Connection, setup: Setup, spare: Copy) -> Memory:
    stored = rows.get_state(db, "standing")
    memory = Memory(_latest(stored, spare.standing) or Standing())
    if stored and not _latest(stored):
        memory.faults["damage"] = "The alarm's stored state was damaged; check the level"
    memory.sent = rows.get_state(db, "sent") or 0
    memory.unstored = [event for event in spare.unstored if not rows.has_event(db, event)]
    unsent = rows.latest_events(db, URGENT, MAX_URGENT, unsent=True)
    memory.unsent_alarms = unsent + memory.unstored
    try:
        _recall(db, setup, memory, from_checkpoint=True)
    except sqlite3.Error:
        raise
    except Exception as error:  # SQLite does not notice damage inside a value
        memory.faults["damage"] = f"The checkpoint was damaged ({error}); history was read again"
        _recall(db, setup, memory, from_checkpoint=False)
        memory.recalled = MOST_RECALLED
    return memory


def _recall(db: sqlite3.Connection, setup: Setup, memory: Memory, from_checkpoint: bool) -> None:
    """Rebuilds the windows and the counters."""

    def saved(key: str) -> Any:
        return rows.get_state(db, key) if from_checkpoint else None

    alarm = memory.standing.alarm
    carried = msgspec.json.decode(saved("checkpoint/carried") or b"{}", type=dict[str, Carried])
    intake = Intake(setup, 0, memory.standing.zeros, carried)
    tracks = {}
    for name, source in intake.sources.items():
        dumped = saved(f"checkpoint/track/{name}")
        tracks[name] = Track.load(dumped) if dumped else Track(source.sensor.kind)
    last = rows.last_id(db)
    done = first = max(saved("checkpoint") or 0, last - MOST_RECALLED)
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
            track.thin()
    alarm.judged = max([alarm.judged, *(int(track.heard.time[-1]) for track in tracks.values())])
    memory.tracks, memory.carried, memory.recalled = tracks, intake.carried, last - first
