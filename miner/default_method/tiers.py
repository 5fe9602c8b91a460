"""The default method: a few threshold rules in two tiers, each at the level that it has earned."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

import numpy as np

from miner import candidates
from miner.clustering import Clustering, exact_kmeans
from miner.default_method.chance import SIGNIFICANCE, shifted_p_values
from miner.default_method.thresholds import Item, Ladder, Pattern, holds, ladder, round_cuts
from miner.default_method.trial import Tier, Trial
from miner.findings import WARNING, WATCH, Attribute, Finding, Findings
from miner.mapper import Mapper
from miner.outcomes import Goal, direction, noise
from miner.scores import episodes
from miner.slopes import Slope
from miner.storms import MIN_STORMS, folds, numbered
from miner.table import ROWS_PER_HORIZON, Table, tabulate
from rules.features import Feature
from rules.model import MinedRule
from rules.readings import Bools

MAX_LADDERS = 48  # the search grows with the square of this
WARNING_CONFIDENCE = 0.5
ORANGE_CONFIDENCE = 0.8
ORANGE_STORMS = 5
ORANGE_MM_PER_DAY = 10
ORANGE_EPISODES = 0.6  # the lower bound on the share of separate warnings that are right


def find_rules(slopes: Sequence[Slope], goal: Goal, mapper: Mapper = map) -> Findings:
    causes, speeds = candidates.causes(slopes), candidates.speeds(slopes, goal)
    table = tabulate(slopes, goal, [*causes, *speeds], mapper)
    storm = numbered(table.times, table.truth, goal.gap)
    shown = [goal.speed, *candidates.published(slopes, goal)]
    found = Findings(goal, len(storm), int(storm.max(initial=-1)) + 1)
    if found.storms < MIN_STORMS:
        note = f"Too little evidence: a rule needs {MIN_STORMS} separate storms of this kind."
        return replace(found, notes=(note,), clusters=_clusters(table, shown))

    trial = Trial(table, goal, storm, list(folds(table.times, table.truth, goal.gap, goal.horizon)))
    related = _related(table, causes, goal)
    attributes = _attributes(slopes, table)
    moving = _speed_ladders(table, speeds, goal)
    watch = trial.grow([*related, *attributes], Tier(), 0)
    warning = trial.grow(
        [*moving, *related, *attributes], _persistence(trial, moving), WARNING_CONFIDENCE
    )
    tiers = {WATCH: watch, WARNING: warning if warning.patterns else watch}

    notes = []
    if not causes:
        notes.append("No watch rule: there is no rain or level on record to learn from.")
    elif not related:
        notes.append("No watch rule: too little evidence that rain or a level leads this.")
    elif not watch.patterns:
        notes.append("No watch rule: too little evidence, as none held up on unseen storms.")
    if not tiers[WARNING].patterns:
        notes.append("No warning rule: too little evidence that movement foretells it.")
    if goal.velocity_mm_per_day < goal.noise_mm_per_day:
        notes.append(
            f"{goal.sensor} scatters by up to {goal.noise_mm_per_day:g} mm/day, so some of its "
            "fast rows are noise. No rule rests on a lower speed alone."
        )
    if _mild(goal) and tiers[WARNING].patterns:
        notes.append("Its rules stay yellow, as this is slow. To allow orange, give the velocity.")
    used = [i.ladder.subject for t in tiers.values() for p in t.patterns for i in p]
    return replace(
        found,
        rules=_findings(trial, tiers),
        notes=tuple(notes),
        clusters=_clusters(table, [*shown, *(f for f in used if isinstance(f, Feature))]),
        scores={name: {"cross_validated_csi": round(trial.csi(t), 4)} for name, t in tiers.items()},
    )


def _clusters(table: Table, features: Sequence[Feature]) -> dict[Feature, Clustering]:
    return {f: exact_kmeans(table.value(f)) for f in features if f in table.known}


def _related(table: Table, causes: Sequence[Feature], goal: Goal) -> list[Ladder]:
    """Thresholds for the sensors that lead the movement. Rain counts upwards only.

    Rain is tested apart from the levels, so that a dozen piezometers cannot drown it.
    """
    rain = [(f, 1) for f in causes if f.measure not in ("value", "change")]
    levels = [(f, sign) for f in causes if (f, 1) not in rain for sign in (1, -1)]
    ways = rain + levels
    near = goal.horizon // max(goal.step, goal.horizon // ROWS_PER_HORIZON)
    chance = np.concatenate(
        [
            shifted_p_values(
                table.response, (s * table.value(f) for f, s in family), table.slope, near
            )
            for family in (rain, levels)
        ]
    )
    leading = {f.sensor for (f, _), p in zip(ways, chance, strict=True) if p <= SIGNIFICANCE}
    kept = [i for i in np.argsort(chance, kind="stable") if ways[i][0].sensor in leading]
    ladders = (
        ladder(feature, sign, round_cuts(sign * table.value(feature)), table.at_least[feature])
        for feature, sign in (ways[i] for i in sorted(kept[:MAX_LADDERS]))
    )
    return [each for each in ladders if len(each.cuts)]


def _speed_ladders(table: Table, speeds: Sequence[Feature], goal: Goal) -> list[Ladder]:
    """Thresholds that each feature's own noise does not reach."""
    ladders = []
    for feature in speeds:
        seen = table.value(feature)
        sign = goal.direction if feature.sensor == goal.sensor else direction(seen)
        if feature == goal.speed:
            least = goal.noise_mm_per_day
        else:
            each = (table.slope == slope for slope in np.unique(table.slope))
            least = max(noise(table.times[i], sign * seen[i], feature.window) for i in each)
        cuts = [least, *(cut for cut in round_cuts(sign * seen) if cut > least)]
        if least:
            ladders.append(ladder(feature, sign, cuts, seen))
    return ladders


