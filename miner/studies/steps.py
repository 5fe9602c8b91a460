"""The two published methods, step by step: screen, select, cluster, and mine with Apriori."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

import numpy as np

from miner import candidates
from miner.clustering import Clustering, describe, distinct, exact_kmeans
from miner.findings import Attribute, Finding, Findings
from miner.itemsets.associations import Association, association_rules
from miner.itemsets.transactions import from_codes
from miner.mapper import Mapper
from miner.outcomes import Goal, outcomes, rows
from miner.slopes import Slope
from miner.storms import numbered
from miner.studies import grey
from miner.studies.swarm import pso_kmeans
from rules.errors import BadInput
from rules.features import Feature
from rules.labels import NAMES
from rules.model import MinedRule
from rules.readings import Floats, Ints, Readings

SIGMA_REACH = 12  # readings on either side; the study does not give its window
MAX_CONDITIONS = 6  # as in the longest published rule
LEAST_ROWS = 5  # the support of the weakest published rule


@dataclass(frozen=True)
class Steps:
    screening: Literal["3-sigma", "none"]
    selection: Literal["grey", "shifted", "none"]
    clustering: Literal["pso", "exact", "mean"]
    classes: int
    min_support: float
    min_confidence: float

    def __post_init__(self) -> None:
        if not (0 <= self.min_support <= 1 and 0 <= self.min_confidence <= 1):
            raise BadInput("support and confidence are shares from 0 to 1, such as 0.8")


STUDIES = {
    "paper": Steps("3-sigma", "grey", "pso", 3, 0.001, 0.8),  # Lishanyuan
    "three-rivers": Steps("none", "none", "mean", 2, 0.01, 0.7),
}


def three_sigma(readings: Readings) -> Readings:
    """Blanks each reading that lies over three deviations from the mean of those about it."""
    known = np.flatnonzero(np.isfinite(readings.value))
    if len(known) <= 2 * SIGMA_REACH:
        return readings
    values = readings.value[known] - readings.value[known[0]]
    count, total, squares = (
        np.convolve(values**power, np.ones(2 * SIGMA_REACH + 1), "same") for power in (0, 1, 2)
    )
    mean = total / count
    deviation = np.sqrt(np.maximum(squares / count - mean**2, 0))
    screened = readings.value.copy()
    screened[known[np.abs(values - mean) > 3 * deviation + 1e-3]] = np.nan
    return replace(readings, value=screened)


def screened(slope: Slope, steps: Steps) -> Slope:
    """Rain is left alone, since any shower on a dry day would be an outlier."""
    if steps.screening == "none":
        return slope
    readings = {
        name: found if slope.kinds.get(name) == "rain" else three_sigma(found)
        for name, found in slope.readings.items()
    }
    return replace(slope, readings=readings)


def follow_study(
    slopes: Sequence[Slope], goal: Goal, steps: Steps, mapper: Mapper = map
) -> Findings:
    features = candidates.published(slopes, goal)
    parts = list(mapper(partial(_rows, goal, features), slopes))
    times, result, values = (np.concatenate(column) for column in zip(*parts, strict=True))
    slope = np.repeat(np.arange(len(parts)), [len(part[0]) for part in parts])
    del parts  # as large again as the joined columns
    if not len(times) or not features:
        return Findings(
            goal, len(times), 0, notes=("No rule: no rain or level was measured beside it.",)
        )

    degrees = dict(zip(features, grey.relation_degrees(result, values).tolist(), strict=True))
    chosen = np.isfinite(values).any(axis=0)
    if steps.selection == "grey":
        chosen &= np.array([*degrees.values()]) >= grey.PAPER_THRESHOLD
    elif steps.selection == "shifted":
        chosen &= grey.related(result, values)
    columns = {feature: values[:, j] for j, feature in enumerate(features) if chosen[j]}
    clusters = {feature: _cluster(column, steps) for feature, column in columns.items()}
    varied = {feature: c for feature, c in clusters.items() if len(c.clusters) > 1}
    codes = [c.codes(columns[feature]) for feature, c in varied.items()]
    labels = [[f"{f} is {name}" for name in NAMES[len(c.clusters)]] for f, c in varied.items()]

    attributes: dict[str, Attribute] = {}
    for key in sorted({key for each in slopes for key in each.attributes}):
        kinds = sorted({each.attributes[key] for each in slopes if key in each.attributes})
        own = [kinds.index(s.attributes[key]) if key in s.attributes else -1 for s in slopes]
        if len(set(own)) > 1:
            codes.append(np.array(own, np.int16)[slope])
            labels.append([f"{key}: {kind}" for kind in kinds])
            attributes |= {f"{key}: {kind}": Attribute(key, kind) for kind in kinds}

    consequent, happened = str(goal), result > 0
    if goal.sensor:
        speed = _cluster(goal.direction * result, steps)
        clusters = {goal.speed: speed, **clusters}
        fastest = len(speed.clusters) - 1 if goal.direction > 0 else 0
        consequent = f"{goal.speed} is {NAMES[len(speed.clusters)][fastest]}"
        happened = (speed.codes(goal.direction * result) == fastest) & (len(speed.clusters) > 1)
    del values, columns
    table = np.column_stack([*codes, happened.astype(np.int16) - 1])
    partitions = [from_codes(table[slope == i], [*labels, [consequent]]) for i in np.unique(slope)]
    # Rounded, as in the study: its rules 9 to 16 hold in 5 rows of 5,196, at a support of 0.1%.
    least = max(round(steps.min_support * len(times)), LEAST_ROWS)
    associations = association_rules(
        partitions,
        min_confidence=steps.min_confidence,
        min_count=least,
        consequents=[consequent],
        max_size=MAX_CONDITIONS + 1,
        mapper=mapper,
    )
    measured = [each for each in associations if set(each.antecedent) - set(attributes)]
    rules = [_finding(f"{goal.name} {n}", each, attributes) for n, each in enumerate(measured, 1)]
    note = f"No rule reaches {steps.min_confidence:.0%} confidence in at least {least:,} rows."
    storms = int(numbered(times, happened, goal.gap).max()) + 1
    notes = () if rules else (note,)
    return Findings(goal, len(times), storms, tuple(rules), notes, clusters, degrees)


def _rows(goal: Goal, features: Sequence[Feature], slope: Slope) -> tuple[Ints, Floats, Floats]:
    """Times, the consequent and the antecedents. A velocity is that of the same moment."""
    if goal.sensor:
        times = rows(slope, goal)
        result = goal.direction * slope.values(goal.speed, times).value
        times, result = times[np.isfinite(result)], result[np.isfinite(result)]
    else:
        found = outcomes(slope, goal)
        times, result = found.times, found.response
    values = np.empty((len(times), len(features)))
    for j, feature in enumerate(features):
        values[:, j] = slope.values(feature, times).value
    return times, result, values


def _cluster(values: Floats, steps: Steps) -> Clustering:
    if steps.clustering == "mean":
        points, weights = distinct(values)
        return describe(points, weights, points.searchsorted([np.nanmean(values)], "right"))
    return (pso_kmeans if steps.clustering == "pso" else exact_kmeans)(values, steps.classes)


def _finding(name: str, found: Association, attributes: dict[str, Attribute]) -> Finding:
    """Yellow, as a rule that was only scored on its own rows has not earned a siren."""
    rule = MinedRule(
        name,
        "yellow",
        tuple(item for item in found.antecedent if item not in attributes),
        found.consequent,
        support=round(found.support, 6),
        confidence=round(found.confidence, 4),
        lift=round(found.lift, 2),
        evidence={"rows": found.count},
    )
    return Finding(rule, tuple(attributes[i] for i in found.antecedent if i in attributes))
