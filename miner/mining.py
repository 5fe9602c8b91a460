"""From slopes' histories to a model for each of their stations."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from difflib import get_close_matches
from math import inf
from pathlib import Path
from typing import Any

import msgspec

from miner.candidates import retired
from miner.default_method.tiers import find_rules
from miner.findings import Attribute, Findings
from miner.mapper import Mapper
from miner.outcomes import set_goal
from miner.slopes import Slope, read_slope, shared_names
from miner.studies.steps import STUDIES, Steps, follow_study, screened
from rules.errors import BadInput
from rules.labels import Classes
from rules.model import MinedRule, Model
from rules.readings import MOVEMENT
from rules.times import DAY, MINUTE, format_duration, iso

DEFAULT = "slopewatch"
METHODS = (DEFAULT, *STUDIES)
MAX_MODEL_RULES = 1000

Progress = Callable[[str], object]


@dataclass(frozen=True, kw_only=True)
class Options:
    method: str = DEFAULT
    target: str | None = None  # default: every movement sensor, and any listed landslides
    landslides: bool = False  # foretell the listed landslides and nothing else
    until: int | None = None
    velocity_mm_per_day: float | None = None  # default: from the target's own clusters
    horizon: int | None = None  # default: three days, or one step of sparser readings
    steps: Steps | None = None  # in place of a study's own

    def __post_init__(self) -> None:
        if self.method not in METHODS:
            raise BadInput(f"'{self.method}' is not a method: {', '.join(METHODS)}")
        if self.velocity_mm_per_day is not None and not 0 < self.velocity_mm_per_day < inf:
            raise BadInput("the velocity is in mm/day, and above 0")
        if self.horizon is not None and not MINUTE <= self.horizon <= 800 * DAY:
            raise BadInput("the horizon is from 1m to 800d")


@dataclass(frozen=True)
class Mined:
    slope: Slope  # as far as it was used
    model: Model
    findings: tuple[Findings, ...]  # in the first slope's names, where several were pooled


def silent(_stage: str) -> None:
    pass


def mine(slope: Slope, options: Options | None = None, progress: Progress = silent) -> Mined:
    """Too little evidence is no error: the model then has no rules, and its `about` says why."""
    return mine_pooled([slope], options or Options(), progress)[0]


def mine_site(path: Path, options: Options, events: Path | None = None) -> Mined:
    """From a site file, so that a cluster's worker does the reading too."""
    return mine(read_slope(path, events), options)


def mine_pooled(
    slopes: Sequence[Slope], options: Options, progress: Progress = silent, mapper: Mapper = map
) -> list[Mined]:
    slopes = [slope.before(options.until) for slope in slopes]
    names = [shared_names(slope, slopes[0]) for slope in slopes]
    pooled = [slope.renamed(shared) for slope, shared in zip(slopes, names, strict=True)]
    steps = (options.steps or STUDIES[options.method]) if options.method in STUDIES else None
    if steps:
        pooled = [screened(slope, steps) for slope in pooled]
    findings = []
    for target in targets(pooled, options):
        progress(f"mining {target or 'landslides'}")
        goal = set_goal(pooled, target, options.velocity_mm_per_day, options.horizon)
        findings.append(
            follow_study(pooled, goal, steps, mapper) if steps else find_rules(pooled, goal, mapper)
        )
    about = _about(pooled, options, steps, findings)
    return [
        Mined(slope, _model(slope, shared, findings, about), tuple(findings))
        for slope, shared in zip(slopes, names, strict=True)
    ]


def targets(slopes: Sequence[Slope], options: Options) -> list[str | None]:
    """Movement sensors, and None for the listed landslides."""
    kinds = {name: kind for slope in slopes for name, kind in slope.kinds.items()}
    moving = [name for name, kind in kinds.items() if kind in MOVEMENT]
    listed = any(slope.events is not None for slope in slopes)
    if options.target is not None and options.target not in moving:
        close = get_close_matches(options.target, moving, 1)
        hint = f"did you mean {close[0]}?" if close else f"it has {', '.join(moving) or 'none'}"
        raise BadInput(f"{slopes[0].name} has no movement sensor {options.target}; {hint}")
    if not listed and (options.landslides or not moving):
        raise BadInput(
            f"{slopes[0].name} has nothing to foretell: it needs a gnss or displacement sensor, "
            "or a list of landslides under `events`"
        )
    if options.landslides:
        return [None]
    return [options.target] if options.target else [*moving, *[None] * listed]


