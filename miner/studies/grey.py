"""Grey relation analysis: how closely each feature follows a target, and whether by chance."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]

RESOLUTION = 0.5  # Deng's distinguishing coefficient
PAPER_THRESHOLD = 0.6  # the Lishanyuan study keeps the features that reach this degree
SHIFTS = 199
MAX_SHIFTED_ROWS = 20_000  # longer series are thinned evenly, since each shift reads every row


def relation_degrees(target: ArrayLike, features: ArrayLike) -> Floats:
    """Deng's degree, from 0 to 1, for each column of `features` (rows × features).

    The least and greatest gaps are taken over all columns. A row counts for a column where both
    it and the target are known; with no such row the degree is NaN.
    """
    reference = _scaled(target)
    gaps = (np.abs(_scaled(column) - reference) for column in np.asarray(features).T)
    known = [gap[np.isfinite(gap)] for gap in gaps]
    least = min((gap.min() for gap in known if gap.size), default=0.0)
    spread = RESOLUTION * max((gap.max() for gap in known if gap.size), default=0.0) or 1.0
    return np.array([_known_mean((least + spread) / (gap + spread)) for gap in known])


def shift_p_values(target: ArrayLike, features: ArrayLike) -> Floats:
    """For each column, how often a degree so high, or so low, comes with the target shifted.

    Rows are in order of time. A circular shift keeps each series' own storms and quiet spells and
    breaks only the tie between them. Low degrees count because a falling level can drive a slope.
    """
    stride = max(1, -(-len(np.asarray(target)) // MAX_SHIFTED_ROWS))
    reference = _scaled(np.asarray(target)[::stride])
    return np.array([_p_value(reference, _scaled(x)) for x in np.asarray(features)[::stride].T])


def related(target: ArrayLike, features: ArrayLike, significance: float = 0.05) -> NDArray[np.bool]:
    """Which columns follow the target, or oppose it, more than chance would have them."""
    return shift_p_values(target, features) <= significance


def _p_value(reference: Floats, series: Floats) -> float:
    if np.isnan(reference + series).all():
        return 1.0
    # One spread for all shifts. Were each to use its own greatest gap, peaks that coincide
    # would narrow it and so lower the degree.
    spread = RESOLUTION * (np.nanmax(np.abs(reference)) + np.nanmax(np.abs(series))) or 1.0
    offsets = np.unique(np.arange(SHIFTS + 1) * len(series) // (SHIFTS + 1))
    gaps = (np.abs(np.roll(reference, offset) - series) for offset in offsets)
    degrees = np.array([_known_mean(spread / (gap + spread)) for gap in gaps])
    excess = degrees[np.isfinite(degrees)] - degrees[0]
    rounding = 1e-12  # a constant series ties with all its shifts
    return min(1.0, 2 * float(min(np.mean(excess >= -rounding), np.mean(excess <= rounding))))


def _scaled(values: ArrayLike) -> Floats:
    """Divided by the mean size: the mean itself can be zero for a velocity."""
    values = np.asarray(values, dtype=np.float64)
    return np.where(np.isfinite(values), values, np.nan) / (_known_mean(np.abs(values)) or 1.0)


def _known_mean(values: Floats) -> float:
    known = values[np.isfinite(values)]
    return float(known.mean()) if known.size else np.nan
