"""Reads a relay back, and closes it only when that was asked for. A barrier is never moved."""

import time

from agent.doctor.findings import Finding, Visit
from agent.ports import Devices, Order
from firmware_bridge.errors import DeviceError
from firmware_bridge.gpio import GpioRelay

SOUND_S = 2.0


class _Undriven(GpioRelay):
    def claim(self) -> None:
        """Default settings leave the pin's direction and level as they are."""
        with self._reporting():
            import gpiod

            self._open(gpiod.LineSettings()).release()


def check_output(name: str, devices: Devices, visit: Visit) -> Finding:
    output = devices.port.outputs[name]
    try:
        if visit.sound and output.action != "hold":
            return _sound(name, devices, visit)
        if output.relay == "gpio":
            _Undriven(devices.port.path).claim()
        closed = devices.relays[name].is_on()
    except DeviceError as error:
        return Finding("fix", name, str(error))
    trial = "test it with `raise` and `clear`" if output.action == "hold" else "--sound tests it"
    if closed is None:
        return Finding("note", name, f"its port opens, but it cannot be read back; {trial}")
    if closed and output.action != "hold":
        return Finding("fix", name, "its relay is closed with no alarm; run `slopewatch off`")
    return Finding(
        "ok", name, f"its relay answers, and is {'closed' if closed else 'open'}; {trial}"
    )


def _sound(name: str, devices: Devices, visit: Visit) -> Finding:
    visit.progress(f"Switching {name} on for {SOUND_S:g} s")
    try:
        devices.obey(name, Order("pulse", SOUND_S))
        time.sleep(SOUND_S)
    finally:
        devices.obey(name, Order("off"))
    if not visit.ask:
        return Finding("ok", name, f"was switched on for {SOUND_S:g} s, and off")
    if visit.ask(f"Did {name} come on, and go off again? [y/n] ").lower().startswith("y"):
        return Finding("ok", name, "came on and went off")
    advice = "check `channel` (from 0), `active_low`, the fuse, and that it is wired to COM and NO"
    return Finding("fix", name, f"did not follow its relay; {advice}")
