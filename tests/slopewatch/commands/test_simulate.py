import json
import socket
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path
from signal import SIGINT

import pytest

from agent.clock import FastClock
from agent.site_file import load_setup
from firmware_bridge.simulators import SimulatedBus, SimulatedRelay
from slopewatch.simulation.ground import Ground
from slopewatch.simulation.stand_ins import stand_in
from tests.rig import START, wait_for, write_site

EVERY_KIND = """\
timezone: Asia/Shanghai
sensors:
  DB01: {kind: gnss, port: "gpsd://127.0.0.1:1", azimuth: 210}
  EX01: {kind: displacement, port: a, register: 0, scale: 0.1, unit: cm, travel: [0, 500]}
  YL01: {kind: rain, port: "gpio:4", profile: reed-switch}
  YL02: {kind: rain, port: b, profile: hydreon-rg15, clears_at: "09:00"}
  PZ01: {kind: level, port: a, address: 2, register: 0, unit: m}
  battery: {kind: power, port: a, address: 3, register: 0}
  old: {kind: rain, file: rain.csv, shift: 1h}
rules:
  - {name: downpour, level: yellow, when: [YL01.rain_24h >= 50, YL02.rain_24h >= 50]}
movement: {least_mm: 25}
siren: {relay: gpio, port: "gpio:17"}
outputs:
  gate: {relay: lcus, port: c, action: hold, level: red}
button: gpio:27
"""


@pytest.mark.parametrize(
    ("scenario", "hours", "summary"),
    [
        ("calm", 2, "Highest level: green. Closings of siren: 0. Closings of gate: 0."),
        ("storm", 3, "Highest level: yellow. Closings of siren: 0. Closings of gate: 0."),
        ("collapse", 5, "Highest level: red."),
    ],
)
def test_each_scenario_reaches_its_level(cli, tmp_path, scenario, hours, summary):
    site = write_site(tmp_path, EVERY_KIND)
    options = ("--scenario", scenario, "--speed", 2400, "--for", f"{hours}h")
    code, out, _ = cli("simulate", site, *options)
    assert code == 0 and summary in out, out
    assert ("The relay of siren closes" in out) == (scenario == "collapse")
    assert ("The relay of gate closes" in out) == (scenario == "collapse")
    assert list(tmp_path.iterdir()) == [site]


def test_the_stand_in_keeps_the_logic_and_names_no_real_port(tmp_path):
    setup = load_setup(write_site(tmp_path, EVERY_KIND))
    (scratch := tmp_path / "scratch").mkdir()
    clock = FastClock(START, 1)
    with ExitStack() as stack:
        simulated = load_setup(stand_in(setup, Ground(clock), clock, 0, scratch, stack).site_file)
    assert simulated.logic == setup.logic
    assert {Path(port).parent for port in simulated.wiring} == {scratch}


def test_commands_reach_it_and_the_real_relay_and_broker_hear_nothing(cli, tmp_path):
    with (
        SimulatedBus({1: SimulatedRelay()}, tmp_path / "rs485") as bus,
        socket.create_server(("127.0.0.1", 0)) as broker,
    ):
        site = write_site(
            tmp_path,
            "sensors: {YL01: {kind: rain, port: rs485, profile: dfrobot-sen0575}}\n"
            "siren: {relay: waveshare, port: rs485}\n"
            f"mqtt: {{url: 'mqtt://127.0.0.1:{broker.getsockname()[1]}'}}\n",
        )
        command = [sys.executable, "-m", "slopewatch", "simulate", site, "--speed", "60"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
            try:
                hint = next(line for line in process.stdout if "slopewatch status" in line)
                stand_in_file = Path(hint.split()[-1])
                assert cli("raise", stand_in_file)[0] == 0
                wait_for(lambda: "relay of siren closes" in process.stdout.readline())
                assert json.loads(cli("status", stand_in_file, "--json")[1])["level"] == "red"
                process.send_signal(SIGINT)
                process.wait(30)
            finally:
                process.kill()
        assert not bus.opened.is_set() and not stand_in_file.parent.exists()
        broker.setblocking(False)
        with pytest.raises(BlockingIOError):
            broker.accept()


def test_a_site_of_files_is_sent_to_replay(cli, tmp_path):
    code, _, err = cli("simulate", write_site(tmp_path, "sensors: {R: {kind: rain, file: r.csv}}"))
    assert code == 2 and "replay" in err
