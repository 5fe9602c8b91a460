"""Runs on gpiod's own settings, values and events, with only the kernel's chip mocked."""

import errno
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from firmware_bridge import gpio
from firmware_bridge.errors import DeviceError
from firmware_bridge.gpio import Button, GpioRelay
from firmware_bridge.meters import ReedSwitch, Sample

gpiod = pytest.importorskip("gpiod")


class Request:
    def __init__(self, chip, config):
        ((line, self.settings),) = config.items()
        self.chip, self.offsets = chip, [line]
        self.levels, self.events, self.sequence = [], [], 0
        self.broken = self.released = False
        if self.settings.direction is gpiod.line.Direction.OUTPUT:
            self.set_value(line, self.settings.output_value)

    def set_value(self, line, value):
        if self.broken:
            raise OSError(errno.ENODEV, "No such device")
        self.levels.append(int(bool(value) != self.settings.active_low))

    def get_value(self, line):
        return gpiod.line.Value(self.levels[-1] ^ self.settings.active_low)

    def play(self, *milliseconds):
        """The switch, between the pin and ground, closes and opens by turns at these times."""
        assert self.settings.bias is gpiod.line.Bias.PULL_UP
        assert self.settings.edge_detection is gpiod.line.Edge.BOTH
        kinds = gpiod.EdgeEvent.Type
        for time_ms in milliseconds:
            self.sequence += 1
            active = bool(self.sequence % 2) == self.settings.active_low
            kind = kinds.RISING_EDGE if active else kinds.FALLING_EDGE
            self.events.append(gpiod.EdgeEvent(kind.value, time_ms * 10**6, 17, 0, self.sequence))
        del self.events[:-1024]

    def wait_edge_events(self, timeout):
        return bool(self.events)

    def read_edge_events(self):
        assert self.events, "this would block"
        events, self.events = self.events[:64], self.events[64:]
        return events

    def release(self):
        self.released = True


@pytest.fixture
def board(monkeypatch, tmp_path):
    board = SimpleNamespace(labels={"gpiochip0": "pinctrl-rp1"}, requests=[], now=0.0)

    class Chip:
        def __init__(self, path):
            self.name = Path(path).name
            if self.name not in board.labels:
                raise PermissionError(errno.EACCES, "Permission denied")

        def __enter__(self):
            return self

        def __exit__(self, *exception):
            pass

        def get_info(self):
            return SimpleNamespace(label=board.labels[self.name])

        def request_lines(self, config, consumer=None, event_buffer_size=None):
            board.requests.append(Request(self.name, config))
            return board.requests[-1]

    for name in ("gpiochip0", "gpiochip4"):
        (tmp_path / name).touch()
    monkeypatch.setattr(gpio, "DEVICES", tmp_path)
    monkeypatch.setattr(gpio, "time", SimpleNamespace(monotonic=lambda: board.now))
    monkeypatch.setattr(gpiod, "Chip", Chip)
    return board


def test_an_active_low_relay_is_never_driven_low_at_start(board):
    relay = GpioRelay("gpio:17", active_low=True)
    relay.switch(False)
    assert (board.requests[0].levels, relay.is_on()) == ([1], False)
    relay.pulse(5)
    assert (board.requests[0].levels, relay.is_on()) == ([1, 0], True)


def test_a_held_output_is_not_released_by_a_restart(board):
    relay = GpioRelay("gpio:17", active_low=False)
    assert relay.is_on() is None
    relay.switch(True)
    assert board.requests[0].levels == [1]


@pytest.mark.parametrize("chip", ["gpiochip4", "gpiochip0"])
def test_the_header_is_found_whatever_its_chip_number(board, chip):
    board.labels = {"gpiochip0": "gpio-brcmstb", "gpiochip4": "gpio-brcmstb", chip: "pinctrl-rp1"}
    GpioRelay("gpio:17").switch(True)
    assert [(request.chip, request.offsets) for request in board.requests] == [(chip, [17])]


def test_no_other_chip_is_touched_when_the_header_is_absent(board):
    board.labels = {"gpiochip0": "gpio-brcmstb"}
    with pytest.raises(DeviceError, match=r"gpio:17: no GPIO chip.*brcmstb.*Permission denied"):
        GpioRelay("gpio:17").switch(True)
    assert board.requests == []
    GpioRelay("gpio:gpio-brcmstb:3").switch(True)
    assert board.requests[0].offsets == [3]


def test_a_pin_that_failed_is_requested_again(board):
    relay = GpioRelay("gpio:17")
    relay.switch(False)
    board.requests[0].broken = True
    with pytest.raises(DeviceError, match="gpio:17"):
        relay.switch(True)
    relay.switch(True)
    assert (board.requests[0].released, board.requests[1].levels) == (True, [1])


def test_a_malformed_gpio_port_is_explained(board):
    with pytest.raises(DeviceError, match="gpio:LABEL:17"):
        GpioRelay("gpio17").switch(False)


@pytest.mark.parametrize(
    "edges",
    [(0, 1, 3, 5, 9, 60, 2000, 2002, 2004, 2060), (0, 150, 152, 153, 2000, 2150, 2151, 2152)],
    ids=["as it closes", "as it opens"],
)
def test_a_bouncing_reed_switch_counts_each_tip_once(board, edges):
    gauge = ReedSwitch("gpio:17", 0.2794)
    assert gauge.read() == Sample(0)
    board.requests[0].play(*edges[:2])
    gauge.read()
    board.requests[0].play(*edges[2:])
    assert gauge.read() == Sample(0.5588)


def test_edges_that_the_kernel_dropped_are_reported(board):
    gauge = ReedSwitch("gpio:17", 0.2)
    gauge.read()
    board.requests[0].play(*range(2000))
    assert "missed" in gauge.read().warning
    assert gauge.read().warning == ""


def test_a_button_times_its_presses_through_bounce_and_ignores_spikes(board):
    button = Button("gpio:17")
    assert button.presses() == []
    board.requests[0].play(0, 2, 4, 300, 302, 304, 700, 701, 1000, 1001, 1003)
    board.now = 3.0
    assert (button.is_held_for(), button.presses()) == (2.0, [0.304])
    board.requests[0].play(6000)
    board.now = 7.0
    assert (button.is_held_for(), button.presses(), button.presses()) == (0, [5.0], [])


def test_gpiod_pymodbus_and_numpy_are_not_loaded_before_they_are_needed():
    code = (
        "import sys, firmware_bridge.meters, firmware_bridge.relays, firmware_bridge.receiver;"
        "print({'gpiod', 'pymodbus', 'numpy'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
