"""What both views have around them: the heading, the switches, and the age of what they show."""

import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from urllib.parse import urlencode

from agent.page.lookout import Glance
from agent.page.markup import Markup, tag
from agent.page.texts import Language, Texts
from agent.site import Site
from rules.times import SECOND, moment, parse_time

STALE_AFTER = 30 * SECOND  # page.css has the same, for a browser without scripts


@dataclass(frozen=True)
class Visit:
    view: str  # its address, relative so that a proxy can serve the page under any path
    query: Mapping[str, str]
    site: Site
    texts: Texts
    say: Language

    def link(self, **changes: str | None) -> str:
        query = {key: value for key, value in {**self.query, **changes}.items() if value}
        return f"{self.view}?{urlencode(query)}".removesuffix("?")

    def local(self, when: int | str, form: str = "%Y-%m-%d %H:%M") -> str:
        stamp = parse_time(when) if isinstance(when, str) else when
        return moment(stamp, self.site.timezone).strftime(form)


def document(visit: Visit, glance: Glance | None, sections: Iterable[Markup]) -> str:
    say, site = visit.say, visit.site
    age = round((time.monotonic() - glance.taken_s) * SECOND) if glance else STALE_AFTER
    level = glance.state.level if glance else "unknown"
    place = site.area.name or site.station
    title = f"{say(f'{level}.headline')} · {place}"
    warning = f"{say(f'{level}.headline')} · " * (level not in ("green", "unknown"))
    stale_title = f"{warning}{say('stale.headline')} · {place}"
    stale = age >= STALE_AFTER
    head = tag(
        "head",
        tag("meta", charset="utf-8"),
        tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        tag("title", stale_title if stale else title),
        tag("link", rel="icon", href="icon.svg"),
        tag("link", rel="stylesheet", href="page.css"),
        tag("script", src="page.js", defer=""),
    )
    switches = (
        choice(each("name"), visit.link(lang=each.tag), each is say, lang=each.tag)
        for each in sorted(visit.texts, key=lambda each: each.tag)
    )
    header = tag(
        "header",
        tag("div", tag("p.soft", say("title")), tag("h1", place)),
        tag("nav.choices", switches),
    )
    main = tag(
        "main",
        sections,
        data_age=age,
        data_stale_after=STALE_AFTER,
        data_title=title,
        data_stale_title=stale_title,
    )
    view, other = ("residents", "engineer") if visit.view == "./" else ("engineer", "residents")
    address = "engineer" if other == "engineer" else "./"
    chosen = f"?lang={say.tag}" * ("lang" in visit.query)
    footer = tag("footer", tag("a", say(other), href=address + chosen), tag("span", "Slopewatch"))
    body = tag(f"body.{view}{'.stale' * stale}", header, main, footer)
    return f"<!doctype html>{tag('html', head, body, lang=say.tag, dir='auto')}"


def choice(text: str, address: str, chosen: bool, lang: str | None = None) -> Markup:
    return tag("a", text, href=address, lang=lang, aria_current="true" if chosen else None)
