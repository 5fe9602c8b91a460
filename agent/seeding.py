"""Fills a new station's rain and level windows from the sensors' history files.

Otherwise a rule on 180 days of rain would be blind for its first season. Movement is left out,
since the station measures it from a zero of its own.
"""

from pathlib import Path

from agent.memory import MOST_RECALLED, Memory
from agent.site_file import Setup, parse_setup
from rules.readings import MOVEMENT
from rules.track import Track

PATIENCE_S = 120


def seed(setup: Setup, memory: Memory, now: int) -> None:
    """Only for sensors that have no reading yet. A failure is a fault, and no reason to stop."""
    names = [
        name
        for name, sensor in setup.site.wired.items()
        if sensor.file
        and sensor.kind not in MOVEMENT
        and (name not in memory.tracks or len(memory.tracks[name].series) == 1)
    ]
    if not names:
        return
    import multiprocessing  # the table reader would hold 100 MB for as long as the station runs

    try:
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            job = pool.apply_async(_read, (setup.content, setup.path, names, now))
            dumps = job.get(PATIENCE_S)
    except Exception as error:
        cause = "they need the `miner` extra" if isinstance(error, ImportError) else str(error)
        memory.faults["history"] = f"The history files were not read: {cause or 'it took too long'}"
        return
    memory.tracks.update(zip(names, map(Track.load, dumps), strict=True))
    memory.standing.alarm.judged = max(memory.standing.alarm.judged, now)
    memory.recalled = MOST_RECALLED  # so that a checkpoint is written at once


def _read(content: bytes, path: Path, names: list[str], now: int) -> list[bytes]:
    from agent.history.sensor import read_sensor

    site, dumps = parse_setup(content, path, with_model=False).site, []
    for name in names:
        readings = read_sensor(name, site.sensors[name], path.parent, site.timezone)
        track = Track.of(site.sensors[name].kind, readings[readings.time < now])
        track.thin()
        dumps.append(track.dump())
    return dumps
