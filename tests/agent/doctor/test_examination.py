"""The usual mistakes of an installation, made on simulated devices."""

import os
import pwd
import subprocess
import sys
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace

import pytest

from agent.doctor import outputs
from agent.doctor.examination import examine
from agent.doctor.findings import Visit
from agent.site_file import load_setup
from firmware_bridge import gpio
from firmware_bridge.epoch import Fix
from firmware_bridge.gauges import Register
from firmware_bridge.link import Link
from firmware_bridge.simulators import SimulatedBus, SimulatedRegister, SimulatedRg15
from firmware_bridge.simulators.receiver import nmea_epoch, sentence
from tests.rig import Mosquitto, Rig, free_port, wait_for, write_site


def fixes(site, **visit):
    findings = examine(load_setup(site), Visit(lambda _: None, **{"wait_s": 0.7} | visit))
    return {each.subject: each.text for each in findings if each.mark == "fix"}


def with_section(pole, text):
    return pole.site("siren:", f"{text}\nsiren:")


def test_a_sound_station_passes_and_its_relay_is_never_written(pole, cli):
    code, out, _ = cli("doctor", pole.site())
    assert code == 0 and out.endswith("Nothing needs changing.\n")
    assert "RTK fixed" in out and "steps of 0.2 mm" in out and "reads 12.5 mm" in out
    assert not pole.relay.frames
    assert not (pole.site().parent / "site-data").exists()


def test_a_missing_port_is_told_with_those_that_are_plugged_in(pole, cli, tmp_path):
    code, out, _ = cli("doctor", pole.site("port: gnss", "port: gsns"))
    (line,) = (line for line in out.splitlines() if line.startswith("FIX"))
    assert code == 1 and "no such port" in line
    assert f"{tmp_path}/gnss" in line and "rs485" not in line


def test_a_port_that_another_program_holds_is_in_use(pole):
    with closing(Link(pole.receiver.port, 115_200)) as other:
        other.read(0)
        assert "in use" in fixes(pole.site())["DB01"]


def test_two_names_for_one_adapter_are_noticed(pole):
    site = pole.site("port: rs485, address", f"port: {os.readlink(pole.bus.port)}, address")  # noqa: PTH115
    assert "the same device" in fixes(site)["siren"]


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root, to become another user")
def test_under_sudo_permissions_are_those_of_the_stations_user(pole):
    with TemporaryDirectory() as name:
        folder = Path(name)
        folder.chmod(0o755)
        site = write_site(folder, f"sensors: {{A: {{kind: gnss, port: {folder}/gnss}}}}")
        (folder / "gnss").symlink_to(Path(pole.receiver.port).readlink())
        (folder / "site-data").mkdir()
        os.chown(folder / "site-data", pwd.getpwnam("nobody").pw_uid, -1)
        command = [sys.executable, "-m", "slopewatch", "doctor", site]
        done = subprocess.run(command, capture_output=True, text=True, stdin=subprocess.DEVNULL)
    assert done.returncode == 1 and "Checking as nobody" in done.stderr
    assert "no permission" in done.stdout and "Its group is" in done.stdout


def test_swapped_ports_are_recognised_from_both_ends(pole):
    site = pole.site()
    text = site.read_text().replace("rs485", "?").replace("port: gnss", "port: rs485")
    site.write_text(text.replace("?", "gnss"))
    found = fixes(site)
    assert "nothing arrived" in found["DB01"]
    assert "swapped with that of DB01" in found["YL01"] and "115200 baud" in found["siren"]


def test_a_unit_on_the_other_bus_is_found_there(pole, tmp_path):
    level = SimulatedRegister(Register(7, 0), lambda: 3)
    with SimulatedBus({7: level}, tmp_path / "second"):
        site = pole.site("siren: {relay: waveshare, port: rs485", "")
        site.write_text(
            site.read_text()
            .replace("YL01: {kind: rain, port: rs485", "YL01: {kind: rain, port: second")
            .replace(", address: 1}", "  PZ01: {kind: level, port: rs485, address: 7, register: 0}")
        )
        found = fixes(site)
    assert f"`port: {tmp_path}/rs485`" in found["YL01"]
    assert f"`port: {tmp_path}/second`" in found["PZ01"]


def test_the_baud_rates_that_work_are_found(pole):
    pole.receiver.baud, pole.bus.baud = 38_400, 4800
    found = fixes(pole.site())
    assert found["DB01"].endswith("set `baud: 38400`")
    assert found["YL01"].endswith("set `baud: 4800`")
    assert found["siren"].endswith("set `baud: 4800`")
    assert not pole.relay.frames


def test_an_rg15_at_another_baud_rate_is_found(pole, tmp_path):
    with SimulatedRg15(lambda: 1.0, tmp_path / "optical") as gauge:
        gauge.baud = 9600
        site = pole.site(
            "rs485, profile: dfrobot-sen0575", "optical, profile: hydreon-rg15, baud: 4800"
        )
        assert fixes(site)["YL01"].endswith("set `baud: 9600`")


@pytest.mark.parametrize("written", [9, 1], ids=["nobody's", "the relay's"])
def test_a_gauge_at_its_factory_address_is_found(pole, written):
    found = fixes(pole.site("profile:", f"address: {written}, profile:"))
    assert list(found) == ["YL01"] and found["YL01"].endswith("set `address: 192`")


def test_a_relay_at_any_address_is_found_by_reads_alone(pole):
    pole.bus.devices[17] = pole.bus.devices.pop(1)
    assert fixes(pole.site())["siren"].endswith("set `address: 17`")
    assert not pole.relay.frames


