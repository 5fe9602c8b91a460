"""Simulated slopes, whose cause of movement is known."""

import json

import numpy as np

from miner.slopes import Slope
from rules.readings import Readings
from rules.times import DAY, HOUR, iso, parse_time

START = parse_time("2001-01-01")


def trailing(values, rows):
    running = np.cumsum(values)
    return running - np.concatenate([np.zeros(rows), running[:-rows]])


def rainfall(random, days, every=DAY):
    """Storms of a few days, more of them in winter."""
    season = 1 + 0.7 * np.cos(np.arange(days) * 2 * np.pi / 365.25)
    wet = trailing(random.random(days) < 0.08 * season, 3) > 0
    daily = wet * random.exponential(14, days)
    if every >= DAY:
        return np.round(trailing(daily, every // DAY)[every // DAY - 1 :: every // DAY], 1)
    parts = random.exponential(1, (days, DAY // every))
    return np.round(daily[:, None] * parts / parts.sum(1, keepdims=True), 3).ravel()


def slope(rain, mm_per_day, random, every=DAY, noise_mm=0.3, name="simulated", level=None, **more):
    times = START + every * np.arange(1, len(rain) + 1)
    moved = np.cumsum(mm_per_day * every / DAY) + random.normal(0, noise_mm, len(rain))
    kinds = {"R": "rain", "E": "displacement"}
    readings = {"R": Readings.of(times, rain, every, every), "E": Readings.of(times, moved, every)}
    if level is not None:
        kinds["L"], readings["L"] = "level", Readings.of(times, level, every)
    return Slope(name, kinds, readings, **more)


def planted(seed, days=2200, every=DAY, week_mm=110, **more):
    """It moves 20 mm a day, from two days after a week's rain reaches `week_mm`."""
    random = np.random.default_rng(seed)
    rain = rainfall(random, days, every)
    soaked = np.roll(trailing(rain, 7 * DAY // every) >= week_mm, 2 * DAY // every)
    return slope(rain, 0.1 + 20 * soaked, random, every, **more)


def one_wet_season(seed):
    """A year of hours with twelve storms in five months. It moves while a week is wet."""
    random = np.random.default_rng(seed)
    rain = np.zeros(365 * 24)
    for start in random.integers(100 * 24, 250 * 24, 12):
        rain[start : start + 30] += random.exponential(random.uniform(1.5, 6), 30)
    soaked = trailing(rain, 7 * 24) >= 130
    return slope(rain.round(1), 0.3 + 25 * soaked, random, HOUR)


def monthly(seed, months, related=True):
    """It moves 3 mm a day in the month after one with 130 mm of rain, or after one at random."""
    random = np.random.default_rng(seed)
    rain, other = random.gamma(2, 45, (2, months)).round()
    return slope(rain, 0.1 + 3 * np.roll((rain if related else other) >= 130, 1), random, 30 * DAY)


def unrelated(seed, days=2200):
    """It moves in bursts, or in long wandering spells, that owe nothing to its rain."""
    random = np.random.default_rng(seed)
    rain = rainfall(random, days)
    if seed % 2:
        speed = 20.0 * (trailing(random.random(days) < 0.008, 6) > 0)
    else:
        wander = np.convolve(random.normal(size=days + 200), 0.96 ** np.arange(201), "valid")
        speed = 2 * np.exp(1.1 * wander / wander.std())
    return slope(rain, speed, random)


def site_file(slope, folder):
    """Saves the slope as a user would have it: a table for each sensor, and a site file."""
    lines = [f"station: {json.dumps(slope.name)}", "sensors:"]
    stem = f"site{len(list(folder.glob('site*.yaml')))}"
    for number, (name, kind) in enumerate(slope.kinds.items()):
        readings, file = slope.readings[name], f"{stem}-{number}.csv"
        stamps = np.datetime_as_string(readings.time.astype("datetime64[ms]"), "s")
        rows = map("{},{:.3f}\n".format, stamps.tolist(), readings.value.tolist())
        (folder / file).write_text("time,value\n" + "".join(rows))
        keys = {"kind": kind, "file": file, "unit": "m" if kind == "level" else "mm"}
        keys |= {"cumulative": False} if kind == "rain" else {}
        lines.append(f"  {name}: {json.dumps(keys)}")
    if slope.events is not None:
        dates = (iso(int(time)) for time in slope.events)
        (folder / f"{stem}-events.csv").write_text("\n".join(["date", *dates]))
        lines.append(f"events: {stem}-events.csv")
    lines.append(f"attributes: {json.dumps(dict(slope.attributes))}")
    path = folder / f"{stem}.yaml"
    path.write_text("\n".join(lines))
    return path
