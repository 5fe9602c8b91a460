import pytest

from firmware_bridge.gauges import Register
from firmware_bridge.simulators import SimulatedBus, SimulatedRegister
from rules.times import HOUR, MINUTE, iso
from tests.rig import START, Rig, write_site


@pytest.fixture
def site(tmp_path):
    hours = (f"{iso(START - n * HOUR)},0.5\n" for n in range(40 * 24, 0, -1))
    (tmp_path / "rain.csv").write_text("time,rain_mm\n" + "".join(hours))
    with SimulatedBus({1: SimulatedRegister(Register(1, 0), lambda: 7)}, tcp=True) as bus:
        gauge = f"kind: rain, port: '{bus.port}', register: 0, scale: 0.2, file: rain.csv"
        rule = "name: wet month, level: yellow, when: [R.rain_30d > 300]"
        yield write_site(tmp_path, f"sensors: {{R: {{{gauge}}}}}\nrules: [{{{rule}}}]")


def test_a_new_station_knows_the_rain_in_its_files_and_needs_them_only_once(site):
    rig = Rig(site)
    with rig:
        assert rig.status.level == "yellow"
        assert rig.status.features["R.rain_30d"].value == 718 * 0.5  # from a whole hour on
        rig.daemon.station.stop = lambda: None
    (site.parent / "rain.csv").unlink()
    rig.clock.elapsed += MINUTE
    with rig:
        assert (rig.status.features["R.rain_30d"].value, rig.faults) == (718 * 0.5, {})


def test_files_that_cannot_be_read_are_a_fault_and_the_station_runs(site):
    (site.parent / "rain.csv").unlink()
    with Rig(site) as rig:
        assert "rain.csv" in rig.faults["history"]
        assert rig.status.level == "green"
