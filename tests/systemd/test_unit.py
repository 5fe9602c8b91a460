import json
import os
import re
import signal
import socket
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

from firmware_bridge.simulators import SimulatedBus, SimulatedRelay
from tests.rig import wait_for, write_site

UNIT = Path(__file__).parents[2] / "systemd" / "slopewatch.service"


def settings(section):
    text = UNIT.read_text().partition(f"[{section}]")[2].partition("\n[")[0]
    found = defaultdict(list)
    for key, value in re.findall(r"^(\w+)=(.*)$", text, re.MULTILINE):
        found[key].append(value)
    return found


def output(*command):
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    return done.stdout + done.stderr


def test_systemd_verifies_the_unit(program, tmp_path):
    copy = tmp_path / UNIT.name
    here = str(Path(sys.executable).parent)
    copy.write_text(UNIT.read_text().replace("/opt/slopewatch/current/bin", here))
    assert UNIT.name not in output(program("systemd-analyze"), "verify", copy)


def test_its_exposure_is_at_most_2_5_with_devices_and_the_clock_state_allowed(program):
    analyze = (program("systemd-analyze"), "security", "--offline=true")
    assert float(re.search(r"exposure level.*: ([\d.]+)", output(*analyze, UNIT))[1]) <= 2.5
    is_set = {row["name"]: row["set"] for row in json.loads(output(*analyze, "--json=short", UNIT))}
    assert not any(is_set[key] for key in ("PrivateDevices=", "DeviceAllow=", "ProtectClock="))
    assert settings("Service")["SupplementaryGroups"] == ["dialout gpio"]


def test_systemd_never_gives_up_and_waits_for_nothing():
    assert dict(settings("Unit"), Description=0) == {
        "Description": 0,
        "StartLimitIntervalSec": ["0"],
    }
    service = settings("Service")
    assert service["Restart"] == ["always"] and int(service["RestartSec"][0]) >= 3


def allowed_calls(analyze):
    def calls(name):
        if not name.startswith("@"):
            return {name}
        listed = re.findall(r"^ +([@\w-]+)$", output(analyze, "syscall-filter", name), re.MULTILINE)
        return set().union(*map(calls, listed))

    allowed = set()
    for line in settings("Service")["SystemCallFilter"]:
        named = set().union(*map(calls, line.lstrip("~").split()))
        allowed = allowed - named if line.startswith("~") else allowed | named
    return allowed


def test_the_station_does_what_the_unit_expects_and_only_what_it_allows(
    program, broker, cli, tmp_path
):
    relay = SimulatedRelay()
    site = write_site(
        tmp_path,
        "sensors: {DB01: {kind: gnss, port: unplugged}}\n"
        f"siren: {{relay: coil, port: rs485}}\nmqtt: {{url: '{broker.url}'}}\n",
    )
    trace = tmp_path / "trace"
    strace = [program("strace"), "-f", "-qq", "-A", "-o", trace, sys.executable, "-m", "slopewatch"]
    with (
        SimulatedBus({1: relay}, tmp_path / "rs485"),
        socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd,
    ):
        systemd.bind(f"\0{tmp_path.name}-{os.getpid()}")
        systemd.settimeout(int(settings("Service")["WatchdogSec"][0]) * 2)
        environment = os.environ | {"NOTIFY_SOCKET": f"@{tmp_path.name}-{os.getpid()}"}
        with subprocess.Popen([*strace, "run", site], env=environment) as tracer:
            wait_for(lambda: trace.exists() and trace.stat().st_size)
            station = int(trace.read_text().split(maxsplit=1)[0])
            try:
                assert [systemd.recv(99), systemd.recv(99)] == [b"READY=1", b"WATCHDOG=1"]
                site.write_text(site.read_text() + "fall_after: 2h\n")
                before = json.loads(cli("status", site, "--json")[1])["settings"]
                os.kill(station, signal.SIGHUP)
                wait_for(lambda: before not in cli("status", site, "--json")[1])
                assert cli("raise", site)[0] == 0
                wait_for(relay.is_on)
            finally:
                os.kill(station, signal.SIGKILL)
                tracer.wait()
        subprocess.run([*strace, "off", site], check=True)
        assert not relay.is_on()
    used = set(re.findall(r"^\d+ +(\w+)\(", trace.read_text(), re.MULTILINE))
    assert used & {"adjtimex", "clock_adjtime"}
    # SQLite gives its files to the database's owner, but only when it runs as root.
    assert used - {"fchown"} - allowed_calls(program("systemd-analyze")) == set()
