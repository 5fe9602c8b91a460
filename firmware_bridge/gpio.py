"""GPIO pins through libgpiod 2: `gpio:17` on a Raspberry Pi's header, or `gpio:LABEL:17`."""

import re
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from firmware_bridge.errors import DeviceError

if TYPE_CHECKING:
    import gpiod

DEVICES = Path("/dev")
PORT = re.compile(r"gpio:(?:(?P<label>.+):)?(?P<line>[0-9]{1,4})")
# Pi 5, Pi 4, older. Chip numbers change between kernels, labels do not.
_HEADER_LABELS = ("pinctrl-rp1", "pinctrl-bcm2711", "pinctrl-bcm2835")
_QUEUED_EDGES = 1024  # the most that the kernel keeps
_BUTTON_DEBOUNCE_S = 0.05


class _Pin:
    """One line, requested at its first use and again after a failure."""

    def __init__(self, port: str) -> None:
        self.port = port
        self._request: gpiod.LineRequest | None = None

    def close(self) -> None:
        request, self._request = self._request, None
        if request is not None:
            with suppress(OSError):
                request.release()

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except ImportError as error:
            raise DeviceError(f"{self.port}: GPIO needs Linux and the gpiod package") from error
        except (OSError, ValueError) as error:
            self.close()
            raise DeviceError(
                f"{self.port}: {error}; check the line number, and that nothing else uses the pin"
            ) from error

    def _open(self, settings: "gpiod.LineSettings") -> "gpiod.LineRequest":
        import gpiod

        if not (port := PORT.fullmatch(self.port)):
            raise DeviceError(f"{self.port}: write a GPIO port as gpio:17 or gpio:LABEL:17")
        labels = (port["label"],) if port["label"] else _HEADER_LABELS
        others = []
        for path in sorted(DEVICES.glob("gpiochip*")):
            try:
                chip = gpiod.Chip(str(path))
            except OSError as error:
                others.append(f"{path.name} ({error.strerror})")
                continue
            with chip:
                if (label := chip.get_info().label) in labels:
                    return chip.request_lines(
                        {int(port["line"]): settings},
                        consumer="slopewatch",
                        event_buffer_size=_QUEUED_EDGES,
                    )
                others.append(label)
        raise DeviceError(
            f"{self.port}: no GPIO chip is labelled {' or '.join(labels)}; found "
            f"{', '.join(others) or 'none'}; check the label, and that this user is in group gpio"
        )


class GpioRelay(_Pin):
    """A relay driven by a pin. Nothing times its pulses."""

    timed = False

    def __init__(self, port: str, active_low: bool = False) -> None:
        super().__init__(port)
        self._active_low = active_low

    def pulse(self, seconds: float) -> None:
        self.switch(True)

    def switch(self, on: bool) -> None:
        with self._reporting():
            import gpiod
            from gpiod.line import Direction, Value

            value = Value.ACTIVE if on else Value.INACTIVE
            if self._request is None:
                # Direction, polarity and level go in one request, so the pin never glitches.
                settings = gpiod.LineSettings(
                    direction=Direction.OUTPUT, active_low=self._active_low, output_value=value
                )
                self._request = self._open(settings)
            else:
                self._request.set_value(self._request.offsets[0], value)

    def is_on(self) -> bool | None:
        """The pin's level. Unknown until switched, since asking must not release a barrier."""
        if self._request is None:
            return None
        with self._reporting():
            return bool(self._request.get_value(self._request.offsets[0]))


class Contact(_Pin):
    """A switch between a pin and ground. The kernel stamps and queues its edges."""

    def __init__(self, port: str) -> None:
        super().__init__(port)
        self.lost_edges = 0
        self._sequence = 0

    def edges(self) -> list[tuple[float, bool]]:
        """(Monotonic seconds, whether it closed) for each edge since the last call."""
        with self._reporting():
            import gpiod
            from gpiod.line import Bias, Direction, Edge

            if self._request is None:
                settings = gpiod.LineSettings(
                    direction=Direction.INPUT,
                    edge_detection=Edge.BOTH,
                    bias=Bias.PULL_UP,
                    active_low=True,  # so a rising edge is the switch closing
                )
                self._request, self._sequence = self._open(settings), 0
            events: list[gpiod.EdgeEvent] = []
            while len(events) < _QUEUED_EDGES and self._request.wait_edge_events(0):
                events += self._request.read_edge_events()
        if events:
            self.lost_edges += events[-1].line_seqno - self._sequence - len(events)
            self._sequence = events[-1].line_seqno
        closing = gpiod.EdgeEvent.Type.RISING_EDGE
        return [(event.timestamp_ns / 1e9, event.event_type == closing) for event in events]


class Button:
    """A push button between a pin and ground. One that is stuck from the start is not pressed."""

    def __init__(self, port: str) -> None:
        self._contact = Contact(port)
        self._pressed_at: float | None = None
        self._released_at: float | None = None
        self._presses: list[float] = []

    def presses(self) -> list[float]:
        """The seconds for which each press since the last call was held."""
        self._update()
        presses, self._presses = self._presses, []
        return presses

    def is_held_for(self) -> float:
        """Seconds so far, or 0 if the button is up."""
        self._update()
        if self._pressed_at is None or self._released_at is not None:
            return 0.0
        return time.monotonic() - self._pressed_at

    def close(self) -> None:
        self._contact.close()

    def _update(self) -> None:
        now = time.monotonic()
        try:
            edges = self._contact.edges()
        except DeviceError:
            self._pressed_at = self._released_at = None  # its release may go unseen
            raise
        for time_s, closed in edges:
            self._settle(time_s)
            if closed:
                self._pressed_at = time_s if self._pressed_at is None else self._pressed_at
                self._released_at = None
            elif self._pressed_at is not None:
                self._released_at = time_s
        self._settle(now)

    def _settle(self, now: float) -> None:
        """Ends a press once the contact has stayed open. A very short one is interference."""
        if self._pressed_at is None or self._released_at is None:
            return
        if now - self._released_at >= _BUTTON_DEBOUNCE_S:
            if (held := self._released_at - self._pressed_at) >= _BUTTON_DEBOUNCE_S:
                self._presses.append(held)
            self._pressed_at = self._released_at = None