def _attributes(slopes: Sequence[Slope], table: Table) -> list[Ladder]:
    ladders = []
    for pair in sorted({pair for slope in slopes for pair in slope.attributes.items()}):
        has = np.array([pair in slope.attributes.items() for slope in slopes])
        if not has.all():
            ladders.append(ladder(Attribute(*pair), 1, [1], has[table.slope].astype(float)))
    return ladders


def _persistence(trial: Trial, moving: Sequence[Ladder]) -> Tier:
    """The rule to beat: it is moving fast now. Nothing in it is fitted, so every row is unseen.

    Where noise alone reaches that speed, a longer window must show movement too.
    """
    goal, truth = trial.goal, trial.table.truth
    fast = goal.velocity_mm_per_day
    if not goal.sensor:
        return Tier()
    own = [
        (each.subject.window, each)
        for each in moving
        if isinstance(each.subject, Feature) and each.subject.sensor == goal.sensor
    ]
    pattern = [Item(ladder(goal.speed, goal.direction, [fast], trial.table.value(goal.speed)), 1)]
    if fast < goal.noise_mm_per_day:
        steady = [e for window, e in own if window > goal.speed.window and e.cuts[0] <= fast]
        if not steady:
            return Tier()
        pattern.append(Item(steady[0], 1))
    held = holds([tuple(pattern)], len(truth))
    if trial.storms(held) < MIN_STORMS - 1 or truth[held].mean() <= truth.mean():
        return Tier()
    return Tier((tuple(pattern),), (held,))


def _findings(trial: Trial, tiers: dict[str, Tier]) -> tuple[Finding, ...]:
    found: dict[Pattern, Finding] = {}
    for name, tier in tiers.items():
        kept = 0
        for pattern, unseen in zip(tier.patterns, tier.unseen, strict=True):
            if pattern not in found:
                kept += 1
                found[pattern] = _finding(
                    trial, f"{trial.goal.name} {name} {kept}", pattern, unseen
                )
            found[pattern].rule.evidence["tiers"].append(name)
    return tuple(found.values())


def _finding(trial: Trial, name: str, pattern: Pattern, unseen: Bools) -> Finding:
    times, truth = trial.table.times, trial.table.truth
    held = holds([pattern], len(times))
    confidence, unseen_confidence = float(truth[held].mean()), float(truth[unseen].mean())
    right, issued = episodes(times, unseen, truth, trial.goal.gap)
    earned = (
        min(confidence, unseen_confidence) >= ORANGE_CONFIDENCE
        and trial.storms(unseen) >= ORANGE_STORMS
        and _lower_bound(right, issued) >= ORANGE_EPISODES
        and not _mild(trial.goal)
    )
    level: Literal["yellow", "orange"] = "orange" if earned else "yellow"
    rule = MinedRule(
        name,
        level,
        tuple(str(item) for item in pattern if isinstance(item.ladder.subject, Feature)),
        str(trial.goal),
        support=round(float(np.mean(held & truth)), 6),
        confidence=round(confidence, 4),
        lift=round(confidence / float(truth.mean()), 2),
        evidence={
            "tiers": [],
            "storms": trial.storms(held),
            "cross_validated": {
                "confidence": round(unseen_confidence, 4),
                "storms": trial.storms(unseen),
                "warnings": issued,
                "warnings_right": right,
            },
        },
    )
    subjects = (item.ladder.subject for item in pattern)
    return Finding(rule, tuple(each for each in subjects if isinstance(each, Attribute)))


def _mild(goal: Goal) -> bool:
    """Fast for this slope need not be dangerous. Only a person may tie a siren to slow creep."""
    return goal.derived and goal.velocity_mm_per_day < ORANGE_MM_PER_DAY


def _lower_bound(right: int, tried: int, z: float = 1.645) -> float:
    """Wilson's one-sided 95% bound on a share."""
    spread = z * (right * (tried - right) / tried + z**2 / 4) ** 0.5
    return float((right + z**2 / 2 - spread) / (tried + z**2))