def _about(
    slopes: Sequence[Slope], options: Options, steps: Steps | None, findings: Sequence[Findings]
) -> dict[str, Any]:
    foretold = {found.goal.name for found in findings}
    taken = [r.time for slope in slopes for r in slope.readings.values() if len(r)]
    return {
        "method": options.method,
        **({"steps": asdict(steps)} if steps else {}),
        "sites": [slope.name for slope in slopes],
        "from": iso(min(int(times.min()) for times in taken)) if taken else None,
        "to": iso(max(int(times.max()) for times in taken)) if taken else None,
        "retired_sensors": [] if steps else sorted(retired(slopes) - foretold),
        "targets": [
            {
                "target": found.goal.name,
                "velocity_mm_per_day": found.goal.velocity_mm_per_day or None,
                "noise_mm_per_day": found.goal.noise_mm_per_day or None,
                "horizon": format_duration(found.goal.horizon),
                "rows": found.rows,
                "storms": found.storms,
                "scores": found.scores,
                "notes": list(found.notes),
            }
            for found in findings
        ],
    }


def _model(
    slope: Slope, shared: Mapping[str, str], findings: Sequence[Findings], about: dict[str, Any]
) -> Model:
    """In the station's own names, with only the rules that its sensors and attributes allow."""
    own = {pooled: name for name, pooled in shared.items()}
    has = {Attribute(*pair) for pair in slope.attributes.items()}
    labels: dict[str, Classes] = {}
    rules: list[MinedRule] = []
    for found in findings:
        if found.goal.sensor and found.goal.sensor not in own:
            continue
        # Targets can differ in their rows, and so in their clusters. A rule needs its own.
        classes = {
            str(replace(feature, sensor=own[feature.sensor])): Classes(c.centroids, c.cuts)
            for feature, c in found.clusters.items()
            if c.clusters and feature.sensor in own
        }
        labels = labels | {name: each for name, each in classes.items() if name not in labels}
        for finding in found.rules:
            when = [_condition(text, own, classes, labels) for text in finding.rule.when]
            if all(when) and has.issuperset(finding.where):
                rule = msgspec.structs.replace(finding.rule, when=sum(when, ()))
                if found.goal.sensor:
                    theirs, ours = found.goal.sensor, own[found.goal.sensor]
                    name, then = (text.replace(theirs, ours, 1) for text in (rule.name, rule.then))
                    rule = msgspec.structs.replace(rule, name=name, then=then)
                if finding.where:
                    evidence = {**rule.evidence, "where": dict(finding.where)}
                    rule = msgspec.structs.replace(rule, evidence=evidence)
                rules.append(rule)
    if len(rules) > MAX_MODEL_RULES:
        about = {**about, "rules_left_out": len(rules) - MAX_MODEL_RULES}
        rules = sorted(rules, key=lambda rule: len(rule.when))[:MAX_MODEL_RULES]
    return Model(name=slope.name, about=about, labels=labels, rules=tuple(rules))


def _condition(
    text: str, own: Mapping[str, str], classes: Mapping[str, Classes], labels: Mapping[str, Classes]
) -> tuple[str, ...]:
    """Nothing if the station lacks the sensor; numbers if the model's label means other ones."""
    feature, operator, operand = text.rsplit(" ", 2)
    sensor, _, measure = feature.rpartition(".")
    if sensor not in own:
        return ()
    feature = f"{own[sensor]}.{measure}"
    if operator != "is" or classes[feature] == labels[feature]:
        return (f"{feature} {operator} {operand}",)
    bounds = zip((">=", "<"), classes[feature].bounds(operand), strict=True)
    return tuple(f"{feature} {sign} {bound!r}" for sign, bound in bounds if abs(bound) < inf)
