"""Gauges that misbehave, read by the real daemon."""

import numpy as np
import pytest

from firmware_bridge.simulators import SimulatedRg15
from rules.readings import Flag
from rules.times import HOUR, MINUTE, parse_time


def totals(plot, rig, values, step=MINUTE):
    for plot.values["R"] in values:
        rig.advance(step)


def fallen(plot, name="R"):
    amounts = np.array([reading.value for reading in plot.readings(name)])
    assert not (amounts < 0).any()
    return pytest.approx(np.nansum(amounts))


def flagged(plot, flag):
    return sum(bool(reading.flags & flag) for reading in plot.readings("R"))


@pytest.mark.parametrize("restart", [False, True])
def test_one_total_read_as_zero_is_no_cloudburst(plot, restart):
    plot.sensor("R", "rain", 1588.0, every="5m")
    plot.rule("wet", "yellow", ["R.rain_3h >= 5"])
    with plot.rig() as rig:
        totals(plot, rig, [0.0] if restart else [0.0, 1588.0], 5 * MINUTE)
    plot.values["R"] = 1588.0
    with plot.rig() as rig:
        totals(plot, rig, [1588.2], 5 * MINUTE)
    assert (fallen(plot), flagged(plot, Flag.SUSPECT), plot.levels()) == (0.2, 1, ["green"])


@pytest.mark.parametrize(
    ("modulus", "counts", "tips", "resets"),
    [(128, [115, 49, 115], 0, 0), (128, [126, 2, 3], 5, 0), (65536, [5000, 0, 1, 2], 2, 1)],
)
def test_a_glitch_a_wrap_and_a_reset_give_their_own_rain(plot, modulus, counts, tips, resets):
    plot.sensor("R", "rain", counts[0] * 0.2, scale=0.2, type="u16", modulus=modulus * 0.2)
    with plot.rig() as rig:
        totals(plot, rig, [count * 0.2 for count in counts[1:]])
        assert ("started again" in rig.faults.get("sensor R caution", "")) == bool(resets)
    assert (fallen(plot), flagged(plot, Flag.RESET)) == (tips * 0.2, resets)


@pytest.mark.parametrize(
    ("before", "after", "mm"), [(0.9, [0.9, 0, 0, 0, 0, 1.0], 1.0), (25.0, [25.0, 1.4, 2.0], 2.0)]
)
def test_a_gauge_that_clears_at_local_midnight_keeps_the_rain_before_it(plot, before, after, mm):
    plot.keys["timezone"] = "Asia/Shanghai"
    plot.clock.offset = parse_time("2027-03-01T20:45+08:00")
    plot.sensor("R", "rain", before - 0.5, every="5m", clears_at="00:00")
    with plot.rig() as rig:
        rig.advance(185 * MINUTE)
        totals(plot, rig, [before, *after], 5 * MINUTE)
        assert rig.status.features["R.rain_3h"].value == pytest.approx(0.5 + mm)
        assert not rig.faults


def test_a_total_stuck_at_its_ceiling_is_a_fault_and_its_rain_unknown(plot):
    plot.sensor("R", "rain", 9999.5, every="5m", ceiling=9999.9)
    with plot.rig() as rig:
        rig.advance(3 * HOUR)
        totals(plot, rig, [9999.9], HOUR)
        assert "stuck at 9999.9" in rig.faults["sensor R"]
        assert (rig.status.level, rig.status.features["R.rain_3h"].value) == ("unknown", None)
    assert fallen(plot) == 0.4


def test_a_bouncing_reed_switch_counts_each_tip_once_and_a_restart_adds_none(plot, board):
    plot.keys["sensors"]["R"] = {"kind": "rain", "port": "gpio:17", "profile": "reed-switch"}
    for _ in range(2):
        with plot.rig() as rig:
            board.requests[-1].play(0, 1, 3, 5, 9, 60, 2000, 2002, 2004, 2060)
            rig.advance(2 * MINUTE)
    assert (fallen(plot), flagged(plot, Flag.RESET | Flag.SUSPECT)) == (2 * 0.5588, 0)


def test_six_millimetres_a_minute_is_counted_and_raises_the_alarm(plot):
    plot.sensor("R", "rain", 100)
    plot.rule("cloudburst", "yellow", ["R.rain_3h >= 50"])
    with plot.rig() as rig:
        totals(plot, rig, [*range(106, 161, 6), 160, 160])
    assert (fallen(plot), plot.levels()) == (60, ["green", "yellow"])


def test_rain_beyond_the_stated_limit_is_a_fault_that_stays_long_enough_to_be_seen(plot):
    plot.sensor("R", "rain", 100, max_mm_per_hour=60)
    with plot.rig() as rig:
        totals(plot, rig, [130], 30 * MINUTE)
        assert "max_mm_per_hour" in rig.faults["sensor R"]
        rig.advance(40 * MINUTE)
    assert (fallen(plot), plot.announced("sensor R")) == (0, [True, False])


def test_an_rg15_is_read_through_its_restart_and_its_warning_is_shown(plot):
    gauge = plot.plug(SimulatedRg15(lambda: plot.values["R"]))
    plot.values["R"] = 54.85
    plot.keys["sensors"]["R"] = {"kind": "rain", "port": gauge.port, "profile": "hydreon-rg15"}
    with plot.rig() as rig:
        totals(plot, rig, [55.05])
        gauge.restart()
        gauge.warning = "LensBad"
        totals(plot, rig, [55.85, 55.85])
        assert "lens" in rig.faults["sensor R caution"].lower()
    assert fallen(plot) == 1.0
