"""Puts a simulated device in the place of each wired one, and writes the site file that results.

That file names no real port, broker or key, so no command that is given it can reach one.
"""

import random
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, is_dataclass, replace
from pathlib import Path
from typing import Any

import yaml

from agent.clock import Clock
from agent.document import declarations
from agent.site import Keys, Output, Sensor, Site
from agent.site_file import Setup
from firmware_bridge.gauges import Register
from firmware_bridge.simulators import (
    SimulatedBus,
    SimulatedReceiver,
    SimulatedRegister,
    SimulatedRelay,
)
from firmware_bridge.simulators.loopback import reserved_port
from rules.times import SECOND
from slopewatch.simulation.ground import Ground


@dataclass(frozen=True)
class StandIns:
    site_file: Path
    relays: dict[str, SimulatedRelay]


def stand_in(
    setup: Setup, ground: Ground, clock: Clock, least_every: int, folder: Path, stack: ExitStack
) -> StandIns:
    site = setup.site
    sensors = {
        name: replace(sensor, file=tuple(str(setup.folder.absolute() / f) for f in sensor.file))
        for name, sensor in site.sensors.items()
    }
    receivers: dict[SimulatedReceiver, float] = {}
    registers: list[SimulatedRegister] = []
    for name, real in site.wired.items():
        sensor = Sensor(
            kind=real.kind,
            unit=real.unit,
            every=max(real.interval, least_every),
            azimuth=real.azimuth,
            travel=real.travel,
            low_volts=real.low_volts,
            max_mm_per_hour=real.max_mm_per_hour,
            movement=real.movement,
        )
        if real.kind == "gnss":
            receiver = stack.enter_context(SimulatedReceiver(folder / f"gnss-{len(receivers)}"))
            receivers[receiver] = real.azimuth or 0
            sensors[name] = replace(sensor, port=receiver.port)
        else:
            at = 2 * len(registers)
            register = Register(1, at, type="f32", scale=real.to_mm)
            registers.append(SimulatedRegister(register, _measure(real, ground, name)))
            sensors[name] = replace(sensor, port="sensors", register=at, type="f32", scale=1.0)
    stack.enter_context(SimulatedBus({1: registers}, folder / "sensors"))
    stack.enter_context(ground.carrying(receivers))

    relays = {name: SimulatedRelay(lambda: clock.ticks() / SECOND) for name in site.relays}
    stack.enter_context(SimulatedBus(dict(enumerate(relays.values(), 1)), folder / "relays"))
    outputs = {
        name: Output(
            relay="waveshare" if real.relay == "waveshare" else "coil",
            port="relays",
            address=address,
            level=real.level,
            action=real.action,
            fallback_after=real.fallback_after,
        )
        for address, (name, real) in enumerate(site.relays.items(), 1)
    }
    simulated = replace(
        site,
        data_dir=folder / "data",
        sensors=sensors,
        siren=outputs.pop("siren") if site.siren else None,
        outputs=outputs,
        button=None,
        mqtt=None,
        keys=Keys(),
        page=replace(site.page, listen=_spare_address(site, stack)),
    )
    path = folder / "site.yaml"
    path.write_text(yaml.safe_dump(_written(simulated), sort_keys=False))
    return StandIns(path, relays)


def _measure(sensor: Sensor, ground: Ground, name: str) -> Callable[[], float]:
    noise = random.Random(name)
    low, high = sorted(sensor.travel or (0.0, 0.0))
    rest_mm = (low + (high - low) / 5) * sensor.to_mm
    return {
        "rain": ground.rain_mm,
        "displacement": lambda: rest_mm + ground.moved_mm() + noise.gauss(0, 0.1),
        "level": lambda: 1 + ground.rain_mm() / 100 + noise.gauss(0, 0.002),
        "power": lambda: sensor.low_volts * 1.1,
    }[sensor.kind]


def _spare_address(site: Site, stack: ExitStack) -> str:
    if site.page.listen.lower() == "off":
        return "off"
    return f"127.0.0.1:{stack.enter_context(reserved_port())}"


def _written(value: Any, show: Callable[[Any], str] = str) -> Any:
    """A section as a site file spells it, without the keys that are at their defaults."""
    section: Any = type(value)
    if is_dataclass(value):
        return {
            key: _written(getattr(value, key), field.metadata["declaration"].show)
            for key, field in declarations(section).items()
            if getattr(value, key) != field.default
        }
    if isinstance(value, dict):
        return {key: _written(each, show) for key, each in value.items()}
    if isinstance(value, tuple):
        return [_written(each, show) for each in value]
    return show(value.absolute() if isinstance(value, Path) else value)
