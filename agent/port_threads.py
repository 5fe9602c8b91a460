"""A thread for each port. It makes the calls that block, and tells the loop what came of them."""

import threading
import time
from collections import deque
from collections.abc import Callable
from functools import partial

from agent.ports import Devices, News, Order, Polled, Pressed, Received, Switched, Trouble
from agent.wiring import Port, Wiring
from firmware_bridge.errors import DeviceError
from firmware_bridge.gpio import Button
from firmware_bridge.receiver import Receiver

LONG_PRESS_S = 5.0
BUTTON_S = 0.25
REOPEN_S = (0.5, 1.0, 2.0, 5.0)
_FIRST = ("pulse", "on", "off", "answer")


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


class PortThreads:
    def __init__(self, post: Callable[[News], None]) -> None:
        self._post = post
        self._threads: dict[str, PortThread] = {}

    def rewire(self, wiring: Wiring) -> None:
        """A port whose devices have not changed stays open."""
        old, self._threads = self._threads, {}
        for path, thread in old.items():
            if wiring.get(path) == thread.port:
                self._threads[path] = thread
            else:
                thread.stop()
        for path in wiring.keys() - self._threads.keys():
            self._threads[path] = PortThread(wiring[path], self._post)
            self._threads[path].start(after=old.get(path))

    def poll(self, port: str, sensors: tuple[str, ...]) -> None:
        self._threads[port].poll(sensors)

    def order(self, port: str, output: str, order: Order) -> None:
        self._threads[port].order(output, order)

    def stop(self, timeout: float) -> None:
        threads, deadline = list(self._threads.values()), time.monotonic() + timeout
        self.rewire({})
        for thread in threads:
            thread.join(deadline - time.monotonic())
