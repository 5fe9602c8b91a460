"""Rules as people write them, and whether they hold: yes, no or unknown."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cached_property, reduce
from math import inf, isfinite, isnan, nextafter
from typing import Self

import numpy as np

from rules.errors import BadInput
from rules.features import MEASURES, Feature, Values
from rules.labels import Classes
from rules.levels import CLEAR, HOLDS, UNKNOWN, Check, Raised, States
from rules.readings import Kind

_FORM = re.compile(r"([^<>=≥≤]+?)\s*(>=|<=|>|<|≥|≤|\bis\b)\s*([^\s<>=]+)", re.IGNORECASE)
_SPELLINGS = {"≥": ">=", "≤": "<="}


@dataclass(frozen=True)
class Condition:
    """The feature lies in [low, high)."""

    feature: Feature
    low: float
    high: float
    test: str  # as written: ">= 130.6", "is High"

    @classmethod
    def parse(cls, text: str, labels: Mapping[Feature, Classes]) -> Self:
        match = _FORM.fullmatch(text.strip())
        if not match:
            raise BadInput(
                f"'{text}' is not a condition; write, for example, "
                "YL01.rain_7d >= 130.6 or YL01.rain_7d is High"
            )
        feature = Feature.parse(match[1])
        operator, operand = _SPELLINGS.get(match[2], match[2].lower()), match[3].capitalize()
        if operand in ("Low", "Medium", "High"):
            if feature not in labels:
                raise BadInput(f"'{text}' needs a model that has labels for {feature}")
            start, end = labels[feature].bounds(operand)
        else:
            start = _number(match[3], text)
            end = nextafter(start, inf)
        ranges = {
            ">=": (start, inf),
            ">": (end, inf),
            "<": (-inf, start),
            "<=": (-inf, end),
            "is": (start, end),
        }
        return cls(feature, *ranges[operator], f"{operator} {operand}")

    def __str__(self) -> str:
        return f"{self.feature} {self.test}"

    def judge(self, values: Values) -> States:
        """Unknown where the feature is, unless the rain already seen settles the comparison."""
        state = np.empty(len(values.value), np.int8)
        state.fill(UNKNOWN)
        state[(values.value < self.low) | (values.at_least >= self.high)] = CLEAR
        reached = values.at_least >= self.low
        state[reached if self.high == inf else reached & (values.value < self.high)] = HOLDS
        return state

    def describe(self, values: Values, position: int) -> str:
        """Such as: YL01.rain_7d is 142.2 mm (>= 130.6)."""
        value, at_least = (float(column[position]) for column in values)
        amount = f"{round(at_least, 2):g} {self.feature.unit}".strip()
        if isnan(value):
            amount = f"at least {amount}" if at_least > 0 else "unknown"
        test = self.test.removeprefix("is ")
        if test[-1].isalpha():
            limits = (("from", self.low), ("under", self.high))
            test += "".join(f", {word} {limit:g}" for word, limit in limits if isfinite(limit))
        return f"{self.feature} is {amount} ({test})"

    def require_sensor(self, kinds: Mapping[str, Kind]) -> None:
        """Refuse a condition that a site with these sensors could never judge."""
        sensor = self.feature.sensor
        if sensor not in kinds:
            folded = {name.lower(): name for name in kinds}
            close = get_close_matches(sensor.lower(), folded, 1)
            hint = f"did you mean {folded[close[0]]}?" if close else f"it has {', '.join(kinds)}"
            raise BadInput(f"'{self}': the site has no sensor {sensor}; {hint}")
        if kinds[sensor] not in MEASURES[self.feature.measure].kinds:
            raise BadInput(f"'{self}': a {kinds[sensor]} sensor has no {self.feature.measure}")


def _number(word: str, text: str) -> float:
    if not re.fullmatch(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d{1,2})?", word):
        raise BadInput(
            f"'{text}': '{word}' is neither a label nor a plain number "
            "(use a decimal point, and no unit)"
        )
    return float(word)


@dataclass(frozen=True)
class Rule:
    """Calls for its level while all of its conditions hold."""

    name: str
    level: Raised
    when: tuple[Condition, ...]
    source: str = "site file"  # or the model's name and version

    @cached_property
    def key(self) -> str:
        """What the rule says rather than its name, so that it is known again in a new model."""
        return f"{self.level}: {' and '.join(map(str, self.when))}"

    @cached_property
    def sensors(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(condition.feature.sensor for condition in self.when))

    def check(self, values: Callable[[Feature], Values]) -> Check:
        found = [(condition, values(condition.feature)) for condition in self.when]

        def reason(position: int) -> str:
            facts = " and ".join(condition.describe(seen, position) for condition, seen in found)
            return f"Rule '{self.name}' ({self.source}): {facts}"

        state = reduce(np.minimum, [condition.judge(seen) for condition, seen in found])
        return Check(self.key, self.level, self.sensors, state, reason)
