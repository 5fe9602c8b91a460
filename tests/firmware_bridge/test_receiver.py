import os
import threading
import time
from contextlib import closing
from pathlib import Path

import pytest

from benchmarks.fuzz import TAIL, TPV
from firmware_bridge.errors import DeviceError
from firmware_bridge.gnss import read_log
from firmware_bridge.link import Link
from firmware_bridge.receiver import Receiver
from firmware_bridge.simulators import SimulatedReceiver
from firmware_bridge.simulators.receiver import ubx_epoch

START = 1_700_000_000_000


@pytest.fixture
def listening(plugged):
    def listen(device, **options):
        device, link = plugged(device)
        receiver = Receiver(link, **options)
        assert receiver.read() == []
        assert device.opened.wait(20)
        return device, receiver

    return listen


@pytest.mark.parametrize(("tcp", "protocol"), [(False, "nmea"), (True, "ubx")])
def test_each_epoch_arrives_once_without_waiting_for_the_next(listening, until, tcp, protocol):
    device, receiver = listening(SimulatedReceiver(tcp=tcp, protocol=protocol))
    for second in range(5):
        device.send(START + 1000 * second, 0, 0, second)
        (epoch,) = until(receiver.read)
        assert epoch.time_ms == START + 1000 * second
        assert epoch.height == pytest.approx(500 + second / 1000, abs=1e-6)
    device.send(START + 4000, 0, 0, 4)
    assert receiver.read() == []


def test_an_epoch_waits_for_its_precise_messages(listening, until):
    device, receiver = listening(SimulatedReceiver(protocol="ubx"))
    device.write(ubx_epoch(START, 0, 0, 0)[144:])  # the port was opened halfway through an epoch
    until(receiver.read)
    for second in (1, 2, 3):
        messages = ubx_epoch(START + 1000 * second, 0, 0, 0)
        device.write(messages[:100])
        rest = threading.Timer(0.02, device.write, [messages[100:]])
        rest.start()
        assert [epoch.resolution_mm for epoch in until(receiver.read)] == [0.1]
        rest.join()


def test_a_real_mixed_log_reads_alike_from_a_pty_and_a_file(listening, until, data):
    path = data / "gnss/gpsd/ublox-zed-f9r.log"
    device, receiver = listening(SimulatedReceiver())
    writer = threading.Thread(target=device.write, args=[path.read_bytes()])
    writer.start()
    epochs = []
    until(lambda: epochs.extend(receiver.read()) or len(epochs) >= 30)
    writer.join()
    assert epochs == list(read_log(path))


def test_a_false_start_byte_does_not_hold_back_a_live_port(listening, until):
    device, receiver = listening(SimulatedReceiver())
    device.write(b"\xd3\x03\xff")
    device.send(START, 0, 0, 0)
    assert until(receiver.read)[0].time_ms == START
    assert receiver.noise_bytes == 3


@pytest.mark.parametrize("tcp", [False, True])
def test_reading_resumes_after_a_replug_with_no_busy_loop_or_leak(listening, until, tmp_path, tcp):
    device, receiver = listening(SimulatedReceiver(tmp_path / "gnss", tcp))
    descriptors = len(list(Path("/dev/fd").iterdir()))
    device.unplug()
    started = time.monotonic()
    for _ in range(3):
        with pytest.raises(DeviceError, match=device.port):
            receiver.read()
    assert time.monotonic() - started > 0.9
    device.plug()
    until(lambda: receiver.read() or device.opened.is_set())
    device.send(START, 0, 0, 0)
    assert until(receiver.read)[0].time_ms == START
    assert len(list(Path("/dev/fd").iterdir())) <= descriptors


def test_a_silent_tcp_stream_is_reconnected(listening, until):
    device, receiver = listening(SimulatedReceiver(tcp=True), silence_s=0.7)
    device.opened.clear()
    assert until(lambda: receiver.read() or device.opened.is_set()) is True


def test_a_flooded_port_takes_a_small_share_of_the_processor(listening):
    device, receiver = listening(SimulatedReceiver(tcp=True))
    writer = threading.Thread(target=device.write, args=[b"\xd3\x03$1111 " * 200_000])
    writer.start()
    started, used = time.monotonic(), time.thread_time()
    assert receiver.read() + receiver.read() + receiver.read() == []
    assert time.thread_time() - used < 0.3 * (time.monotonic() - started)
    assert receiver.noise_bytes > 0
    writer.join()


def test_gpsd_is_asked_for_the_named_receiver(plugged, until):
    device, _ = plugged(SimulatedReceiver(tcp=True))
    with closing(Link(device.port.replace("tcp", "gpsd") + "/dev/ttyACM0", 0)) as link:
        receiver = Receiver(link)
        until(lambda: receiver.read() or device.heard)
        assert device.heard == b'?WATCH={"enable":true,"json":true,"device":"/dev/ttyACM0"};\n'
        device.write(TPV % (b"", b"2023-11-14T22:13:20"))
        assert until(receiver.read)[0].time_ms == START


def test_rtklib_rows_of_an_unstated_form_are_a_fault_with_its_cure(listening, until):
    device, receiver = listening(SimulatedReceiver())
    device.write((b"2137 422922.000 1.2345 -6.7890 0.0120" + TAIL) * 3)
    with pytest.raises(DeviceError, match="state the solution as enu"):
        until(receiver.read)


@pytest.mark.parametrize(
    ("port", "advice"),
    [
        ("{folder}/absent", "no such port"),
        ("{folder}/file", "cannot be opened"),
        ("tcp://127.0.0.1", "expected tcp://HOST:PORT"),
        ("tcp://127.0.0.1:99999", "cannot be opened"),
    ],
)
def test_a_wrong_port_is_named_with_what_to_check(tmp_path, port, advice):
    (tmp_path / "file").touch()
    link = Link(port.format(folder=tmp_path), 9600)
    with pytest.raises(DeviceError, match=f"{link.port}: .*{advice}"):
        link.read(0)


def test_a_port_without_permission_names_the_group(monkeypatch, tmp_path):
    def refuse(*arguments):
        raise PermissionError(13, "Permission denied")

    with monkeypatch.context() as patch, pytest.raises(DeviceError, match="dialout"):
        patch.setattr(os, "open", refuse)
        Link(str(tmp_path / "port"), 9600).read(0)


def test_a_port_cannot_be_read_by_two_at_once(plugged):
    device, link = plugged(SimulatedReceiver())
    link.read(0)
    with pytest.raises(DeviceError, match="in use"):
        Link(device.port, 9600).read(0)
