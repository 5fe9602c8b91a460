"""Cables, buses and brokers that fail under the real daemon."""

import os
import random
import resource
import threading
import time
from contextlib import suppress
from itertools import cycle, repeat
from pathlib import Path

import pytest

from agent.site_file import cautions, load_setup
from agent.store import rows
from agent.store.rows import Row
from agent.store.schema import open_store
from agent.uplink import Uplink
from firmware_bridge.simulators.receiver import nmea_epoch
from rules.readings import Reading
from rules.times import MINUTE, SECOND
from tests.rig import START, free_port, stored_rows, wait_for


def terminals_open():
    targets = []
    for link in Path("/proc/self/fd").iterdir():
        with suppress(OSError):
            targets.append(str(link.readlink()))
    return sum(target.startswith("/dev/pts/") for target in targets)


def test_a_replugged_adapter_is_let_go_and_opened_under_its_new_name(plot):
    plot.well(every="1s")
    before = terminals_open()
    with plot.rig() as rig:
        plot.bus.unplug()
        rig.advance(5 * SECOND)
        assert terminals_open() == before - 1  # the simulator's end has gone, and ours with it
        assert "no such port" in rig.faults["sensor W"]
        rig.advance(MINUTE)
        assert rig.daemon.station.intake.sources["W"].failures < 10
        spare = os.openpty()  # takes the old name
        plot.bus.plug()
        plot.values["W"] = 99
        rig.advance(35 * SECOND)
        assert (rig.status.level, plot.relay.is_on(), rig.faults) == ("red", True, {})
        for descriptor in spare:
            os.close(descriptor)


def test_a_replugged_receiver_is_read_again(plot):
    receiver = plot.receiver(every="5s")
    with plot.rig() as rig:
        plot.stream(rig, receiver, 2)
        receiver.unplug()
        wait_for(lambda: "sensor G" in rig.faults)
        receiver.plug()
        plot.stream(rig, receiver, 2)
        assert not rig.faults
    assert len(plot.readings("G")) == 4


def test_a_dead_unit_delays_the_siren_by_one_request_and_starves_nobody(plot):
    for name in ("dead", "dead too", "gauge"):
        plot.sensor(name, "rain", every="5s")
    asked, reply, polling = [], plot.bus._reply, threading.Event()

    def listening(request):
        asked.append(request[:2])
        polling.set()
        return reply(request)

    plot.bus._reply = listening
    with plot.rig() as rig:
        plot.units["dead"].silent = plot.units["dead too"].silent = True
        asked.clear()
        polling.clear()
        plot.clock.elapsed += 5 * SECOND
        rig.daemon.later(lambda: None)
        assert polling.wait(10)
        rig.command("raise")
        assert asked[:2] == [b"\x02\x03", b"\x01\x05"]
        plot.units["dead too"].silent = False
        rig.advance(55 * SECOND)
        assert asked.count(b"\x02\x03") <= 6  # of the twelve that were due
        assert list(rig.faults) == ["sensor dead"]
        plot.units["dead"].silent = False
        rig.advance(30 * SECOND)
        assert not rig.faults
    times = [reading.time - START for reading in plot.readings("gauge")]
    assert times == list(range(0, 91 * SECOND, 5 * SECOND))


def test_swapped_ports_store_nothing_and_each_fault_names_its_port(plot):
    receiver = plot.receiver()
    plot.sensor("R", "rain")
    del plot.keys["siren"]
    plot.bus.answer = lambda heard: heard.clear() or nmea_epoch(START, 0, 0, 0)
    with plot.rig() as rig:
        rig.advance(2 * SECOND)
        plot.clock.elapsed += 20 * SECOND
        rig.settle()
        assert rig.faults["sensor R"].startswith(f"R: {plot.bus.port}")
        assert "swapped" in rig.faults["sensor R"]
        assert rig.faults["sensor G"].startswith(f"G: {receiver.port}")
    assert (stored_rows(plot.site), plot.levels()) == ([], [])
    plot.keys["sensors"]["G"]["port"] = "/dev/ttyACM0"
    assert "by-id" in " ".join(cautions(load_setup(plot.write())))


