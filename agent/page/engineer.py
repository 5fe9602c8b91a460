"""Why the level is what it is, and whether the station is well."""

from collections.abc import Iterable, Iterator
from typing import Any

from agent.page import residents
from agent.page.charts import SPANS, USUAL_SPAN, chart, traces
from agent.page.frame import Visit, choice
from agent.page.lookout import Glance, Lookout
from agent.page.markup import Content, Markup, tag
from agent.status import RuleState, Status
from rules.levels import RANK
from rules.times import parse_time

MOST_CHARTED = 8  # sensors at a time

_HOLDS = {True: "holds", False: "holds.not", None: "unknown.name"}


def summary(visit: Visit, glance: Glance | None) -> list[Markup]:
    reasons = _reasons(visit, glance) if glance else _unavailable(visit)
    return [*residents.standing(visit, glance), _panel(visit, "reasons", reasons)]


def details(visit: Visit, lookout: Lookout) -> list[Markup]:
    history = _panel(visit, "history", _history(visit, lookout.history(visit.site.database)))
    if not (status := lookout.status()):
        return [_panel(visit, "charts", _unavailable(visit)), history]
    left = [
        _panel(visit, "rules", _rules(visit, status)),
        _panel(visit, "features", _features(visit, status)),
    ]
    right = [
        _panel(visit, "sensors", _sensors(visit, status)),
        _panel(visit, "faults", _faults(visit, status)),
        history,
        _panel(visit, "station", _station(visit, status)),
    ]
    return [
        _panel(visit, "charts", _charts(visit, status, lookout)),
        tag("section.columns", tag("div", left), tag("div", right), id="details"),
    ]


def _reasons(visit: Visit, glance: Glance) -> Iterator[Markup]:
    say, state = visit.say, glance.state
    if state.reasons:
        yield tag("ul.reasons", (tag("li", reason) for reason in state.reasons), lang="en")
    else:
        yield tag("div.when-fresh", tag("p.soft", say("reasons.none")))
    if state.forecast:
        times = {key: visit.local(time) for key, time in state.forecast.items()}
        yield tag("p", tag("strong", say("forecast", **times)))
    if RANK[state.level] >= RANK["yellow"]:
        name = state.acknowledged_by
        seen = say("acknowledged", name=name) if name else say("unacknowledged")
        yield tag("p.soft", say("confirmed" if state.confirmed else "unconfirmed"), " · ", seen)


def _charts(visit: Visit, status: Status, lookout: Lookout) -> Iterator[Markup]:
    say, chosen = visit.say, visit.query.get("span", USUAL_SPAN)
    only, span, now = visit.query.get("sensor"), SPANS[chosen], parse_time(status.time)
    yield tag(
        "div.toolbar",
        tag("a", say("charts.all"), href=visit.link(sensor=None)) if only else None,
        tag("span.key", say("chart.gap")),
        tag("nav.choices", (choice(name, visit.link(span=name), name == chosen) for name in SPANS)),
    )
    names = [name for name in status.sensors if only in (None, name)]
    figures = []
    for name in names[:MOST_CHARTED]:
        if (series := lookout.series(name)) is None or name not in visit.site.sensors:
            figures.append(_unavailable(visit))
            break
        for trace in traces(visit.site.sensors[name].kind, series, span, now):
            figures.append(chart(visit, name, status.sensors[name].unit, trace, span))
    yield tag("div.figures", figures)
    if len(names) > MOST_CHARTED:
        yield tag("p.soft", say("charts.some", count=MOST_CHARTED))


def _rules(visit: Visit, status: Status) -> Content:
    def nearest_first(rule: RuleState) -> tuple[bool, float]:
        shares = (1.0 if each.holds else min(each.share or 0, 1) for each in rule.conditions)
        return not rule.holds, -min(shares, default=0)

    rules = [_rule(visit, rule) for rule in sorted(status.rules, key=nearest_first)]
    return rules or tag("p.soft", visit.say("rules.none"))


