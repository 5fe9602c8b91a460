"""k-means whose starting centres are chosen by a particle swarm (Lishanyuan study, section 2.2)."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from miner.clustering import Clustering, Floats, describe, distinct, exact_kmeans, standardised

# The study gives no constants. These are the usual ones, from Clerc and Kennedy's constriction.
INERTIA = 0.7298
ACCELERATION = 1.49618
# Rounding could swap a value between two clusters for ever.
MAX_KMEANS_STEPS = 1000


def pso_kmeans(
    values: ArrayLike,
    k: int = 3,
    *,
    seed: int = 0,
    particles: int = 30,
    iterations: int = 100,
    threshold: float = 1e-12,
) -> Clustering:
    """The study's steps 1 to 5. NaN is left out.

    Fitness is a share of the values' total squared error, so `threshold` holds in any unit.
    """
    points, weights = distinct(values)
    if len(points) <= k:
        return exact_kmeans(values, k)  # each value is a cluster: there is nothing to search
    x = standardised(points)
    sums = np.pad(np.cumsum([weights, weights * x, weights * x**2], axis=1), ((0, 0), (1, 0)))
    total_error = sums[2, -1] - sums[1, -1] ** 2 / sums[0, -1]
    random = np.random.default_rng(seed)

    def scatter(count: int) -> tuple[Floats, Floats]:
        positions = np.sort(random.uniform(x[0], x[-1], (count, k)))
        return positions, random.uniform(-0.1, 0.1, (count, k))

    position, velocity = scatter(particles)  # step 1
    best, best_fitness = position.copy(), np.full(particles, np.inf)
    for _ in range(iterations):
        fitness = _kmeans(x, sums, position)[1] / total_error  # step 2
        better = fitness < best_fitness
        best[better], best_fitness[better] = position[better], fitness[better]
        if fitness.var() < threshold:  # step 5, equation 8
            break
        r1, r2 = random.random((2, particles, k))
        pull = r1 * (best - position) + r2 * (best[best_fitness.argmin()] - position)
        velocity = INERTIA * velocity + ACCELERATION * pull  # step 3, equations 6 and 7
        position = position + velocity
        outside = ((position < x[0]) | (position > x[-1])).any(axis=1)  # step 4
        position[outside], velocity[outside] = scatter(int(outside.sum()))
    splits, _ = _kmeans(x, sums, best[[best_fitness.argmin()]])
    return describe(points, weights, splits[0])


def _kmeans(x: Floats, sums: Floats, centres: Floats) -> tuple[NDArray[np.intp], Floats]:
    """Sub-steps 2.1 to 2.4 for every particle at once: where each splits `x`, and its error.

    A cluster is a run of the rising values, so its sums are differences of running sums.
    """
    centres = np.sort(centres)
    edges = np.full((len(centres), centres.shape[1] + 1), len(x))
    edges[:, 0] = 0
    for _ in range(MAX_KMEANS_STEPS):
        edges[:, 1:-1] = np.searchsorted(x, (centres[:, :-1] + centres[:, 1:]) / 2)
        count, total, squares = np.diff(sums[:, edges])
        moved = np.divide(total, count, out=centres.copy(), where=count > 0)
        if np.array_equal(moved, centres):
            break
        centres = np.sort(moved)
    return edges[:, 1:-1], (squares - total * moved).sum(axis=1)
