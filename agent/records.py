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


def load_records(setup: Setup, sensors: Iterable[str] | None = None) -> Records:
    """Files give what came before the store's first reading of each sensor."""
    site = setup.site
    names = list(sensors or site.sensors)
    found = Records({name: Readings.concat([]) for name in names})
    if site.database.exists():
        found = stored_records(site.database, names)
    if in_files := {name: site.sensors[name] for name in names if site.sensors[name].file}:
        from agent.history.sensor import read_sensor  # needs the `miner` extra
        from agent.history.tables import forget_tables

        for name, sensor in in_files.items():
            filed = read_sensor(name, sensor, setup.folder, site.timezone)
            found.readings[name] = _joined(sensor.kind, filed, found.readings[name])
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
