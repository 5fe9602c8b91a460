"""A thread for each port. It makes the calls that block, and tells the loop what came of them."""

import threading
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Literal

from agent.site import Output
from agent.wiring import Instrument, Port
from firmware_bridge.epoch import Epoch
from firmware_bridge.errors import DeviceError
from firmware_bridge.gpio import Button, GpioRelay
from firmware_bridge.link import Link
from firmware_bridge.meters import Meter, ReedSwitch, RegisterMeter, Rg15, Sample, read_together
from firmware_bridge.modbus import Bus
from firmware_bridge.receiver import Receiver
from firmware_bridge.relays import Coil, Lcus, Relay, Waveshare

LONG_PRESS_S = 5.0
BUTTON_S = 0.25
REOPEN_S = (0.5, 1.0, 2.0, 5.0)
_FIRST = ("pulse", "on", "off", "answer")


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


class PortThread:
    """Orders to relays go before polls, and a newer order to a relay replaces one that waits."""

    def __init__(self, port: Port, post: Callable[[News], None]) -> None:
        self.port = port
        self._post = post
        self._devices = Devices(port)
        self._work = threading.Condition()
        self._orders: dict[str, Order] = {}
        self._polls: deque[tuple[str, ...]] = deque()
        self._stopped = threading.Event()
        self._thread = threading.Thread(target=self._serve, name=port.path, daemon=True)

    def start(self, after: "PortThread | None" = None) -> None:
        """`after` is the thread that must first let go of the port."""
        self._predecessor = after
        self._thread.start()

    def poll(self, sensors: tuple[str, ...]) -> None:
        with self._work:
            self._polls.append(sensors)
            self._work.notify()

    def order(self, output: str, order: Order) -> None:
        with self._work:
            waiting = self._orders.get(output)
            if waiting and not waiting.routine:  # what it replaces was never carried out
                order = Order(order.action, order.seconds)
            self._orders[output] = order
            self._work.notify()

    def stop(self) -> None:
        """Orders that wait are still carried out."""
        with self._work:
            self._stopped.set()
            self._work.notify()

    def join(self, timeout: float | None = None) -> None:
        self._thread.join(timeout)

    def _serve(self) -> None:
        if self._predecessor:
            self._predecessor.join()
            self._predecessor = None
        if self.port.protocol == "gnss":
            self._listen()
        elif self.port.protocol == "button":
            self._watch_button()
        while job := self._next_job():
            job()
        self._devices.close()

    def _next_job(self) -> Callable[[], None] | None:
        with self._work:
            self._work.wait_for(lambda: self._orders or self._polls or self._stopped.is_set())
            if self._orders:
                # A siren that must sound goes before a relay that is only being checked.
                output = min(self._orders, key=lambda name: _FIRST.index(self._orders[name].action))
                return partial(self._switch, output, self._orders.pop(output))
            return None if self._stopped.is_set() else partial(self._read, self._polls.popleft())

    def _read(self, sensors: tuple[str, ...]) -> None:
        try:
            instruments = tuple(self.port.instruments[name] for name in sensors)
            news = Polled(sensors, self._devices.read(sensors), "", instruments)
        except Exception as error:
            news = Polled(sensors, (), self._explain(error))
        if not self._stopped.is_set():
            self._post(news)

    def _switch(self, output: str, order: Order) -> None:
        try:
            self._devices.obey(output, order)
            self._post(Switched(output, order))
        except Exception as error:
            self._post(Switched(output, order, self._explain(error)))

    def _listen(self) -> None:
        ((name, sensor),) = self.port.receivers.items()
        receiver = Receiver(self._devices.link, sensor.solution)
        failures = noise = 0
        while not self._stopped.is_set():
            try:
                epochs = receiver.read()
            except Exception as error:
                self._post(Received(name, [], noise, self._explain(error)))
                self._stopped.wait(REOPEN_S[min(failures, len(REOPEN_S) - 1)])
                failures += 1
                continue
            if epochs or failures or receiver.noise_bytes != noise:
                failures, noise = 0, receiver.noise_bytes
                self._post(Received(name, epochs, noise))

    def _watch_button(self) -> None:
        button = Button(self.port.path)
        raised, trouble = False, None
        while not self._stopped.wait(REOPEN_S[-1] if trouble else BUTTON_S):
            before, trouble = trouble, None
            try:
                for seconds in button.presses():
                    if not raised:
                        self._post(Pressed(long=seconds >= LONG_PRESS_S))
                    raised = False
                if not raised and button.is_held_for() >= LONG_PRESS_S:
                    raised = True
                    self._post(Pressed(long=True))
            except Exception as error:
                raised, trouble = False, self._explain(error)
            if trouble != before:
                self._post(Trouble("button", trouble))
        button.close()

    def _explain(self, error: Exception) -> str:
        """Whatever a device does, its thread lives on, and someone can see why it failed."""
        return str(error) if isinstance(error, DeviceError) else f"{self.port.path}: {error!r}"
