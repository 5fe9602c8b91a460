"""Whether a feature leads the movement more closely than chance would have it."""

from collections.abc import Iterable

import numpy as np

from rules.readings import Floats, Ints

SIGNIFICANCE = 0.02


def shifted_p_values(
    response: Floats, features: Iterable[Floats], slope: Ints, near: int
) -> Floats:
    """For each feature, the share of circular shifts at which some feature does as well.

    A shift keeps each series' storms and seasons and breaks only the tie between them. Taking
    the best feature at each shift allows for having tried them all (Westfall and Young).
    Shifts of up to `near` rows are left out: they show a true cause the rain that is yet to come,
    and so would count against it.
    """
    rows = len(response)
    spectrum = np.fft.rfft(_centred(response, slope))
    best, found = np.full(rows, -np.inf), []
    for feature in features:
        products = np.fft.irfft(spectrum * np.fft.rfft(_centred(feature, slope)).conj(), rows)
        scores = np.round(products / (products.std() or 1), 9)
        best = np.maximum(best, scores)
        found.append(scores[0])
    best = np.append(best[0], best[near + 1 : rows - near])
    return np.array([np.mean(best >= score) for score in found])


def _centred(values: Floats, slope: Ints) -> Floats:
    """Less the mean of its own slope, and 0 where unknown."""
    known = np.isfinite(values)
    values = np.where(known, values, 0)
    means = np.bincount(slope, values) / np.maximum(np.bincount(slope, known), 1)
    return np.round((values - means[slope]) * known, 9)
