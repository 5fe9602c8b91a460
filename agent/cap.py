"""Alarms in the OASIS Common Alerting Protocol 1.2, for systems that relay public warnings."""

import re
from collections.abc import Sequence
from typing import Literal, NamedTuple
from urllib.parse import quote
from xml.etree.ElementTree import Element, SubElement, tostring

from agent.page.texts import Language, texts_in_force
from agent.site import Site
from rules.levels import Level
from rules.times import moment

HEADLINE = 160  # characters: the target that section 3.2.2 suggests

_NAMESPACE = "urn:oasis:names:tc:emergency:cap:1.2"
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


class _Meaning(NamedTuple):
    response: str
    urgency: str
    severity: str
    certainty: str


_MEANINGS: dict[Level, _Meaning] = {
    "red": _Meaning("Evacuate", "Immediate", "Extreme", "Likely"),
    "orange": _Meaning("Prepare", "Expected", "Severe", "Possible"),
    "yellow": _Meaning("Monitor", "Future", "Moderate", "Possible"),
    "unknown": _Meaning("Monitor", "Unknown", "Unknown", "Unknown"),
    "green": _Meaning("AllClear", "Past", "Minor", "Unlikely"),
}


class Alert(NamedTuple):
    xml: str
    reference: str  # how later messages name this one


def alert(
    site: Site,
    identifier: str,
    time: int,
    level: Level,
    reasons: Sequence[str],
    references: Sequence[str] = (),
    status: Literal["Actual", "Exercise"] = "Actual",
) -> Alert:
    """An Alert, or with `references` an Update; at green, a Cancel. It touches no file."""
    sender = f"slopewatch.{quote(site.station, safe='')}"  # no spaces, commas, < or & (3.2.1)
    sent = moment(time).strftime("%Y-%m-%dT%H:%M:%S-00:00")  # how section 3.3.2 spells UTC
    drill = status == "Exercise"
    root = Element("alert", xmlns=_NAMESPACE)
    _fill(
        root,
        identifier=identifier,
        sender=sender,
        sent=sent,
        status=status,
        msgType="Cancel" if level == "green" else "Update" if references else "Alert",
        scope="Public",
        note=f"Drill {identifier}" if drill else "",  # an exercise is named here (3.2.1)
        references=" ".join(references),
    )
    for say in texts_in_force(site.page):
        root.append(_info(site, say, level, reasons, drill))
    return Alert(tostring(root, encoding="unicode"), f"{sender},{identifier},{sent}")


def _info(site: Site, say: Language, level: Level, reasons: Sequence[str], drill: bool) -> Element:
    meaning, area = _MEANINGS[level], site.area
    headline = f"{say('title')} · {say(f'{level}.name')} · {say(f'{level}.headline')}"
    if drill:
        headline = f"{say('drill.headline')} · {headline}"
    info = _fill(
        Element("info"),
        language=say.tag,
        category="Geo",
        event=say("event"),
        responseType=meaning.response,
        urgency=meaning.urgency,
        severity=meaning.severity,
        certainty=meaning.certainty,
        senderName=site.station,
        headline=headline[:HEADLINE],
        description="\n".join(reasons),
        instruction=say("drill.action" if drill else f"{level}.action"),
    )
    placed = area.latitude is not None
    circle = f"{area.latitude:f},{area.longitude:f} {area.radius_km:.3f}" if placed else ""
    _fill(SubElement(info, "area"), areaDesc=area.name or site.station, circle=circle)
    return info


def _fill(parent: Element, **children: str) -> Element:
    for tag, text in children.items():
        if text:
            SubElement(parent, tag).text = _NOT_XML.sub(" ", text)
    return parent
