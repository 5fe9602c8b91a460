"""Describes a station as it is at this moment."""

from collections.abc import Callable
from math import isnan

import msgspec
import numpy as np

from agent.messages import VERSION
from agent.sources import Listening
from agent.station import Station
from agent.status import (
    ConditionState,
    FaultState,
    FeatureState,
    MaintenanceState,
    RuleState,
    SensorState,
    State,
    Status,
)
from rules.conditions import Condition, Rule
from rules.features import Feature, Values, standard_features
from rules.levels import CLEAR, HOLDS, UNKNOWN
from rules.response import SIGNAL_LASTS
from rules.times import NEVER, iso

_HOLDS = {CLEAR: False, UNKNOWN: None, HOLDS: True}


def state(station: Station) -> State:
    standing, now = station.standing, station.now
    alarm, response = standing.alarm, standing.response
    pattern, began = response.signal or ("", NEVER)
    return State(
        v=VERSION,
        station=station.setup.site.station,
        time=iso(now),
        level=alarm.level,
        since=iso(alarm.since) if response.alarm else None,
        reasons=alarm.reasons(),
        alarm=response.alarm,
        confirmed=response.confirmed,
        acknowledged_by=response.acknowledged_by or None,
        silenced_until=iso(response.silenced_until) if now < response.silenced_until else None,
        drill=pattern == "drill" and now < began + SIGNAL_LASTS,
        outputs={name: d.wish.why if d.wish else "" for name, d in station.drivers.items()},
        forecast=station.forecast(),
        faults=tuple(
            FaultState(key, fault.text, iso(fault.since))
            for key, fault in station.faults.present.items()
        ),
        maintenance=tuple(
            MaintenanceState(name, iso(work.until), work.by, work.note)
            for name, work in standing.maintenance.items()
        ),
        sensors={name: _sensor(station, name) for name in station.pipeline.tracks},
        settings=standing.settings,
        model=standing.model or None,
        unsent=station.outside.outbox.unsent if station.setup.site.mqtt else 0,
    )


def status(station: Station) -> Status:
    logic, model = station.pipeline.logic, station.setup.model
    values = station.pipeline.values(np.array([station.now]))
    classes = model.classes() if model else {}
    shown = [each for name, kind in logic.kinds.items() for each in standard_features(name, kind)]
    shown += [condition.feature for rule in logic.rules for condition in rule.when]
    features = {}
    for feature in shown:
        value, label = values(feature).value, None
        if feature in classes and not isnan(value[0]):
            label = classes[feature].names[classes[feature].label(value)[0]]
        unit = feature.unit or _unit(station, feature.sensor)
        features[str(feature)] = FeatureState(_number(value[0]), unit, label)
    rules = tuple(_rule(rule, values) for rule in logic.rules)
    return Status(**msgspec.structs.asdict(state(station)), features=features, rules=rules)


def _sensor(station: Station, name: str) -> SensorState:
    series, source = station.pipeline.tracks[name].series, station.intake.sources[name]
    last = series.row(np.array([station.now]))
    return SensorState(
        source.sensor.kind,
        station.pipeline.is_usable(name, station.now),
        iso(int(series.time[last[0]])) if last[0] else None,
        float(series.value(last)[0]) if last[0] else None,
        _unit(station, name),
        source.noise_bytes if isinstance(source, Listening) else 0,
    )


def _unit(station: Station, name: str) -> str:
    sensor = station.setup.site.sensors[name]
    return {"level": sensor.unit or "", "power": "V"}.get(sensor.kind, "mm")


def _rule(rule: Rule, values: Callable[[Feature], Values]) -> RuleState:
    conditions = tuple(_condition(each, values(each.feature)) for each in rule.when)
    holds = _HOLDS[int(rule.check(values).state[0])]
    return RuleState(rule.name, rule.level, rule.source, holds, conditions)


def _condition(condition: Condition, values: Values) -> ConditionState:
    share = values.at_least[0] / condition.low if condition.low > 1e-9 else np.nan
    holds = _HOLDS[int(condition.judge(values)[0])]
    return ConditionState(condition.describe(values, 0), holds, _number(share))


def _number(value: float) -> float | None:
    return None if isnan(value) else round(float(value), 3)
