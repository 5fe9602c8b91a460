"""All that is on record for a site: its history files and its station's store, as one."""

import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from agent.site import DATABASE
from agent.site_file import Setup
from agent.store import rows
from rules.errors import BadInput
from rules.levels import RANK, Level
from rules.readings import MOVEMENT, Flag, Kind, Readings
from rules.times import parse_time


@dataclass(frozen=True)
class Records:
    readings: dict[str, Readings]
    outages: list[tuple[int, int]] = field(default_factory=list)  # when the station was down


def load_records(
    setup: Setup, sensors: Iterable[str] | None = None, *, as_written: bool = False
) -> Records:
    """Files give what came before the store's first reading of each sensor.

    Readings are stamped when they could have been known, unless they are wanted `as_written`.
    """
    site = setup.site
    names = list(sensors or site.sensors)
    found = Records({name: Readings.concat([]) for name in names})
    if site.database.exists():
        found = stored_records(site.database, names)
    if not (in_files := [name for name in names if site.sensors[name].file]):
        return found
    from agent.history.bare_dates import known_at_end  # these need the `miner` extra
    from agent.history.sensor import read_sensor
    from agent.history.tables import forget_tables

    filed = {}
    for files in dict.fromkeys(site.sensors[name].file for name in in_files):
        for name in (name for name in in_files if site.sensors[name].file == files):
            filed[name] = read_sensor(name, site.sensors[name], setup.folder, site.timezone)
        forget_tables()
    eyes = [each[n] for n in setup.logic.eyes for each in (filed, found.readings) if n in each]
    for name, readings in filed.items():
        sensor = site.sensors[name]
        if not as_written:
            readings = known_at_end(name, sensor, readings, eyes, setup.folder, site.timezone)
        found.readings[name] = _joined(sensor.kind, readings, found.readings[name])
    forget_tables()
    return found


def stored_records(database: Path, sensors: list[str]) -> Records:
    with opened(database) as db:
        starts = [(event.fields(), event.time) for event in rows.latest_events(db, ["start"])]
        outages = [
            (parse_time(said["down_from"]), at) for said, at in starts if "down_from" in said
        ]
        return Records(rows.all_readings(db, sensors), outages)


def last_warning(data_dir: Path) -> tuple[Level, list[str]]:
    """For a station that has stopped. It cannot vouch for green, but a warning stands."""
    if (data_dir / DATABASE).exists():
        with opened(data_dir / DATABASE) as db:
            for said in map(rows.Event.fields, rows.latest_events(db, ["alarm"], 1)):
                if RANK[said["level"]] >= RANK["yellow"]:
                    return said["level"], said["reasons"]
    return "unknown", []


@contextmanager
def opened(database: Path) -> Iterator[sqlite3.Connection]:
    """A store to read, whose errors name its file."""
    from agent.store.schema import read_store  # sqlite-utils is slow to import

    try:
        with closing(read_store(database)) as db:
            yield db
    except sqlite3.Error as error:
        raise BadInput(f"{database}: {error}") from None


def _joined(kind: Kind, filed: Readings, stored: Readings) -> Readings:
    """The station measures from a zero of its own, so no rate may span the change of source."""
    if not len(stored):
        return filed
    if kind in MOVEMENT:
        flags = np.array(stored.flags)
        flags[0] |= Flag.JOIN
        stored = replace(stored, flags=flags)
    return Readings.concat([filed[filed.time < stored.time.min()], stored])
