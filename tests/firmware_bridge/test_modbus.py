import asyncio
import math
import os
import subprocess
import threading
import tty
from contextlib import closing

import pytest
from pymodbus import DataType, SimData, SimDevice
from pymodbus.server import ModbusSerialServer, ModbusTcpServer

from firmware_bridge.codecs.modbus import rtu_reply, tcp_reply
from firmware_bridge.errors import DeviceError
from firmware_bridge.gauges import PROFILES, Register
from firmware_bridge.link import Link
from firmware_bridge.meters import RegisterMeter, read_together
from firmware_bridge.modbus import Bus
from firmware_bridge.relays import Coil, Waveshare
from firmware_bridge.simulators import SimulatedBus, SimulatedRegister, SimulatedRelay
from firmware_bridge.simulators.receiver import nmea_epoch
from firmware_bridge.simulators.wire import Wire

SEN0575 = PROFILES["dfrobot-sen0575"].total
ONE_TIP = bytes.fromhex("C0 04 04 0A EA 00 00 09 64")


class Scripted(Wire):
    """Answers every request with the same bytes."""

    def __init__(self, reply):
        super().__init__()
        self.reply = reply
        self.request = b""

    def answer(self, heard):
        self.request = bytes(heard)
        heard.clear()
        return self.reply


@pytest.fixture(params=["tcp", "rtu"])
def pymodbus_server(request):
    """A bus to pymodbus's own server: over TCP, or two ptys joined back to back."""
    words = [0xFFFE, 0x0001, 0x0002, 0x4049, 0x0FDB, 0x7FC0, 0x0000]
    blocks = [[SimData(0, values=[False] * 16, datatype=DataType.BITS)] for _ in range(2)]
    blocks += [[SimData(0, values=v, datatype=DataType.REGISTERS)] for v in (words, [77])]
    device = SimDevice(7, simdata=tuple(blocks))
    (near, near_port), (far, far_port) = os.openpty(), os.openpty()
    tty.setraw(near_port)
    tty.setraw(far_port)
    loop = asyncio.new_event_loop()
    loop.add_reader(near, lambda: os.write(far, os.read(near, 256)))
    loop.add_reader(far, lambda: os.write(near, os.read(far, 256)))

    async def start():
        if request.param == "tcp":
            server = ModbusTcpServer(device, address=("127.0.0.1", 0))
            await server.serve_forever(background=True)
            return server, f"tcp://127.0.0.1:{server.transport.sockets[0].getsockname()[1]}"
        server = ModbusSerialServer(device, port=os.ttyname(far_port), baudrate=9600)
        await server.serve_forever(background=True)
        return server, os.ttyname(near_port)

    thread = threading.Thread(target=loop.run_forever, daemon=True)
    thread.start()
    server, port = asyncio.run_coroutine_threadsafe(start(), loop).result(20)
    with closing(Link(port, 9600)) as link:
        yield Bus(link)
    asyncio.run_coroutine_threadsafe(server.shutdown(), loop).result(20)
    loop.call_soon_threadsafe(loop.stop)
    thread.join()
    loop.close()
    for descriptor in (near, near_port, far, far_port):
        os.close(descriptor)


def test_every_type_and_word_order_is_read_from_a_pymodbus_server(pymodbus_server):
    expected = {
        Register(7, 3, type="f32"): math.pi,
        Register(7, 0): 65534,
        Register(7, 0, type="i16", scale=0.5): -1,
        Register(7, 0, type="i32"): -131071,
        Register(7, 1, type="u32"): 65538,
        Register(7, 1, type="u32", word_order="low_first"): 131073,
        Register(7, 0, "input"): 77,
    }
    values = pytest.approx(list(expected.values()))
    assert [RegisterMeter(pymodbus_server, each).read().value for each in expected] == values
    assert read_together(pymodbus_server, list(expected)) == values


def test_a_missing_register_and_a_nan_are_faults(pymodbus_server):
    with pytest.raises(DeviceError, match="unit 7 has no such register"):
        RegisterMeter(pymodbus_server, Register(7, 500)).read()
    with pytest.raises(DeviceError, match="holds no number in register 5"):
        RegisterMeter(pymodbus_server, Register(7, 5, type="f32")).read()
    with pytest.raises(DeviceError, match="out of Modbus's range"):
        RegisterMeter(pymodbus_server, Register(700, 0)).read()


