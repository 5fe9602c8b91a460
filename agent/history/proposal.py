"""Proposes a site file for a set of history files, and tries each sensor in it."""

import re
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
import yaml

from agent.history import headers
from agent.history.columns import axes, in_degrees, measured_columns, stations
from agent.history.receiver_logs import is_log
from agent.history.sensor import Disagreement, RunningTotal, read_sensor
from agent.history.tables import Table, find_files, read_tables
from agent.site import Sensor
from rules.errors import BadInput
from rules.readings import Flag, Readings
from rules.times import iso, roughly

MAX_SENSORS = 500


@dataclass(frozen=True)
class Draft:
    name: str
    files: tuple[Path, ...]
    keys: dict[str, Any]
    unsettled: str = ""


@dataclass
class Proposal:
    station: str
    sensors: dict[str, Draft] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def text(self, folder: Path | None) -> str:
        """Files within `folder` are named from there, and others in full."""
        sections = []
        for name, draft in self.sensors.items():
            files = [_named_from(folder, path) for path in draft.files]
            keys = {"kind": draft.keys["kind"], "file": files if files[1:] else files[0]}
            remark = textwrap.wrap(draft.unsettled, 90)
            sections += [f"# {line}\n" for line in remark] + [_yaml({name: keys | draft.keys})]
        return (
            _yaml({"station": self.station})
            + "timezone: UTC  # set the zone of the loggers' clocks, such as Asia/Tokyo or UTC-8\n"
            + "sensors:\n"
            + textwrap.indent("".join(sections), "  ")
        )


def propose(given: Sequence[Path]) -> Proposal:
    patterns = [f"{path}/**/*" if path.is_dir() else str(path) for path in given]
    paths = [path.absolute() for path in find_files(patterns, Path())]
    proposal = Proposal(_plain(paths[0].parent.name) or "my-slope")
    drafts = _joined(draft for path in paths for draft in _drafts(path, proposal.notes))
    if len(drafts) > MAX_SENSORS:
        raise BadInput(f"these files hold more than {MAX_SENSORS} sensors; give fewer")
    for draft in drafts:
        _try(draft, proposal)
    if proposal.sensors:
        proposal.notes.append("Times that name no zone are taken as UTC until you set `timezone`.")
    return proposal


def _drafts(path: Path, notes: list[str]) -> Iterator[Draft]:
    if is_log(path):
        # Logs of one receiver usually differ only by the date in their names.
        yield Draft(_plain(re.sub(r"\d{4}[-\d_T]*", " ", path.stem)), (path,), {"kind": "gnss"})
        return
    try:
        tables = read_tables([path])
    except BadInput as error:
        notes.append(f"Left out: {error}")
        return
    for table in tables:
        sheet = {"sheet": table.sheet} if len(tables) > 1 else {}
        try:
            for name, keys in _sensors_in(table, notes):
                yield Draft(name, (path,), keys | sheet)
        except BadInput as error:
            notes.append(f"Left out: {error}")


def _sensors_in(table: Table, notes: list[str]) -> Iterator[tuple[str, dict[str, Any]]]:
    columns, pair = measured_columns(table), axes(table)
    if in_degrees(table, pair) and any(headers.kind_of(table.names[c]) for c in columns):
        pair = []  # they say where a gauge stands
    names = [table.names[column] for column in columns if column not in pair]
    header, members = next(iter(stations(table).items()), ("", [""]))
    unused = set(names)
    for member in members[: MAX_SENSORS + 1]:
        where = {"where": {header: member}} if member else {}
        if pair:
            east, north = (table.names[column] for column in pair)
            keys = {"kind": "gnss", "east": east, "north": north}
            yield _plain(member or table.path.stem), keys | where
        for name in names:
            lone = f"{member} {table.path.stem}" if len(names) == 1 and not pair else ""
            if kind := headers.kind_of(name) or headers.kind_of(lone):
                unused.discard(name)
                unit = {"unit": headers.length_unit(name)} if kind == "level" else {}
                keys = {"kind": kind, "column": name} | {k: v for k, v in unit.items() if v}
                short = "rain" if headers.is_hobo_event(name) else _short(name)
                yield _plain(member if member and lone else f"{member} {short}"), keys | where
    if unused:
        listed = ", ".join(f"'{name}'" for name in names if name in unused)
        note = f"Not used, as the name says no kind; add a sensor for any you need: {listed}"
        notes += [note] * (note not in notes)


def _joined(drafts: Iterable[Draft]) -> list[Draft]:
    """Files with the same column are taken to continue one another."""
    joined: dict[str, Draft] = {}
    for draft in drafts:
        key = repr((draft.name, draft.keys))
        earlier = joined[key].files if key in joined else ()
        joined[key] = replace(draft, files=earlier + draft.files)
    return list(joined.values())


def _try(draft: Draft, proposal: Proposal) -> None:
    base = draft.name or draft.keys["kind"]
    candidates = (base + f"_{n}" * (n > 1) for n in range(1, len(proposal.sensors) + 2))
    name = next(name for name in candidates if name not in proposal.sensors)
    sensor = Sensor(file=tuple(map(str, draft.files)), **draft.keys)
    try:
        readings = read_sensor(name, sensor, Path(), ZoneInfo("UTC"))
        proposal.notes.append(f"{name}: {_understood(sensor, readings)}")
    except RunningTotal:
        _try(replace(draft, keys=draft.keys | {"cumulative": True}), proposal)
        return
    except BadInput as error:
        if isinstance(error, Disagreement) and draft.files[1:]:
            for path in draft.files:
                _try(replace(draft, name=_plain(f"{path.stem} {base}"), files=(path,)), proposal)
            return
        draft = replace(draft, unsettled=f"Not settled: {error}")
        proposal.notes.append(draft.unsettled)
    proposal.sensors[name] = draft


def _understood(sensor: Sensor, readings: Readings) -> str:
    first, last = (iso(int(time))[:10] for time in readings.time[[0, -1]])
    every = roughly(float(np.median(readings.every)))
    parts = [sensor.kind, f"{len(readings):,} readings from {first} to {last}", f"every {every}"]
    if sensor.column and sensor.kind not in ("level", "power"):
        unit = headers.length_unit(sensor.column)
        parts.append(f"in {unit}" if unit else "no unit is named, so taken as mm (see `unit`)")
    if sensor.kind == "rain":
        form = "a running total" if sensor.cumulative else "each row its own rain"
        parts.append(f"{form}, {np.nansum(readings.value):,.1f} mm in all")
    if restarts := np.count_nonzero(readings.flags & (Flag.JOIN | Flag.RESET)):
        parts.append(f"restarts: {restarts}")
    return "; ".join(parts)


def _short(header: str) -> str:
    """Without the unit. What follows a unit in mid-name is the instrument's own name."""
    before, *after = re.split(r"_[cm]?m_", header, maxsplit=1)
    if after and "_" in after[0]:
        return after[0]
    return re.sub(r"[(\[].*[)\]]|_[cm]?m$", " ", before)


def _plain(text: str) -> str:
    return "_".join(re.findall(r"[^\W_]+", text))[:56]


def _named_from(folder: Path | None, path: Path) -> str:
    if folder and path.is_relative_to(folder.absolute()):
        return str(path.relative_to(folder.absolute()))
    return str(path)


def _yaml(content: dict[str, Any]) -> str:
    return yaml.safe_dump(content, sort_keys=False, allow_unicode=True, width=1000)