def _rule(visit: Visit, rule: RuleState) -> Markup:
    say, rows = visit.say, []
    for each in rule.conditions:
        # Beyond 1 and not holding, it has overshot a band: it is not near in this sense.
        near = each.holds is not True and each.share is not None and 0 <= each.share <= 1
        share = each.share if near else None
        bar = tag("progress", value=share, aria_label=each.text) if near else None
        verdict = f"{min(share, 0.99):.0%}" if share is not None and each.holds is False else None
        rows.append((each.text, [bar, verdict or say(_HOLDS[each.holds])]))
    heading = tag(
        "p",
        tag(f"span.chip.{rule.level}", say(f"{rule.level}.name")),
        tag("strong", rule.name),
        tag("span.soft", rule.source),
        tag("span.verdict.holding" if rule.holds else "span.verdict", say(_HOLDS[rule.holds])),
    )
    return tag("div.rule", heading, _table("amounts", rows))


def _features(visit: Visit, status: Status) -> Markup:
    say, rows = visit.say, []
    for name, feature in status.features.items():
        label = feature.label and say.lines.get(f"label.{feature.label.lower()}", feature.label)
        chip = tag("span.chip", label) if label else None
        rows.append((name, [chip, _amount(visit, feature.value, feature.unit)]))
    return _table("amounts", rows)


def _sensors(visit: Visit, status: Status) -> Markup:
    say, rows = visit.say, []
    for name, sensor in status.sensors.items():
        health = tag("span", say("usable")) if sensor.usable else tag("b.bad", say("unusable"))
        noise = say("noise", count=f"{sensor.noise_bytes:,}") if sensor.noise_bytes else None
        last = visit.local(sensor.time, "%Y-%m-%d %H:%M:%S") if sensor.time else None
        rows.append(
            (
                [tag("a", name, href=visit.link(sensor=name)), tag("p.soft", sensor.kind)],
                [health, tag("p.soft", noise)],
                [_amount(visit, sensor.value, sensor.unit), tag("p.soft", last)],
            )
        )
    return _table("amounts", rows)


def _faults(visit: Visit, status: Status) -> Markup:
    rows = [(visit.local(fault.since), tag("span.bad", fault.text)) for fault in status.faults]
    return _table("dated", rows) if rows else tag("p.soft", visit.say("faults.none"))


def _history(visit: Visit, events: list[dict[str, Any]] | None) -> Markup:
    if events is None:
        return _unavailable(visit)
    rows = []
    for event in events:
        what: Content = event["summary"]
        if event["kind"] == "alarm":
            chip = tag(f"span.chip.{event['level']}", visit.say(f"{event['level']}.name"))
            what = [chip, event["reasons"][:1]]  # the gravest; `incident` has them all
        rows.append((visit.local(event["time"]), what))
    return _table("dated", rows) if rows else tag("p.soft", visit.say("history.none"))


def _station(visit: Visit, status: Status) -> Markup:
    say = visit.say
    rows = [
        (say("station"), status.station),
        (say("settings"), status.settings),
        (say("model"), status.model or "–"),
        (say("unsent"), f"{status.unsent:,}"),
        *((name, why or say("resting")) for name, why in status.outputs.items()),
    ]
    return _table("amounts", rows)


def _amount(visit: Visit, value: float | None, unit: str) -> str:
    return visit.say("unknown.name") if value is None else f"{round(value, 2) + 0:.8g} {unit}"


def _panel(visit: Visit, name: str, content: Content) -> Markup:
    return tag("section.panel", tag("h2", visit.say(name)), content, id=name)


def _table(style: str, rows: Iterable[Iterable[Content]]) -> Markup:
    return tag(f"table.{style}", (tag("tr", (tag("td", cell) for cell in row)) for row in rows))


def _unavailable(visit: Visit) -> Markup:
    return tag("p.bad", visit.say("unavailable"))
