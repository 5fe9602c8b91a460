"""Alarms in the OASIS Common Alerting Protocol 1.2, for systems that relay public warnings."""

import re
from collections.abc import Sequence
from typing import Literal, NamedTuple
from urllib.parse import quote
from xml.etree.ElementTree import Element, SubElement, tostring

from agent.site import Site
from rules.levels import Level
from rules.times import moment

_NAMESPACE = "urn:oasis:names:tc:emergency:cap:1.2"
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


class _Meaning(NamedTuple):
    response: str
    urgency: str
    severity: str
    certainty: str
    headline: str


_MEANINGS: dict[Level, _Meaning] = {
    "red": _Meaning("Evacuate", "Immediate", "Extreme", "Likely", "Leave now"),
    "orange": _Meaning("Prepare", "Expected", "Severe", "Possible", "Be ready to leave"),
    "yellow": _Meaning("Monitor", "Future", "Moderate", "Possible", "Watch"),
    "unknown": _Meaning("Monitor", "Unknown", "Unknown", "Unknown", "The station cannot see"),
    "green": _Meaning("AllClear", "Past", "Minor", "Unlikely", "Nothing unusual"),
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
    """An Alert, or with `references` an Update; at green, a Cancel."""
    meaning = _MEANINGS[level]
    sender = f"slopewatch.{quote(site.station, safe='')}"  # no spaces, commas, < or & (3.2.1)
    sent = moment(time).strftime("%Y-%m-%dT%H:%M:%S-00:00")  # how section 3.3.2 spells UTC
    root = Element("alert", xmlns=_NAMESPACE)
    _fill(
        root,
        identifier=identifier,
        sender=sender,
        sent=sent,
        status=status,
        msgType="Cancel" if level == "green" else "Update" if references else "Alert",
        scope="Public",
        references=" ".join(references),
    )
    info = _fill(
        SubElement(root, "info"),
        language="en",
        category="Geo",
        event="Landslide",
        responseType=meaning.response,
        urgency=meaning.urgency,
        severity=meaning.severity,
        certainty=meaning.certainty,
        senderName=site.station,
        headline=f"{'Drill. ' * (status == 'Exercise')}{level.title()}: {meaning.headline}",
        description="\n".join(reasons),
    )
    area = site.area
    placed = area.latitude is not None
    circle = f"{area.latitude:f},{area.longitude:f} {area.radius_km:g}" if placed else ""
    _fill(SubElement(info, "area"), areaDesc=area.name or site.station, circle=circle)
    return Alert(tostring(root, encoding="unicode"), f"{sender},{identifier},{sent}")


def _fill(parent: Element, **children: str) -> Element:
    for tag, text in children.items():
        if text:
            SubElement(parent, tag).text = _NOT_XML.sub(" ", text)
    return parent
