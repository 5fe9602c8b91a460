"""The level, what to do, and what the siren means."""

from collections.abc import Iterator

from agent.page.frame import Visit
from agent.page.lookout import Glance
from agent.page.markup import Markup, tag
from rules.levels import RANK
from rules.response import BURSTS, Pattern

# An outline and a mark for each, so that they differ without colour.
_CIRCLE = "M24 4a20 20 0 1 0 .01 0z"
_SYMBOLS = {
    "green": f"{_CIRCLE}M15 25l6 6 12-13",
    "yellow": "M24 3l21 21-21 21L3 24zM24 15v11M24 33v.1",
    "orange": "M24 5l21 37H3zM24 19v10M24 35.5v.1",
    "red": "M26 6H7v36h19M18 24h26M34 14l10 10-10 10",
    "unknown": f"{_CIRCLE}M18 19a6 6 0 1 1 9 5.2c-2 1.2-3 2-3 4M24 35v.1",
    "stale": f"{_CIRCLE}M24 13v12l7 5",
}
_MEANINGS: dict[Pattern, str] = {
    "evacuation": "red.headline",
    "warning": "orange.headline",
    "all-clear": "all-clear",
    "drill": "drill.headline",
}


def sections(visit: Visit, glance: Glance | None) -> list[Markup]:
    sounds = any(relay.action == "sound" for relay in visit.site.relays.values())
    return [*standing(visit, glance), *([_siren(visit)] if sounds else [])]


def standing(visit: Visit, glance: Glance | None) -> list[Markup]:
    """Stale or not, both are sent: the phone must be able to change over by itself."""
    say = visit.say
    warned = glance is not None and RANK[glance.state.level] >= RANK["yellow"]
    stale = tag(
        f"div.card.outdated{'.brief' * warned}",
        tag("div.sign", _symbol("stale"), tag("h2", say("stale.headline"))),
        tag(
            "div.advice",
            tag("p", say("stale.text")),
            tag("p", tag("strong", say("stale.warning" if warned else "stale.action"))),
            tag("p.reload", tag("a", say("stale.reload"), href=visit.link())),
        ),
    )
    level = [_level(visit, glance), *_notices(visit, glance)] if glance else []
    updated = drill = None
    if glance and glance.drill is not None:
        began = visit.local(glance.drill, "%H:%M")
        drill = _notice(say("drill.headline"), say("drill.text", time=began))
    if glance:
        time = visit.local(glance.state.time, "%Y-%m-%d %H:%M:%S")
        updated = f"{say('updated', time=time)} ({visit.site.timezone.key})"
    return [
        tag(
            "section",
            tag("div.when-stale", stale),
            tag("div.when-fresh", drill),  # on a stale page, the next siren may be real
            tag("div" if warned else "div.when-fresh", level),
            id="level",
            aria_live="assertive",
        ),
        tag("section.soft", updated, id="updated"),
    ]


def _level(visit: Visit, glance: Glance) -> Markup:
    say, level, since = visit.say, glance.state.level, glance.state.since
    words = tag(
        "div",
        tag("p.name", say(f"{level}.name")),
        tag("h2", say(f"{level}.headline")),
        tag("p.since", say("since", time=visit.local(since))) if since else None,
    )
    advice = tag("div.advice", tag("h3", say("action")), tag("p", say(f"{level}.action")))
    return tag(f"div.card.{level}", tag("div.sign", _symbol(level), words), advice)


def _notices(visit: Visit, glance: Glance) -> Iterator[Markup]:
    say, state = visit.say, glance.state

    if state.silenced_until and RANK[state.level] >= RANK["yellow"]:
        yield _notice(say("silenced.headline"), say("silenced.text"))
    if glance.blind and state.level not in ("unknown", "red"):
        yield _notice(say("unknown.headline"), say("blind.text"))
    if any(fault.fault.startswith("relay ") for fault in state.faults):
        yield _notice(say("broken.headline"), say("broken.text"))
    if state.maintenance:
        masked = (
            say("maintenance.text", sensor=work.sensor, time=visit.local(work.until))
            for work in state.maintenance
        )
        yield _notice(say("maintenance.headline"), *masked)


def _notice(headline: str, *texts: str) -> Markup:
    return tag("div.notice", tag("h3", headline), (tag("p", text) for text in texts))


def _siren(visit: Visit) -> Markup:
    say = visit.say
    rows = (
        tag(
            "li",
            _blasts(pattern),
            tag("div", tag("strong", say(meaning)), tag("p.soft", say(f"siren.{pattern}"))),
        )
        for pattern, meaning in _MEANINGS.items()
    )
    return tag("section.panel", tag("h2", say("siren")), tag("ul.patterns", rows), id="siren")


def _blasts(pattern: Pattern) -> Markup:
    """The first 26 seconds, to scale."""
    bars = (
        tag("rect", x=start, width=min(length, 26), height=4, rx=0.5)
        for start, length in BURSTS[pattern]
    )
    return tag(f"svg.{pattern}", bars, viewBox="0 0 26 4", aria_hidden="true")


def _symbol(name: str) -> Markup:
    return tag("svg.symbol", tag("path", d=_SYMBOLS[name]), viewBox="0 0 48 48", aria_hidden="true")