def test_a_coil_of_a_pymodbus_server_is_switched_and_read_back(pymodbus_server):
    coil = Coil(pymodbus_server, 7, 9)
    coil.pulse(5)
    assert (coil.timed, coil.is_on(), Coil(pymodbus_server, 7, 8).is_on()) == (False, True, False)
    coil.switch(False)
    assert coil.is_on() is False


@pytest.mark.parametrize("before", [b"", b"\0\xc0\x04\xff", bytes.fromhex("C00400080002E0D8")])
def test_the_sen0575_is_read_through_noise_and_the_adapters_echo(plugged, before):
    device, link = plugged(Scripted(before + ONE_TIP))
    assert RegisterMeter(Bus(link), SEN0575).read().value == pytest.approx(0.2794)
    assert device.request == bytes.fromhex("C0 04 00 08 00 02 E0 D8")


@pytest.mark.parametrize(
    ("reply", "advice"),
    [
        (b"", "does not answer.*baud rate.*wiring"),
        (ONE_TIP[:-1] + b"\0", "no valid reply"),
        (b"\x55" * 3000, "no valid reply"),
        (nmea_epoch(0, 0, 0, 0), "NMEA.*swapped"),
    ],
    ids=["silence", "bad CRC", "flood", "receiver"],
)
def test_a_bad_reply_is_a_fault_that_says_what_to_check(plugged, reply, advice):
    device, link = plugged(Scripted(reply))
    with pytest.raises(DeviceError, match=f"{device.port}: unit 192 .*{advice}"):
        RegisterMeter(Bus(link), SEN0575).read()


def test_a_reply_counts_only_when_whole_and_is_found_behind_a_false_start():
    asked, frame = bytes.fromhex("C00400080002"), bytes.fromhex("567800000007C004040AEA0000")
    assert tcp_reply(frame[:7] + frame, asked, 0x5678) == frame[6:]
    assert not any(tcp_reply(frame[:end], asked, 0x5678) for end in range(len(frame)))
    assert not any(rtu_reply(ONE_TIP[:end], asked) for end in range(len(ONE_TIP)))
    assert rtu_reply(b"\xc0\x04\xc0", asked) is None


def test_a_reply_with_too_few_registers_is_refused(plugged):
    _, link = plugged(Scripted(bytes.fromhex("01 03 02 00 00 B8 44")))
    with pytest.raises(DeviceError, match="sent 2 bytes for 4"):
        RegisterMeter(Bus(link), Register(1, 0, type="u32")).read()


def test_a_late_reply_is_not_taken_for_another_registers(plugged):
    class Late(SimulatedBus):
        def answer(self, heard):
            reply = super().answer(heard)
            if self.requests == 1:
                self.overdue, reply = reply, b""
            return self.overdue if self.requests == 2 else reply

    first, second = Register(1, 0), Register(1, 9)
    unit = [SimulatedRegister(first, lambda: 111), SimulatedRegister(second, lambda: 222)]
    bus = Bus(plugged(Late({1: unit}))[1])
    with pytest.raises(DeviceError):
        RegisterMeter(bus, first).read()
    assert RegisterMeter(bus, second).read().value == 222


@pytest.mark.parametrize("tcp", [False, True])
def test_a_dead_unit_is_asked_once_and_recovers_by_itself(plugged, tcp):
    gauge, relay = SimulatedRegister(SEN0575, lambda: 5), SimulatedRelay(lambda: 0)
    device, link = plugged(SimulatedBus({192: gauge, 3: relay}, tcp=tcp))
    bus, gauge.silent = Bus(link), True
    with pytest.raises(DeviceError, match="unit 192 does not answer"):
        RegisterMeter(bus, SEN0575).read()
    Waveshare(bus, 3, 0).pulse(10)
    assert (device.requests, relay.is_on()) == (2, True)
    gauge.silent = False
    assert RegisterMeter(bus, SEN0575).read().value == 5


