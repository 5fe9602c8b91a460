import re
import sys
from contextlib import closing

import pytest
from hypothesis import given
from hypothesis import strategies as st
from lxml import etree

from agent import cap
from agent.page.texts import load_texts
from agent.site import Page, Site
from agent.store.rows import latest_events
from agent.store.schema import read_store
from rules.levels import RANK
from tests.agent.page.serving import MARKUP, served
from tests.rig import START, wait_for


@pytest.fixture(scope="module")
def valid(data):
    """Parses a message that the OASIS schema accepts."""
    schema = etree.XMLSchema(file=str(data / "cap" / "CAP-v1.2.xsd"))
    return lambda xml: etree.fromstring(xml, etree.XMLParser(schema=schema))


def texts(message, name):
    return [element.text for element in message.iter(f"{{*}}{name}")]


def reference(message):
    return ",".join(texts(message, name)[0] for name in ("sender", "identifier", "sent"))


def test_a_running_station_alerts_updates_cancels_and_drills(tmp_path, valid, broker, subscriber):
    more = (
        f"mqtt: {{url: '{broker.url}'}}\n"
        'area: {name: "滑坡 <b>\\x07]]>", latitude: 29.5, longitude: -0.00001}\n'
    )
    with served(tmp_path, MARKUP, more=more) as station:
        station.rig.command("raise", level="orange", by="A\x00<b>", note="\x1b[31m & \ufffe")
        station.rig.command("raise", level="red")
        station.rig.command("clear")
        station.rig.command("drill", by=MARKUP)
        wait_for(lambda: len(set(subscriber.payloads("cap"))) == 4)
    sent = list(dict.fromkeys(subscriber.payloads("cap")))
    alert, update, cancel, drill = messages = [valid(payload) for payload in sent]
    assert [(*texts(m, "msgType"), *texts(m, "status")) for m in messages] == [
        ("Alert", "Actual"),
        ("Update", "Actual"),
        ("Cancel", "Actual"),
        ("Alert", "Exercise"),
    ]
    assert texts(alert, "references") == texts(drill, "references") == []
    assert texts(update, "references") == [reference(alert)]
    assert texts(cancel, "references") == [f"{reference(alert)} {reference(update)}"]
    assert texts(update, "language") == ["en", "zh-CN"]
    assert texts(update, "headline") == [
        "Landslide warning · Red · Leave now",
        "滑坡预警 · 红色预警 · 立即撤离",
    ]
    assert texts(update, "responseType") == ["Evacuate"] * 2
    assert texts(alert, "senderName") == [MARKUP] * 2
    assert texts(alert, "areaDesc") == ["滑坡 <b> ]]>"] * 2
    assert texts(alert, "circle") == ["29.500000,-0.000010 0.500"] * 2
    assert texts(drill, "headline")[1].startswith("演练")
    assert texts(drill, "instruction")[0].startswith("This is only a drill")
    assert texts(drill, "note")
    with closing(read_store(tmp_path / "site-data" / "station.db")) as db:
        assert [event.body.encode() for event in latest_events(db, ["cap"])] == sent


@given(st.text(min_size=1), st.text(st.characters()), st.sampled_from(list(RANK)))
def test_any_name_and_reason_give_a_valid_message(valid, name, reason, level):
    alert = cap.alert(Site(station=name, sensors={}), "1", START + 500, level, [reason])
    message = valid(alert.xml.encode())
    assert not re.search(r"[\s,<&]", texts(message, "sender")[0])  # section 3.2.1
    assert texts(message, "sent") == ["2027-03-01T00:00:00-00:00"]  # section 3.3.2
    assert alert.reference == reference(message)


def test_a_sites_own_texts_are_used_without_opening_a_file(tmp_path, valid):
    (tmp_path / "es.txt").write_text("name = Español\nred.action = Vaya a la <escuela>")
    page = Page(texts=tmp_path, language="es")
    load_texts(page)
    site = Site(station="test", sensors={}, page=page)
    opened = []
    sys.setprofile(lambda _, event, call: event == "c_call" and opened.append(call.__name__))
    try:
        alert = cap.alert(site, "1", START, "red", [])
    finally:
        sys.setprofile(None)
    assert not {"open", "listdir", "scandir", "stat"} & {*opened}
    assert texts(valid(alert.xml), "language") == ["es", "en", "zh-CN"]
    assert texts(valid(alert.xml), "instruction")[0] == "Vaya a la <escuela>"


def test_texts_that_could_not_be_read_leave_the_built_in_ones(tmp_path, valid):
    site = Site(station="test", sensors={}, page=Page(texts=tmp_path / "gone", language="es"))
    message = valid(cap.alert(site, "1", START, "red", []).xml)
    assert texts(message, "language") == ["en", "zh-CN"]
