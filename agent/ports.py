"""The devices on a port, what the loop can order of them, and the news that comes back."""

from dataclasses import dataclass, field
from typing import Literal

from agent.site import Output
from agent.wiring import Instrument, Port
from firmware_bridge.epoch import Epoch
from firmware_bridge.errors import DeviceError
from firmware_bridge.gpio import GpioRelay
from firmware_bridge.link import Link
from firmware_bridge.meters import Meter, ReedSwitch, RegisterMeter, Rg15, Sample, read_together
from firmware_bridge.modbus import Bus
from firmware_bridge.relays import Coil, Lcus, Relay, Waveshare


@dataclass(frozen=True)
class Polled:
    sensors: tuple[str, ...]
    samples: tuple[Sample, ...]  # none after an error
    error: str = ""
    instruments: tuple[Instrument, ...] = ()  # as they were set up when they were read


@dataclass(frozen=True)
class Received:
    sensor: str
    epochs: list[Epoch]
    noise_bytes: int
    error: str = ""


@dataclass(frozen=True)
class Order:
    """`pulse` for some seconds, be `on`, be `off`, or only `answer` to show that it is there."""

    action: Literal["pulse", "on", "off", "answer"]
    seconds: float = 0.0
    routine: bool = field(default=False, compare=False)  # not needed if it reads back as wished

    def __str__(self) -> str:
        return f"on for {self.seconds:.0f} s" if self.action == "pulse" else self.action


@dataclass(frozen=True)
class Switched:
    output: str
    order: Order
    error: str = ""


@dataclass(frozen=True)
class Pressed:
    long: bool


@dataclass(frozen=True)
class Trouble:
    """A fault begins, or with no text ends."""

    key: str
    text: str | None


News = Polled | Received | Switched | Pressed | Trouble


class Devices:
    """The devices on one port. Nothing is opened until it is used."""

    def __init__(self, port: Port) -> None:
        self.port = port
        self.link = Link(port.path, port.baud, port.parity)
        self._bus = Bus(self.link)
        self._meters = {name: self._meter(each) for name, each in port.instruments.items()}
        self.relays = {name: self._relay(output) for name, output in port.outputs.items()}

    def read(self, sensors: tuple[str, ...]) -> tuple[Sample, ...]:
        registers = [r for name in sensors if (r := self.port.instruments[name].register)]
        if len(registers) > 1:
            return tuple(map(Sample, read_together(self._bus, registers)))
        return tuple(self._meters[name].read() for name in sensors)

    def obey(self, output: str, order: Order) -> None:
        relay = self.relays[output]
        wanted = order.action != "off"
        if order.action == "answer":
            relay.is_on()
            return
        if order.routine and relay.is_on() is wanted:
            return
        if order.action == "pulse":
            relay.pulse(order.seconds)
        else:
            relay.switch(wanted)
        closed = relay.is_on()
        if closed and not wanted and not relay.timed:
            raise DeviceError(f"{self.port.path}: the relay stays closed; check it")
        if closed is False and (order.action == "on" or order.seconds > 1):
            raise DeviceError(f"{self.port.path}: the relay did not close; check its channel")

    def close(self) -> None:
        self.link.close()
        for device in (*self._meters.values(), *self.relays.values()):
            if isinstance(device, ReedSwitch | GpioRelay):
                device.close()

    def _meter(self, instrument: Instrument) -> Meter:
        if instrument.register:
            return RegisterMeter(self._bus, instrument.register)
        if self.port.protocol == "rg15":
            return Rg15(self.link)
        return ReedSwitch(self.port.path, instrument.mm_per_tip or 0)

    def _relay(self, output: Output) -> Relay:
        if output.relay == "gpio":
            return GpioRelay(self.port.path, output.active_low)
        if output.relay == "lcus":
            return Lcus(self.link, output.channel)
        kind = Waveshare if output.relay == "waveshare" else Coil
        return kind(self._bus, output.address or 1, output.channel)