@pytest.mark.parametrize("tcp", [False, True])
def test_the_first_command_after_an_unnoticed_replug_works(plugged, tmp_path, tcp):
    relay = SimulatedRelay()
    device, link = plugged(SimulatedBus({1: relay}, tmp_path / "bus", tcp))
    coil = Coil(Bus(link), 1, 0)
    coil.switch(False)
    device.unplug()
    device.plug()
    coil.switch(True)
    assert relay.is_on()


def test_adjacent_registers_take_one_request(plugged):
    registers = [Register(1, 2), Register(1, 0, type="u32"), Register(1, 4)]
    unit = [SimulatedRegister(each, lambda n=each.register: 10 + n) for each in registers]
    device, link = plugged(SimulatedBus({1: unit}))
    assert (read_together(Bus(link), registers), device.requests) == ([12, 10, 14], 2)


@pytest.mark.parametrize("name", [name for name in PROFILES if PROFILES[name].total])
def test_each_gauges_total_wraps_at_its_modulus(plugged, name):
    profile = PROFILES[name]
    gauge = SimulatedRegister(profile.total, lambda: profile.modulus_mm + 12.4)
    _, link = plugged(SimulatedBus({profile.total.address: gauge}))
    assert RegisterMeter(Bus(link), profile.total).read().value == pytest.approx(12.4)


def test_the_waveshare_board_times_its_own_pulse(plugged):
    clock = [0.0]
    board = SimulatedRelay(lambda: clock[0])
    relay = Waveshare(Bus(plugged(SimulatedBus({1: board}))[1]), 1, 0)
    relay.pulse(0.7)
    assert (board.frames, relay.is_on()) == ([bytes.fromhex("01 05 02 00 00 07 8D B0")], True)
    clock[0] = 0.8
    assert relay.is_on() is False
    relay.pulse(math.inf)
    assert board.pulses[-1] == (0.8, 0, 3276.7)


def test_a_pulse_is_ended_even_on_a_board_that_ignores_off(plugged):
    clock = [0.0]
    board = SimulatedRelay(lambda: clock[0])
    board.off_cancels_pulse = False
    relay = Waveshare(Bus(plugged(SimulatedBus({1: board}))[1]), 1, 5)
    relay.pulse(60)
    relay.switch(False)
    clock[0] = 0.2
    assert not board.is_on(5)


@pytest.fixture
def mbpoll(program):
    def poll(device, options, *values):
        if device.port.startswith("tcp"):
            words = ["-m", "tcp", "-p", device.port.rpartition(":")[2], "127.0.0.1"]
        else:
            words = ["-m", "rtu", "-b", "9600", "-P", "none", device.port]
        command = [program("mbpoll"), "-0", "-1", "-o", "10", *options.split(), *words, *values]
        out = subprocess.run(command, capture_output=True, text=True, check=True).stdout
        return [line.split()[1] for line in out.splitlines() if line.startswith("[")]

    return poll


@pytest.mark.parametrize("tcp", [False, True])
@pytest.mark.parametrize(
    ("name", "options", "raw"),
    [
        ("dfrobot-sen0575", "-a 192 -r 8 -t 3:int", "1234000"),
        ("sensecap-s700", "-a 20 -r 20 -t 3:int -B", "123400"),
        ("sensecap-s900", "-a 38 -r 20 -t 3:int -B", "123400"),
        ("sensecap-s1000", "-a 43 -r 20 -t 3:int -B", "123400"),
        ("renke-rs-yl", "-a 1 -r 0 -t 4", "1234"),
        ("rika-rk400", "-a 1 -r 0 -t 4", "617"),
    ],
)
def test_mbpoll_finds_each_simulated_total_where_its_source_says(mbpoll, name, options, raw, tcp):
    total = PROFILES[name].total
    with SimulatedBus({total.address: SimulatedRegister(total, lambda: 123.4)}, tcp=tcp) as device:
        assert mbpoll(device, options) == [raw]


def test_mbpoll_switches_and_reads_the_simulated_relay(mbpoll):
    board = SimulatedRelay()
    with SimulatedBus({1: board}) as device:
        mbpoll(device, "-a 1 -r 2 -t 0", "1")
        assert board.is_on(2)
        assert mbpoll(device, "-a 1 -r 0 -c 4 -t 0") == ["0", "0", "1", "0"]
