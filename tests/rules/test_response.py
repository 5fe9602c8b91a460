from itertools import pairwise

from rules.response import BURSTS, Response
from rules.times import DAY, MINUTE, SECOND

ORANGE = Response().announced("a", "orange", 0)
RED = ORANGE.announced("b", "red", 0)


def blasts(response, until, needs_person=True):
    time, found = 0, []
    while (blast := response.blast(time, "orange", MINUTE, needs_person)) and blast.start < until:
        found.append(blast)
        time = blast.end
    return found


def test_red_sounds_at_once_whatever_anyone_has_confirmed():
    assert blasts(RED.but(confirmed=True, acknowledged_by="a"), 1) == [("evacuation", 0, MINUTE)]


def test_red_repeats_for_good_on_a_duty_cycle_that_spares_the_battery():
    heard = blasts(RED, 7 * DAY)
    assert max(b.start - a.end for a, b in pairwise(heard)) < 30 * MINUTE
    assert sum(b.end - b.start for b in heard if b.start < 10 * MINUTE) == 8 * MINUTE
    assert sum(b.end - b.start for b in heard) < 0.04 * 7 * DAY


def test_orange_waits_for_the_centre_and_then_for_a_person():
    confirmed = ORANGE.but(confirmed=True)
    assert blasts(ORANGE, DAY)[0] == ("warning", MINUTE, MINUTE + 5 * SECOND)
    assert blasts(confirmed, DAY)[0].start == 10 * MINUTE
    assert blasts(confirmed.but(acknowledged_by="a"), DAY) == []
    assert blasts(confirmed, DAY, needs_person=False) == []


def test_a_silence_ends_with_time_escalation_or_markedly_faster_movement():
    silenced = ORANGE.but(silenced_until=15 * MINUTE, silenced_at_mm_per_day=50)
    assert blasts(silenced, DAY)[0].start == 15 * MINUTE
    assert blasts(silenced.announced("b", "red", MINUTE), DAY)[0].start == MINUTE
    assert blasts(silenced.moving_at(90, 2 * MINUTE), DAY)[0].start == 15 * MINUTE
    assert blasts(silenced.moving_at(110, 2 * MINUTE), DAY)[0].start == 2 * MINUTE


def test_only_a_station_that_can_see_sounds_the_all_clear():
    for level, patterns in (("green", {"all-clear"}), ("unknown", set())):
        cleared = RED.announced("c", level, MINUTE).cleared("a", MINUTE, "red")
        assert {blast.pattern for blast in blasts(cleared, DAY)} == patterns


def test_no_two_patterns_sound_alike():
    assert len({tuple(length for _, length in burst) for burst in BURSTS.values()}) == 4
