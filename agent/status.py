"""How a station describes itself: on the `state` topic, on its page and to `status`.

Times are ISO 8601 UTC. `snapshot` fills these in.
"""

from typing import Literal

import msgspec


class FaultState(msgspec.Struct, frozen=True):
    fault: str
    text: str
    since: str


class MaintenanceState(msgspec.Struct, frozen=True):
    sensor: str
    until: str
    by: str
    note: str


class SensorState(msgspec.Struct, frozen=True):
    kind: str
    usable: bool
    time: str | None  # of its last usable reading
    value: float | None
    unit: str
    noise_bytes: int = 0  # skipped on a receiver's line


class State(msgspec.Struct, frozen=True, kw_only=True):
    v: int
    station: str
    time: str
    level: Literal["green", "unknown", "yellow", "orange", "red"]
    since: str | None
    reasons: tuple[str, ...]
    alarm: str  # the id of the message that announced this level
    confirmed: bool
    acknowledged_by: str | None
    silenced_until: str | None
    drill: bool
    outputs: dict[str, str]  # the pattern or level that each is showing; empty at rest
    forecast: dict[str, str] | None  # earliest, likely and latest time of failure
    faults: tuple[FaultState, ...]
    maintenance: tuple[MaintenanceState, ...]
    sensors: dict[str, SensorState]
    settings: str
    model: str | None
    unsent: int  # readings
    settings_serial: int = 0  # the last that was pushed, whatever became of it
    model_serial: int = 0
    token: str = ""  # a remote command must echo it


class FeatureState(msgspec.Struct, frozen=True):
    value: float | None
    unit: str
    label: str | None


class ConditionState(msgspec.Struct, frozen=True):
    text: str  # with the present value
    holds: bool | None
    share: float | None  # the value as a share of the threshold that it must rise to


class RuleState(msgspec.Struct, frozen=True):
    name: str
    level: str
    source: str
    holds: bool | None
    conditions: tuple[ConditionState, ...]


class Status(State, frozen=True, kw_only=True):
    """The state, with the detail that is not worth a metered link."""

    running: bool = True
    features: dict[str, FeatureState] = {}
    rules: tuple[RuleState, ...] = ()