def test_a_unit_behind_a_tcp_gateway_is_found_with_its_kind_of_register(pole):
    level = SimulatedRegister(Register(2, 0, "input"), lambda: 3)
    with SimulatedBus({2: level}, tcp=True) as gateway:
        line = f"  PZ01: {{kind: level, port: '{gateway.port}', register: 0, address: 2}}"
        assert fixes(with_section(pole, line))["PZ01"].endswith("set `function: input`")
        line = line.replace("address: 2", "function: input")
        assert fixes(with_section(pole, line))["PZ01"].endswith("set `address: 2`")


@pytest.mark.parametrize(
    ("fix", "advice"),
    [(Fix.NONE, "antenna"), (Fix.SINGLE, "no corrections"), (Fix.FLOAT, "float")],
)
def test_a_poor_fix_is_explained(pole, fix, advice):
    pole.epoch = lambda now: nmea_epoch(now, 0, 0, 0, fix)
    assert advice in fixes(pole.site(), wait_s=5)["DB01"]


@pytest.mark.parametrize(
    ("place", "age", "advice"),
    [
        ("4404.13060,N,12118.85961,W", "1.0", "steps of 18.5 mm, too coarse"),
        ("4404.1306024,N,12118.8596100,W", "59.0", "corrections older"),
    ],
)
def test_coarse_coordinates_and_stale_corrections_do_not_pass(pole, place, age, advice):
    pole.epoch = lambda now: sentence(
        f"GNGGA,1200{now % 60_000 / 1000:05.2f},{place},4,12,0.5,1113.0,M,-21.3,M,{age},0000"
    )
    assert advice in fixes(pole.site(), wait_s=5)["DB01"]


@pytest.mark.parametrize(
    ("rise_mm", "advice"), [(5 * 0.2794, None), (0, "counted nothing"), (1.0, "5 tips are 1.397")]
)
def test_the_tips_that_a_person_makes_are_counted(pole, rise_mm, advice):
    def tip(question):
        assert "Tip the bucket of YL01 5 times" in question
        pole.rain_mm += rise_mm
        return ""

    found = fixes(pole.site(), ask=tip)
    assert advice in found["YL01"] if advice else not found


def test_sound_pulses_the_siren_and_never_moves_a_barrier(pole, monkeypatch):
    monkeypatch.setattr(outputs, "SOUND_S", 0.5)
    barrier = "outputs: {gate: {relay: waveshare, port: rs485, channel: 1, action: hold}}"
    found = fixes(with_section(pole, barrier), sound=True, ask=lambda _: "n")
    assert list(found) == ["siren"] and "`channel`" in found["siren"]
    assert pole.relay.closings[:2] == [1, 0] and not pole.relay.is_on()
    assert all(frame[3] == 0 for frame in pole.relay.frames)


def test_a_gpio_relay_is_claimed_and_not_driven(pole, monkeypatch):
    gpiod = pytest.importorskip("gpiod")
    asked = []
    request = SimpleNamespace(release=lambda: None)
    monkeypatch.setattr(gpio._Pin, "_open", lambda _, settings: asked.append(settings) or request)
    assert not fixes(pole.site("waveshare, port: rs485, address: 1", "gpio, port: 'gpio:17'"))
    assert [settings.direction for settings in asked] == [gpiod.line.Direction.AS_IS]


def test_a_clock_needs_the_network_or_a_receiver_that_agrees(pole):
    pole.synchronised = False
    assert not fixes(pole.site())
    pole.epoch = lambda now: nmea_epoch(now + 3 * 3_600_000, 0, 0, 0)
    assert "3 h behind DB01's" in fixes(pole.site())["clock"]
    pole.epoch = lambda now: nmea_epoch(now, 0, 0, 0, Fix.NONE)
    assert "neither" in fixes(pole.site())["clock"]


def test_a_card_that_is_too_small_or_cannot_be_written_does_not_pass(pole):
    assert "retention.max_mb" in fixes(pole.site("max_mb: 10", "max_mb: 1000000000"))["disk"]
    assert "`data_dir`" in fixes(with_section(pole, "data_dir: site.yaml/data"))["disk"]


def test_a_station_whose_alarm_reaches_nobody_does_not_pass(pole):
    assert "reach nobody" in fixes(pole.site("siren:", "#"))["site file"]


def test_the_brokers_login_is_tried_as_the_station(pole, program, tmp_path):
    passwords = tmp_path / "passwords"
    subprocess.run(
        [program("mosquitto_passwd"), "-c", "-b", passwords, "test", "right"], check=True
    )
    with Mosquitto(program("mosquitto"), tmp_path, f"password_file {passwords}") as broker:

        def found(url, password):
            return fixes(with_section(pole, f"mqtt: {{url: '{url}', password: {password}}}"))

        assert not found(broker.url, "right")
        assert "the password" in found(broker.url, "wrong")["broker"]
        assert "check" in found(broker.url.replace("mqtt", "mqtts"), "right")["broker"]
        assert "refused" in found(f"mqtt://127.0.0.1:{free_port()}", "right")["broker"]


def test_a_running_station_keeps_its_ports_and_its_connection(pole, broker, subscriber, cli):
    site = with_section(pole, f"mqtt: {{url: '{broker.url}'}}")
    with Rig(site) as rig:
        wait_for(lambda: subscriber.payloads("online"))
        rig.advance(1000)
        out = cli("doctor", site)[1]
        assert "is running and has the ports in use" in out and "ok    YL01" in out

        elsewhere = site.with_name("laptop.yaml")  # the same station, seen from another machine
        elsewhere.write_text(site.read_text() + "data_dir: laptop\n")
        assert "broker" not in fixes(elsewhere)

        site.write_text(site.read_text() + "fall_after: 2h\n")
        assert "systemctl reload" in cli("doctor", site)[1]
        assert subscriber.payloads("online") == [b"true"]
