"""Splits one feature's values into classes by exact k-means."""

from dataclasses import dataclass
from itertools import pairwise

import ckwrap  # type: ignore[import-untyped]
import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]


@dataclass(frozen=True)
class Cluster:
    """One row of the Lishanyuan study's Table 2."""

    lower: float
    upper: float
    count: int
    mean: float
    deviation: float  # of a sample, so divided by count − 1; 0 for a single value


@dataclass(frozen=True)
class Clustering:
    clusters: tuple[Cluster, ...]  # rising; fewer than k where there are fewer distinct values

    @property
    def centroids(self) -> tuple[float, ...]:
        return tuple(cluster.mean for cluster in self.clusters)

    @property
    def cuts(self) -> tuple[float, ...]:
        """Midway in each gap. A value at or above a cut is in the cluster above it."""
        middles = (((a.upper + b.lower) / 2, a, b) for a, b in pairwise(self.clusters))
        # Between neighbouring floats the middle can round down into the lower cluster.
        return tuple(middle if middle > a.upper else b.lower for middle, a, b in middles)

    @property
    def squared_error(self) -> float:
        return sum(cluster.deviation**2 * (cluster.count - 1) for cluster in self.clusters)

    def codes(self, values: ArrayLike) -> NDArray[np.int16]:
        """Each value's cluster, from 0 for the lowest; −1 where it is unknown."""
        values = np.asarray(values, dtype=np.float64)
        codes = np.zeros(values.shape, np.int16)
        for cut in self.cuts:
            codes += values >= cut
        codes[~np.isfinite(values) | (not self.clusters)] = -1
        return codes


def exact_kmeans(values: ArrayLike, k: int = 3) -> Clustering:
    """The k clusters of least squared error, by dynamic programming. NaN is left out."""
    points, weights = distinct(values)
    if len(points) <= k or k == 1:
        return describe(points, weights, np.arange(1, min(len(points), k)))
    labels = ckwrap.ckmeans(standardised(points), k, weights=weights).labels
    return describe(points, weights, np.flatnonzero(np.diff(labels)) + 1)


def distinct(values: ArrayLike) -> tuple[Floats, Floats]:
    """The known values, each once and rising, and how often each occurs."""
    values = np.asarray(values, dtype=np.float64)
    points, counts = np.unique(values[np.isfinite(values)], return_counts=True)
    return points, counts.astype(np.float64)


def standardised(points: Floats) -> Floats:
    """Rising points moved to about 0 and scaled to span 1, so that sums of squares keep digits."""
    return np.asarray((points - points[len(points) // 2]) / (points[-1] - points[0]))


def describe(points: Floats, weights: Floats, splits: NDArray[np.intp]) -> Clustering:
    """The clusters made by cutting the rising points before each index in `splits`."""
    parts = zip(np.split(points, splits), np.split(weights, splits), strict=True)
    return Clustering(tuple(_cluster(*part) for part in parts if len(part[0])))


def _cluster(points: Floats, weights: Floats) -> Cluster:
    count = int(weights.sum())
    mean = points[0] + (points - points[0]) @ weights / count
    variance = (points - mean) ** 2 @ weights / max(count - 1, 1)
    return Cluster(float(points[0]), float(points[-1]), count, float(mean), float(variance**0.5))
