"""The features that are worth trying, with windows that follow each sensor's pace."""

from collections.abc import Sequence

from miner.outcomes import Goal, speed_window
from miner.slopes import Slope
from rules.features import RAIN_WINDOWS, Feature
from rules.readings import MOVEMENT, Kind
from rules.series import LONGEST_LOOK_BACK
from rules.times import DAY, HOUR

SUMS = (HOUR, *RAIN_WINDOWS, *(days * DAY for days in (15, 30, 60, 90, 180)))
HALF_LIVES = (6 * HOUR, DAY, 3 * DAY, 7 * DAY, 15 * DAY, 30 * DAY)
# (window, lag), for sequences such as a wet month and then a storm.
LAGGED = ((3 * DAY, 3 * DAY), (7 * DAY, 7 * DAY), (30 * DAY, 7 * DAY), (30 * DAY, 30 * DAY))
CHANGES = (6 * HOUR, DAY, 7 * DAY, 30 * DAY)
SHORT_SPEEDS = (HOUR, 6 * HOUR)
RETIRED_AFTER = 90 * DAY
RECORD_IN_WINDOWS = 4  # a window that fills more of the record than this only tells the date


def paces(slopes: Sequence[Slope], *kinds: Kind) -> dict[str, int]:
    """The sensors of those kinds, each with its longest step at any of the slopes."""
    steps: dict[str, int] = {}
    for slope in slopes:
        for name in slope.sensors(*kinds):
            steps[name] = max(steps.get(name, 0), slope.steps[name])
    return steps


def retired(slopes: Sequence[Slope]) -> set[str]:
    """Sensors that fell silent long before the record ends: a rule on one could never hold again.

    A site's last rain gauge is kept, as its file more likely just ends sooner.
    """
    current = set()
    for slope in slopes:
        last = {name: int(series.time[-1]) for name, series in slope.series.items()}
        for name, time in last.items():
            peers = slope.sensors("rain") if slope.kinds[name] == "rain" else last
            if max(last[peer] for peer in peers) - time <= RETIRED_AFTER + 4 * slope.steps[name]:
                current.add(name)
    return {name for slope in slopes for name in slope.series} - current


def resolved(windows: Sequence[int], step: int) -> list[int]:
    """The windows that readings this far apart can fill, or else one, two and three steps."""
    fitting = [window for window in windows if window >= 0.95 * step]
    sparse = [n * speed_window(step) for n in (1, 2, 3)]
    return fitting or [window for window in sparse if window <= LONGEST_LOOK_BACK]


def causes(slopes: Sequence[Slope]) -> list[Feature]:
    """Plainest first, since a tie goes to the first."""
    spans = (each.time[-1] - each.time[1] for slope in slopes for each in slope.series.values())
    longest, gone = max(spans, default=0) // RECORD_IN_WINDOWS, retired(slopes)
    features = []
    for name, step in paces(slopes, "rain").items():
        features += [Feature(name, "rain", window) for window in resolved(SUMS, step)]
        features += [Feature(name, "decayed_rain", h) for h in HALF_LIVES if h >= 3 * step]
        features += [Feature(name, "rain", w, lag) for w, lag in LAGGED if lag >= 0.95 * step]
        if step <= HOUR:
            features.append(Feature(name, "soil_water"))
    for name, step in paces(slopes, "level").items():
        features.append(Feature(name, "value"))
        features += [Feature(name, "change", window) for window in resolved(CHANGES, step)]
    return [f for f in features if f.window + f.lag <= longest and f.sensor not in gone]


def speeds(slopes: Sequence[Slope], goal: Goal) -> list[Feature]:
    """The target's speed over several windows, and that of every other sensor over one."""
    features, gone = [], retired(slopes) - {goal.sensor}
    for name, step in paces(slopes, *MOVEMENT).items():
        if name in gone:
            continue
        windows = [speed_window(step)]
        if name == goal.sensor:
            windows += [w for w in SHORT_SPEEDS if w >= 6 * step]
            windows += [w for w in (3 * windows[0], 7 * windows[0]) if w <= 100 * DAY]
        features += [Feature(name, "velocity", window) for window in windows]
    return features


def published(slopes: Sequence[Slope], goal: Goal) -> list[Feature]:
    """The studies' antecedents: rain and levels, and before a landslide the stations' movement."""
    features = []
    for name, step in paces(slopes, "rain").items():
        features += [Feature(name, "rain", window) for window in resolved(RAIN_WINDOWS, step)]
    features += [Feature(name, "value") for name in paces(slopes, "level")]
    if goal.sensor is None:
        features += [Feature(name, "displacement") for name in paces(slopes, *MOVEMENT)]
    return features
