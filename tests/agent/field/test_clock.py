"""A gateway with no clock battery."""

import pytest

from rules.readings import Flag
from rules.times import DAY, HOUR, MINUTE, SECOND, iso
from tests.rig import START, stored_events, stored_rows


def reboot(clock, wall):
    clock.elapsed, clock.offset, clock.synced = 0, wall, False


@pytest.mark.parametrize("step", [6 * HOUR, -HOUR])
def test_a_boot_in_the_past_and_a_step_overwrite_nothing_and_raise_no_alarm(plot, step):
    plot.sensor("E", "displacement", 100)
    with plot.rig() as rig:
        rig.advance(3 * MINUTE)
    before = stored_rows(plot.site)
    reboot(plot.clock, plot.clock.wall() - 10 * MINUTE)
    plot.values["E"] = 160  # the creep of the days for which the power was off
    with plot.rig() as rig:
        rig.advance(2 * MINUTE)
        plot.clock.offset += step
        plot.clock.synced = True
        rig.advance(2 * MINUTE)
        assert rig.status.time == iso(plot.clock.wall())
    after = stored_rows(plot.site)
    marks = [bool(row.reading.flags & Flag.UNSYNCED) for row in after[len(before) :]]
    assert after[: len(before)] == before
    assert marks == sorted(marks, reverse=True)
    assert min(marks.count(True), marks.count(False)) >= 11
    assert set(plot.levels()) <= {"green", "unknown"}
    assert len(stored_events(plot.site, "clock")) == 1


def test_a_restart_without_a_reboot_keeps_the_receivers_time_and_the_trend(plot):
    receiver = plot.receiver(every="5s")
    plot.sensor("E", "displacement", 100)
    reboot(plot.clock, START - DAY)
    with plot.rig() as rig:
        plot.stream(rig, receiver, 5, lambda time: plot.still(time + DAY))
    plot.clock.elapsed += MINUTE
    with plot.rig() as rig:
        assert rig.status.time == iso(START + 85 * SECOND)
    assert not plot.readings("E")[-1].flags & Flag.JOIN


def test_a_clock_that_nothing_sets_is_a_fault_until_something_does(plot):
    plot.well(every="1m")
    plot.clock.synced = False
    with plot.rig() as rig:
        rig.advance(6 * MINUTE)
        assert "has set the clock" in rig.faults["clock"]
        plot.clock.synced = True
        assert not (rig.settle() or rig.faults)
