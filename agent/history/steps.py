"""The usual time between rows, as it was known at each row.

The first row has no step before it, and borrows the second's.
"""

import numpy as np
import polars as pl

from rules.readings import Ints

RECENT = 16


def usual_steps(time: Ints, stated: int | None, alone: int) -> Ints:
    """Long among recent steps, so that an uneven series is not forever overdue, yet not a gap."""
    return _recent(time, 0.85, stated, alone)


def own_spans(time: Ints, stated: int | None, alone: int) -> Ints:
    """The time that each row of increments speaks for: its step, unless that is a gap."""
    typical = _recent(time, 0.5, stated, alone)
    step = np.diff(time, prepend=time[0] - typical[0])
    return np.where(step < 1.5 * typical, step, typical)


def _recent(time: Ints, share: float, stated: int | None, alone: int) -> Ints:
    steps = np.diff(time)
    if (steps == steps[:1]).all():  # one number then stands for the whole column
        step = max(int(steps[0]), stated or 0) if len(steps) else stated or alone
        return np.broadcast_to(step, len(time))
    recent = pl.Series(steps).rolling_quantile(share, "lower", RECENT, min_samples=1)
    steps = recent.to_numpy().astype(np.int64)
    usual: Ints = np.maximum(np.concatenate([steps[:1], steps]), stated or 0)
    return usual
