import subprocess
import sys
from contextlib import closing

import pytest

from agent.remote.ledger import Ledger, digest, write_ledger
from firmware_bridge.link import Link
from firmware_bridge.modbus import Bus
from firmware_bridge.simulators import SimulatedLcus
from tests.agent.test_durability import running
from tests.rig import Rig, wait_for

OUTPUTS = """\
outputs:
  lamp: {relay: coil, port: rs485, channel: 1, action: light}
  gate: {relay: coil, port: rs485, channel: 2, action: hold}
siren:"""


def close_relays(pole):
    with closing(Link(pole.bus.port, 9600)) as link:
        for channel in range(4):
            Bus(link).write_coil(1, channel, 0xFF00)


def closed(pole):
    return [channel for channel in range(4) if pole.relay.is_on(channel)]


def test_sirens_and_lights_go_off_and_a_barrier_stays(pole, cli):
    close_relays(pole)
    code, out, _ = cli("off", pole.site("siren:", OUTPUTS))
    assert (code, out) == (0, "Switched siren off.\nSwitched lamp off.\n")
    assert closed(pole) == [2, 3]


def test_a_siren_that_a_killed_station_left_on_goes_off(pole, cli, tmp_path):
    site = pole.site("waveshare, port: rs485, address: 1", "lcus, port: usb")
    with SimulatedLcus(tmp_path / "usb") as relay:
        with subprocess.Popen([sys.executable, "-m", "slopewatch", "run", site]) as station:
            try:
                wait_for(lambda: cli("raise", site)[0] == 0)
                wait_for(relay.is_on)
                code, _, err = cli("off", site)
                assert code == 2 and "silence" in err
            finally:
                station.kill()
        assert relay.is_on()
        assert cli("off", site)[0] == 0
        wait_for(lambda: not relay.is_on())


@pytest.mark.parametrize(
    "damage",
    [
        lambda text: text[:-9].encode(),
        lambda text: text.replace("action: hold", "acton: hold").encode(),
        lambda text: text.replace("action: hold", "action: sound").encode(),
        lambda text: text.partition("outputs:")[0].encode(),
        lambda text: b"\xff\x00" * 50,
    ],
    ids=["cut short", "misspelt", "barrier relabelled", "outputs removed", "junk"],
)
def test_the_settings_last_run_serve_when_the_site_file_has_changed(pole, cli, damage, tmp_path):
    site = pole.site("siren:", OUTPUTS)
    with Rig(site):
        pass
    site.write_bytes(damage(site.read_text()))
    close_relays(pole)
    assert cli("off", site, "--fall-back", tmp_path / "site-data")[0] == 0
    assert closed(pole) == [2, 3]


def test_with_no_site_file_the_unit_says_where_the_data_is(pole, cli, tmp_path):
    site = pole.site("siren:", f"data_dir: state\n{OUTPUTS}")
    with Rig(site):
        pass
    site.unlink()
    close_relays(pole)
    assert cli("off", site)[0] == 2
    assert cli("off", site, "--fall-back", tmp_path / "state")[0] == 0
    assert closed(pole) == [2, 3]


def test_a_station_whose_site_file_was_left_broken_still_starts_and_sounds(pole, cli, tmp_path):
    site = pole.site()
    with Rig(site) as rig:
        rig.command("raise")
    good = site.read_text()
    site.write_text(good + "sirne: oops")
    assert cli("run", site)[0] == 2
    pole.relay.pulses.clear()
    with running(site, "--fall-back", tmp_path / "site-data"):
        wait_for(lambda: "did you mean siren" in cli("status", site)[1])
        assert cli("raise", site)[0] == 0
        wait_for(lambda: pole.relay.pulses)


def test_pushed_settings_are_obeyed(pole, cli, tmp_path):
    pushed = pole.site("address: 1", "address: 1, channel: 3").read_text()
    site = pole.site()
    (tmp_path / "site-data").mkdir()
    ledger = Ledger(settings=pushed, replaces=digest(site.read_bytes()))
    write_ledger(tmp_path / "site-data", ledger)
    close_relays(pole)
    assert cli("off", site)[0] == 0
    assert closed(pole) == [0, 1, 2]


def test_one_dead_relay_does_not_keep_the_others_on(pole, cli):
    site = pole.site(
        "siren: {relay: waveshare, port: rs485", f"{OUTPUTS} {{relay: coil, port: gone"
    )
    close_relays(pole)
    code, _, err = cli("off", site)
    assert code == 1 and "siren may still be on" in err
    assert closed(pole) == [0, 2, 3]
