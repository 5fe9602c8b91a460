import numpy as np
import pytest

from miner.studies.grey import PAPER_THRESHOLD, related, relation_degrees, shift_p_values


def rain_sums(random, hours=24, rows=2000):
    rain = random.gamma(0.5, 8, rows) * (random.random(rows) < 0.03)
    return np.convolve(rain, np.ones(hours))[:rows]


def test_degrees_follow_dengs_formula():
    # Scaled by their means: target 0.5, 1, 1.5; the second column has gaps 1, 0, 1 and the third
    # 0.5, 0, 0.5. Each row gives (0 + 0.5 × 1) / (gap + 0.5 × 1).
    columns = np.transpose([[10, 20, 30], [3, 2, 1], [7, 7, 7]])
    assert relation_degrees([1, 2, 3], columns) == pytest.approx([1, 5 / 9, 2 / 3])


def test_unrelated_series_pass_the_studys_threshold_but_seldom_the_shifts():
    random = np.random.default_rng(0)
    target, columns = rain_sums(random), np.transpose([rain_sums(random) for _ in range(60)])
    assert (relation_degrees(target, columns) > PAPER_THRESHOLD).all()
    assert related(target, columns).sum() <= 7  # 3 expected; more than 7 has a chance of 1%


def test_a_cause_is_selected_whichever_way_it_acts_and_despite_gaps():
    random = np.random.default_rng(1)
    rain = rain_sums(random)
    velocity = 0.2 * rain + random.normal(0, 0.5, len(rain))
    velocity[300:500] = np.nan
    assert related(velocity, np.transpose([rain, 175 - 0.1 * rain])).all()


@pytest.mark.filterwarnings("error")
def test_constant_and_unknown_columns_are_not_selected():
    target = rain_sums(np.random.default_rng(2))
    columns = np.tile([0, 5, np.nan], (len(target), 1))
    assert shift_p_values(target, columns).tolist() == [1, 1, 1]
    assert np.isnan(relation_degrees(target, columns)).tolist() == [False, False, True]
