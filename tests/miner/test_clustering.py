from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from miner.clustering import Cluster, exact_kmeans
from miner.studies.swarm import pso_kmeans

both_methods = pytest.mark.parametrize("kmeans", [exact_kmeans, pso_kmeans])
readings = st.lists(st.integers(-50, 500).map(lambda n: n / 5), min_size=1, max_size=14)


def least_error(values, k):
    values = np.sort(values)
    splits = combinations(range(1, len(values)), min(k, len(values)) - 1)
    return min(sum(part.var() * len(part) for part in np.split(values, at)) for at in splits)


@given(readings, st.integers(1, 4))
def test_exact_kmeans_equals_brute_force(values, k):
    assert exact_kmeans(values, k).squared_error == pytest.approx(least_error(values, k), abs=1e-9)


@given(st.integers(0, 1000), st.integers(1, 6))
def test_exact_kmeans_is_never_worse_than_the_swarm(seed, k):
    values = np.random.default_rng(seed).gamma(0.2, 20, 300).round(1)
    swarm = pso_kmeans(values, k, seed=seed, iterations=10)
    assert exact_kmeans(values, k).squared_error <= swarm.squared_error * (1 + 1e-9)


@both_methods
def test_clusters_carry_bounds_count_mean_and_deviation(kmeans):
    found = kmeans([1, 2, 3, np.nan, 20, 20, 20, 24, np.inf, 100])
    assert found.clusters == (
        Cluster(1, 3, 3, 2, 1),
        Cluster(20, 24, 4, 21, 2),
        Cluster(100, 100, 1, 100, 0),
    )
    assert found.centroids == (2, 21, 100)
    assert found.cuts == (11.5, 62)
    assert found.codes([-5, 11.4, 11.5, 1000, np.nan]).tolist() == [0, 0, 1, 2, -1]


@both_methods
@pytest.mark.parametrize(
    ("values", "centroids"), [([], ()), ([np.nan], ()), ([4, 4], (4,)), ([0, 0, 7], (0, 7))]
)
def test_fewer_distinct_values_than_k_give_fewer_clusters(kmeans, values, centroids):
    assert kmeans(values, 3).centroids == centroids


def test_a_feature_that_was_never_known_labels_nothing():
    assert exact_kmeans([np.nan]).codes([1.0]).tolist() == [-1]


def test_a_cut_parts_neighbouring_floats():
    values = [1.0, np.nextafter(1.0, 2)]
    assert exact_kmeans(values, 2).codes(values).tolist() == [0, 1]


@both_methods
@pytest.mark.parametrize(("scale", "offset"), [(1e-9, 0), (1e-3, 6e9), (1e12, 0)])
def test_unit_and_datum_do_not_change_the_clusters(kmeans, scale, offset):
    values = np.array([1, 2, 3, 20, 21, 22, 23, 100]) * scale + offset
    assert [cluster.count for cluster in kmeans(values).clusters] == [3, 4, 1]


def test_the_swarm_escapes_a_start_that_traps_plain_kmeans():
    values = [0] * 50 + [1] * 50 + [2] * 50 + [10]
    best = least_error(values, 3)
    plain = [pso_kmeans(values, seed=seed, particles=1, iterations=1) for seed in range(10)]
    assert max(found.squared_error for found in plain) > best * 1.1
    for seed in range(10):
        assert pso_kmeans(values, seed=seed).squared_error == pytest.approx(best)


def test_the_swarm_repeats_for_a_seed_and_stops_once_it_has_gathered():
    values = np.random.default_rng(0).gamma(0.2, 20, 500)
    first_round = pso_kmeans(values, 6, seed=3, particles=2, iterations=1)
    assert pso_kmeans(values, 6, seed=3, particles=2, threshold=1) == first_round
    assert pso_kmeans(values, 6, seed=3, particles=2, threshold=0) != first_round
