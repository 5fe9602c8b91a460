"""Carries a displacement on where its record starts again from zero.

A fall to about zero is a restart only if the record had crept far above its own noise. The end
of a spike or of a collapse is left as it was written. Only earlier rows decide.
"""

import numpy as np

from rules.readings import Flag, Floats, Ints
from rules.times import DAY, MINUTE

LEAST_MM = 20.0  # wires wander by nearly this with the seasons
NEAR_ZERO = 0.2  # of the level before
ABOVE_NOISE = 4.0
RECENT = 16


def carried_on(time: Ints, written: Floats) -> tuple[Floats, Ints]:
    """The values and their flags."""
    carry, flags = np.zeros(len(time)), np.zeros(len(time), np.int64)
    falls = _falls(written)
    for row, until in zip(falls, [*falls[1:], len(time)], strict=False):
        level = written[row - 1]
        if _was_excursion(time[:row], written[:row]):
            continue
        carry[row] += level
        flags[row] = Flag.JOIN
        # A logger that wrote zeros for a while, and is now back where it was, did not restart.
        back = row + int((written[row:until] != written[row]).argmax())
        if abs(written[back] - level) <= NEAR_ZERO * abs(level):
            carry[back] -= level
            flags[back] = Flag.JOIN
    return written + carry.cumsum(), flags


def _falls(value: Floats) -> list[int]:
    size = np.abs(value)
    rows = np.flatnonzero((size[:-1] >= LEAST_MM) & (size[1:] <= NEAR_ZERO * size[:-1])) + 1
    rows = rows[rows >= 3]
    # Second differences, so that steady movement is not taken for noise.
    bends = np.abs(np.diff(value, 2))
    recent = bends[np.maximum(rows[:, None] - 3 - np.arange(RECENT), 0)]
    noise = np.sort(recent)[:, RECENT * 3 // 4]
    found: list[int] = rows[size[rows - 1] >= ABOVE_NOISE * noise].tolist()
    return found


def _was_excursion(time: Ints, value: Floats) -> bool:
    """Whether it lately leapt to its last value, in one row or one minute."""
    first = max(min(int(time.searchsorted(time[-1] - DAY)), len(time) - 4), 0)
    time, share = time[first:], value[first:] / value[-1]
    low = np.flatnonzero(share <= 0.25)
    if not len(low):
        return False
    high = low[-1] + int((share[low[-1] :] >= 0.75).argmax())
    return bool(high - low[-1] == 1 or time[high] - time[low[-1]] <= MINUTE)
