"""What sensors send that looks like a collapse and is none, and the reverse."""

import json
import random
import re

import pytest

from firmware_bridge.epoch import Fix
from firmware_bridge.gauges import Register
from firmware_bridge.simulators import SimulatedBus, SimulatedReceiver, SimulatedRegister
from firmware_bridge.simulators.receiver import nmea_epoch
from rules.times import MINUTE, SECOND
from tests.rig import Rig, write_site


@pytest.fixture
def wire(tmp_path):
    register = SimulatedRegister(Register(1, 0), lambda: 32_760)
    with SimulatedBus({1: register}, tcp=True) as bus:
        sensor = f"kind: displacement, port: '{bus.port}', register: 0, scale: 0.1"
        with Rig(write_site(tmp_path, f"sensors: {{X: {{{sensor}}}}}")) as rig:
            rig.advance(3 * MINUTE)
            yield rig, register


def test_a_wire_that_crosses_the_sign_of_its_register_has_moved_a_millimetre(wire):
    rig, register = wire
    register.value = lambda: 32_770
    rig.advance(3 * MINUTE)
    assert (rig.status.level, rig.status.sensors["X"].value) == ("green", 3277)


def test_an_error_code_in_a_register_is_a_fault_and_no_movement(wire):
    rig, register = wire
    register.value = lambda: 0x8000
    rig.advance(3 * MINUTE)
    assert (rig.status.level, "at its limit" in rig.faults["sensor X"]) == ("unknown", True)


@pytest.fixture
def antenna(tmp_path):
    """Has stood still for five minutes. `stand` sends epochs, and gives the levels meanwhile."""
    noise = random.Random(1)
    with SimulatedReceiver(tcp=True) as receiver:
        sensor = f"kind: gnss, port: '{receiver.port}', azimuth: 0"
        with Rig(write_site(tmp_path, f"sensors: {{G: {{{sensor}}}}}")) as rig:

            def stand(seconds, north_mm, fix=Fix.FIXED, east_mm=0, up_mm=0, step=1):
                levels = set()
                for _ in range(seconds // step):
                    place = (east_mm + noise.gauss(0, 2), north_mm + noise.gauss(0, 2), up_mm)
                    rig.send(receiver, nmea_epoch(rig.clock.wall(), *place, fix))
                    rig.advance(step * SECOND)
                    levels.add(rig.status.level)
                return levels

            stand(300, 0, step=5)
            yield rig, stand


@pytest.mark.parametrize(
    ("fix", "seconds", "places"),
    [(Fix.FIXED, 4, (1200, 1500, 1800)), (Fix.FLOAT, 15, (11_000, 12_000, 13_000))],
)
def test_a_short_run_of_wrong_epochs_sounds_no_siren(antenna, fix, seconds, places):
    _, stand = antenna
    for north_mm in places:
        assert stand(seconds, north_mm, fix) <= {"green", "yellow"}
    assert stand(60, 0, step=3) <= {"green", "yellow"}


def test_an_antenna_that_goes_two_metres_is_orange_within_a_minute_and_red_if_it_goes_on(antenna):
    _, stand = antenna
    assert "orange" in stand(40, 2000)
    assert "red" in stand(10, 2400) | stand(10, 2800)


def test_an_antenna_that_jumps_and_then_sees_no_sky_is_orange(antenna):
    rig, stand = antenna
    stand(4, 3000)
    stand(300, 0, Fix.NONE, step=10)
    assert (rig.status.level, "no position" in rig.faults["sensor G"]) == ("orange", True)


@pytest.mark.parametrize(("way", "sign"), [("up_mm", -1), ("east_mm", 1)])
def test_an_antenna_that_drops_or_goes_sideways_is_red_live_and_in_a_replay(
    antenna, cli, way, sign
):
    rig, stand = antenna
    assert "orange" in stand(40, 0, **{way: sign * 6000})
    said = re.match(
        r"G \(in height or sideways\) moved (\S+) mm .* (\S+) mm,", rig.status.reasons[0]
    )
    assert [int(mm.replace(",", "")) for mm in said.groups()] == [pytest.approx(6000, abs=10), 1800]
    assert "red" in stand(10, 0, **{way: sign * 7200}) | stand(10, 0, **{way: sign * 8400})
    assert abs(rig.status.sensors["G"].value) < 10
    assert json.loads(cli("replay", rig.site, "--json")[1].splitlines()[-1])["level"] == "red"


@pytest.mark.parametrize(("up_mm", "level"), [(200, "green"), (1000, "yellow")])
def test_a_wrong_fix_in_height_sounds_no_siren(antenna, up_mm, level):
    _, stand = antenna
    assert stand(600, 0, up_mm=up_mm, step=5) | stand(120, 0, step=5) == {"green", level}


def test_movement_across_the_azimuth_is_reported(antenna):
    rig, stand = antenna
    stand(20, 0, east_mm=400)
    assert "across its `azimuth`" in rig.faults["sensor G caution"]
