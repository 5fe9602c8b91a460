"""Features over a long history, in as little memory as a station needs for them."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from rules.features import Feature
from rules.pipeline import batches
from rules.readings import Floats, Ints, Kind, Readings
from rules.times import NEVER
from rules.track import Track


def feature_rows(
    kinds: Mapping[str, Kind],
    history: Mapping[str, Readings],
    features: Sequence[Feature],
    grid: Iterable[Ints],
) -> Iterator[tuple[Ints, dict[Feature, Floats]]]:
    """The grid's rising times, in pieces, each with the features' values then."""
    tracks = {name: Track(kind) for name, kind in kinds.items()}
    pieces, taken = batches(history), NEVER
    for left in grid:
        while len(left):
            while taken < left[0]:
                taken, piece = next(pieces, (-NEVER, {}))
                for name, readings in piece.items():
                    tracks[name].thin()
                    tracks[name].add(replace(readings, aside=None))  # no feature reads it
            times, left = np.split(left, [left.searchsorted(taken, "right")])
            yield times, {f: f.compute(tracks[f.sensor].series, times).value for f in features}