def test_a_station_starts_with_no_device_and_no_broker(plot):
    plot.well(every="100ms")
    plot.receiver().unplug()
    plot.bus.unplug()
    plot.keys["mqtt"] = {"url": f"mqtt://127.0.0.1:{free_port()}"}
    with plot.process() as process:
        wait_for(lambda: plot.faults().keys() >= {"sensor W", "sensor G", "relay siren", "link"})
        assert plot.status().level == "unknown"
        plot.values["W"] = 99
        plot.bus.plug()
        wait_for(plot.relay.is_on)
        assert process.poll() is None


@pytest.mark.parametrize("callback", ["_on_connect", "_on_publish"])
def test_an_alarm_gets_out_after_a_network_callback_has_raised(
    plot, broker, subscriber, monkeypatch, callback
):
    sound, raised = getattr(Uplink, callback), []

    def once(*arguments):
        if not raised:
            raised.append(True)
            raise RuntimeError("once")
        sound(*arguments)

    monkeypatch.setattr(Uplink, callback, once)
    plot.well()
    plot.keys |= {"mqtt": {"url": broker.url}, "confirm": "broker"}
    with plot.rig() as rig:
        wait_for(lambda: raised)
        rig.command("raise")
        wait_for(lambda: subscriber.levels() == ["green", "red"] and rig.status.confirmed)
        assert "link" not in rig.faults


def test_a_thousand_queued_messages_drain_against_instant_acknowledgements(
    plot, broker, subscriber
):
    plot.well()
    plot.keys["mqtt"] = {"url": broker.url}
    db = open_store(plot.data / "station.db")
    with db:
        db.execute("BEGIN")  # each of another run, so each is a message
        queued = [Row(n, n, "W", Reading(START - 1001 + n, 1.0, SECOND)) for n in range(1, 1001)]
        rows.insert_readings(db, queued)
    db.close()
    with plot.rig() as rig:
        wait_for(lambda: len(subscriber.payloads("readings")) >= 1001 and rig.status.unsent == 0)
    assert subscriber.rows()[:1000] == queued


@pytest.mark.parametrize("flood", ["epochs", "noise"])
def test_a_flooded_port_is_throttled_under_a_memory_cap_while_alarms_stay_on_time(plot, flood):
    receiver = plot.receiver()
    plot.well(every="100ms")
    if flood == "epochs":
        pieces = cycle([plot.still(START + 100 * n) for n in range(5000)])
    else:
        pieces = map(random.Random(1).randbytes, repeat(1000))
    stop = threading.Event()

    def pour():
        while not stop.is_set():
            receiver.write(next(pieces))

    def memory_kb(field):
        status = Path(f"/proc/{process.pid}/status").read_text()
        return int(status.partition(f"{field}:")[2].split()[0])

    with plot.process() as process:
        wait_for(lambda: plot.status().sensors["W"].usable)
        cap, resident = (memory_kb("VmData") + 30_000) * 1024, memory_kb("VmHWM")
        resource.prlimit(process.pid, resource.RLIMIT_DATA, (cap, cap))
        pouring = threading.Thread(target=pour, daemon=True)
        pouring.start()
        try:
            time.sleep(1.5)
            plot.values["W"], risen = 99, time.monotonic()
            wait_for(plot.relay.is_on)
            assert time.monotonic() - risen < 3  # three polls, on a busy machine
            assert memory_kb("VmHWM") - resident < 10_000
            assert "internal" not in plot.faults()
        finally:
            stop.set()
            pouring.join()


def test_an_answer_that_was_on_its_way_during_a_change_of_scale_is_no_step(plot):
    plot.sensor("E", "displacement", 500)
    with plot.rig() as rig:
        plot.keys["sensors"]["E"]["scale"] = 1
        changed = load_setup(plot.write())

        def change_with_an_answer_waiting(station):
            station.outside.ports.poll(plot.bus.port, ("E",))
            wait_for(lambda: not rig.daemon._inbox.empty())
            rig.daemon.reconfigure(changed)

        plot.clock.elapsed += SECOND
        rig.daemon.ask(change_with_an_answer_waiting)
        rig.advance(MINUTE)
    assert {reading.value for reading in plot.readings("E")} == {500}
