"""What a method found for one goal, before it becomes any station's model."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from miner.clustering import Clustering
from miner.outcomes import Goal
from rules.features import Feature
from rules.model import MinedRule

WATCH, WARNING = "watch", "warning"  # the tiers: from causes alone, and with movement too


class Attribute(NamedTuple):
    key: str
    value: str


@dataclass(frozen=True)
class Finding:
    rule: MinedRule
    where: tuple[Attribute, ...] = ()  # it is only for slopes with these


@dataclass(frozen=True)
class Findings:
    goal: Goal
    rows: int
    storms: int
    rules: tuple[Finding, ...] = ()
    notes: tuple[str, ...] = ()  # why there is no rule, or fewer than one might expect
    clusters: dict[Feature, Clustering] = field(default_factory=dict)
    degrees: dict[Feature, float] = field(default_factory=dict)  # of grey relation
    scores: dict[str, Any] = field(default_factory=dict)
