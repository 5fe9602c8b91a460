"""What was mined and how it scored, in words and tables for the terminal and the report."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from miner.backtest import Backtest
from miner.findings import Findings
from miner.mining import DEFAULT, Mined
from miner.scores import Interval
from rules.conditions import Condition
from rules.features import Feature
from rules.labels import NAMES
from rules.model import MinedRule
from rules.times import DAY, HOUR, format_duration, iso, roughly

PHRASES = {
    "rain": "the rain of {window} ({sensor})",
    "decayed_rain": "rain that fades by half in {window} ({sensor})",
    "soil_water": "the soil water index ({sensor})",
    "velocity": "the velocity of {sensor} over {window}",
    "displacement": "the displacement of {sensor}",
    "value": "the level at {sensor}",
    "change": "the change at {sensor} over {window}",
}
OPERATORS = {">=": "is at least", "<=": "is at most", "<": "is under", "is": "is"}
MAX_PRINTED_RULES = 50


@dataclass(frozen=True)
class Grid:
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]

    def __str__(self) -> str:
        lines = [self.header, *self.rows]
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        padded = ("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)
        return "\n".join([self.title, *padded])


def span_words(duration: int) -> str:
    if duration > DAY and duration % DAY == 0:
        return f"{duration // DAY} days"
    return f"{duration // HOUR} h" if duration % HOUR == 0 else format_duration(duration)


def feature_words(feature: Feature) -> str:
    words = PHRASES[feature.measure].format(
        sensor=feature.sensor, window=span_words(feature.window)
    )
    return f"{words}, ending {span_words(feature.lag)} ago," if feature.lag else words


def _condition_words(condition: Condition) -> str:
    operator, operand = condition.test.split()
    unit = condition.feature.unit if operator != "is" else ""
    return f"{feature_words(condition.feature)} {OPERATORS[operator]} {operand} {unit}".strip()


def rule_words(mined: Mined) -> list[tuple[MinedRule, str, str]]:
    """Each rule with what it says, and the evidence for it."""
    worded = []
    rules = mined.model.rules_for(mined.slope.kinds)
    for written, rule in zip(mined.model.rules, rules, strict=True):
        evidence = f"Right in {written.confidence:.0%} of its rows (lift {written.lift:g})"
        if unseen := written.evidence.get("cross_validated"):
            evidence += (
                f", over {_count(written.evidence['storms'], 'storm')}. Cross-validated: "
                f"{unseen['confidence']:.0%} of rows, and {unseen['warnings_right']} of "
                f"{unseen['warnings']} separate warnings"
            )
        says = " and ".join(map(_condition_words, rule.when))
        worded.append((written, f"When {says}.", f"{evidence}."))
    return worded


def goal_words(mined: Mined, found: Findings) -> str:
    present = found.goal.sensor and mined.model.about["method"] != DEFAULT
    what = f"{found.goal.speed} is in its fastest class" if present else found.goal
    if not found.rows:
        return f"Target: {found.goal.name}, whose record is too short to show what followed any row"
    return f"Target: {what} ({_count(found.rows, 'row')}, {_count(found.storms, 'storm')})"


def degree_grid(findings: Sequence[Findings]) -> Grid:
    features = list(dict.fromkeys(feature for found in findings for feature in found.degrees))
    rows = [
        [found.goal.name, *(_number(found.degrees.get(feature), 6) for feature in features)]
        for found in findings
        if found.degrees
    ]
    return Grid("Grey relation degrees", ["Target", *map(str, features)], rows)


def cluster_grid(findings: Sequence[Findings]) -> Grid:
    clusters = {f: each for found in findings for f, each in found.clusters.items()}
    clusters |= {f: each for found in findings[::-1] for f, each in found.clusters.items()}
    rows = [
        [
            str(feature),
            name,
            *map(_number, (cluster.lower, cluster.upper)),
            str(cluster.count),
            *map(_number, (cluster.mean, cluster.deviation)),
        ]
        for feature, each in clusters.items()
        for name, cluster in zip(NAMES.get(len(each.clusters), ()), each.clusters, strict=True)
    ]
    header = ["Feature", "Cluster", "Lower bound", "Upper bound", "Count", "Mean", "Deviation"]
    return Grid("Clusters", header, rows)


def association_grid(rules: Sequence[MinedRule]) -> Grid:
    rows = []
    for number, rule in enumerate(rules[:MAX_PRINTED_RULES], 1):
        where = (f"{key}: {value}" for key, value in rule.evidence.get("where", {}).items())
        says = f"{' & '.join([*rule.when, *where])} => {rule.then}"
        shares = (f"{share:.2%}" for share in (rule.confidence, rule.support))
        rows.append([str(number), says, *shares, _number(rule.lift)])
    more = f" (the first {len(rows)} of {len(rules)})" if len(rules) > len(rows) else ""
    return Grid(f"Association rules{more}", ["Id", "Rule", "Confidence", "Support", "Lift"], rows)


def score_grid(tested: Backtest) -> Grid:
    rows = []
    for name, result in tested.results.items():
        score = result.score
        rows.append(
            [
                name,
                _number(score.csi) + _interval(score.csi_interval),
                _number(score.pod),
                _number(score.far),
                f"{score.onsets_warned} of {score.onsets}",
                "-" if score.lead_hours is None else roughly(score.lead_hours * HOUR),
                _number(score.false_episodes_per_year, 1),
                f"{score.time_under_warning:.1%}",
            ]
        )
    header = ["Method", "CSI (5-95%)", "POD", "FAR", "Onsets", "Lead", "False/year", "Time warned"]
    times, truth = tested.scored.times, tested.scored.truth
    title = (
        f"Scored from {iso(int(times[0]))[:10]} to {iso(int(times[-1]))[:10]}: {len(times):,} "
        f"rows, {truth.sum():,} of them true, in {_count(tested.storms, 'storm')}"
    )
    return Grid(title, header, rows)


def model_words(mined: Mined) -> str:
    model, about = mined.model, mined.model.about
    span = f"{about['from'][:10]} to {about['to'][:10]}" if about["from"] else "no readings"
    pooled = f", pooled over {len(about['sites'])} sites" if len(about["sites"]) > 1 else ""
    count = _count(len(model.rules), "rule")
    return f"{model.name}: model {model.version}, {count}, from {span}{pooled}"


def mining_lines(mined: Mined) -> Iterator[str]:
    yield model_words(mined)
    if gone := mined.model.about["retired_sensors"]:
        yield f"Not used to foretell, as they fell silent long before the end: {', '.join(gone)}"
    for found in mined.findings:
        yield goal_words(mined, found)
        yield from (f"  {note}" for note in found.notes)
    if mined.model.about["method"] != DEFAULT:
        grids = (
            degree_grid(mined.findings),
            cluster_grid(mined.findings),
            association_grid(mined.model.rules),
        )
        yield from (f"\nTable {n}. {grid}" for n, grid in enumerate(grids, 1) if grid.rows)
        return
    for rule, says, evidence in rule_words(mined):
        yield f"\n{rule.name} ({rule.level})\n  {says}\n  {evidence}"


def backtest_lines(tested: Backtest) -> Iterator[str]:
    yield from mining_lines(tested.mined)
    yield f"\n{score_grid(tested)}"


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def _number(value: float | None, places: int = 2) -> str:
    return "-" if value is None or value != value else f"{value:.{places}f}"


def _interval(interval: Interval) -> str:
    return f" ({interval[0]:.2f}-{interval[1]:.2f})" if interval else ""
