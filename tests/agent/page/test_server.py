import json
import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from types import SimpleNamespace

import pytest

from agent.page import frame, listener, lookout
from agent.page.server import PageServer
from agent.ports import Trouble
from agent.site_file import load_setup
from rules.times import HOUR, MINUTE
from tests.agent.page.serving import Served, page_for, served, without_waiting
from tests.rig import free_port, wait_for


@pytest.fixture(autouse=True)
def quick(monkeypatch):
    without_waiting(monkeypatch)


def exchange(station, request):
    with socket.create_connection(station.address, 20) as connection:
        connection.sendall(request)
        return connection.recv(100)


def test_the_level_comes_with_advice_and_the_sites_own_time(station):
    text = station.shows("Nothing unusual")
    assert "Updated 2027-03-01 08:02:00 (Asia/Shanghai)" in text
    assert "Three blasts of five seconds" in text
    station.rig.command("raise")
    assert "Go to safe ground at once" in station.shows("Leave now · Hillside")


def test_a_drill_is_still_explained_after_its_siren_but_never_beside_a_real_alarm(station):
    station.rig.command("drill")
    station.rig.advance(2 * MINUTE)
    station.shows("The siren at 08:02 was a drill")
    station.rig.command("raise")
    assert "was a drill" not in station.shows("Go to safe ground at once")


def test_a_masked_station_is_not_shown_as_safe(station):
    station.rig.command("maintenance", sensors=("EX",), duration=HOUR)
    text = station.shows("Sensor EX cannot raise an alarm until 2027-03-01 09:02")
    assert "This does not mean that it is safe" in text
    assert "Nothing unusual" not in text
    station.rig.command("raise", level="yellow")
    station.shows("The danger may be greater than shown")


def test_a_silenced_or_broken_siren_is_not_taken_for_an_all_clear(station):
    station.rig.command("raise")
    station.rig.command("silence")
    station.shows("The siren has been silenced")
    station.rig.daemon.ask(lambda s: s.hear(Trouble("relay siren", "no answer")))
    station.shows("may not work")


@pytest.mark.parametrize(
    ("path", "accepted", "language"),
    [
        ("/", "zh-CN,zh;q=0.9,en;q=0.8", "zh-CN"),
        ("/", "fr, zh-Hant-TW;q=0.5", "zh-CN"),
        ("/", "en-GB", "en"),
        ("/", "fr", "zh-CN"),
        ("/?lang=en", "zh", "en"),
        ("/?lang=%3Cb%3E", "en", "en"),
    ],
)
def test_the_switch_outranks_the_browser_and_the_browser_the_site(
    tmp_path, path, accepted, language
):
    with served(tmp_path, page="language: zh") as station:
        assert station.tree(path, Accept_Language=accepted).get("lang") == language


def test_the_engineer_sees_rules_their_nearness_and_history(tmp_path):
    rules = "rules: [{name: far, level: orange, when: [EX.displacement >= 400]}]"
    with served(tmp_path, more=rules) as station:
        station.rig.command("raise", by="Patrol", note="cracks")
        station.shows("Patrol: raised red", "/engineer")
        tree = station.tree("/engineer?span=7d&sensor=nobody")
        [condition] = station.rig.status.rules[0].conditions
        assert condition.text in tree.get_element_by_id("rules").text_content()
        assert "Raised by Patrol: cracks" in tree.get_element_by_id("reasons").text_content()
        assert float(tree.find(".//progress").get("value")) == condition.share
        assert len(tree.findall(".//figure")) == 2


def test_status_json_is_the_stations_status_without_what_may_be_secret(station):
    station.rig.daemon.ask(lambda s: s.hear(Trouble("site file", "line 3: password: hunter2")))
    status = json.loads(station.get("/status.json").text)
    assert (status["level"], status["token"]) == ("green", "")
    assert [fault["fault"] for fault in status["faults"]] == ["site file"]
    for path in ("/", "/engineer", "/status.json"):
        assert "hunter2" not in station.get(path).text


def test_it_is_read_only_and_serves_no_other_file(station):
    assert station.get(method="POST").status == 405
    assert station.get("/languages/en.txt").status == 404
    reply = station.get(method="HEAD")
    assert (reply.status, reply.text, reply.headers["Cache-Control"]) == (200, "", "no-store")
    assert reply.headers["Content-Security-Policy"].startswith("default-src 'none'")


def test_on_loopback_it_answers_only_to_loopback_names(station):
    assert station.get(Host="localhost:9000").status == 200  # as through an SSH tunnel
    assert station.get(Host="127.0.0.1.example").status == 421


def test_malformed_and_oversized_requests_are_refused(station):
    assert b" 400 " in exchange(station, b"\xff\x00 hello\r\n\r\n")
    assert b" 431 " in exchange(station, b"GET /".ljust(listener.MAX_REQUEST + 1, b"a"))


def test_connections_that_say_nothing_are_bounded_and_time_out(station, monkeypatch):
    monkeypatch.setattr(listener, "REQUEST_S", 0.5)
    before = threading.active_count()
    with ExitStack() as stack:
        for _ in range(2 * listener.MAX_CONNECTIONS):
            stack.enter_context(socket.create_connection(station.address))
        time.sleep(0.1)
        assert threading.active_count() - before <= listener.MAX_CONNECTIONS + 2
        assert station.get().status == 200


def test_a_village_reloading_asks_the_loop_once(station, monkeypatch):
    monkeypatch.setattr(lookout, "GLANCE_S", 600)
    asked = []

    def ask(question, timeout):
        asked.append(question)
        return station.rig.daemon.ask(question)

    with closing(page_for(station.rig.site, ask)) as page, ThreadPoolExecutor(50) as phones:
        busy = Served(station.rig, page)
        assert {reply.status for reply in phones.map(busy.get, ["/"] * 200)} == {200}
    assert len(asked) == 1


def test_a_hung_loop_makes_the_page_stale_and_keeps_its_last_warning(station, monkeypatch):
    station.rig.command("raise")
    station.shows("Go to safe ground at once")
    monkeypatch.setattr(lookout, "LOOP_WAIT_S", 0.05)
    monkeypatch.setattr(frame, "STALE_AFTER", 200)
    with station.hung():
        wait_for(lambda: "stale" in station.tree().body.classes)
        assert station.tree().findtext(".//title").startswith("Leave now · This page is out of")
        assert station.get("/status.json").status == 503
        station.shows("This cannot be read just now", "/engineer")


def test_a_page_that_never_heard_from_its_loop_is_stale(station, monkeypatch):
    monkeypatch.setattr(lookout, "LOOP_WAIT_S", 0.05)
    with station.hung():
        reply = station.get()
    assert reply.status == 503
    assert '<body class="residents stale">' in reply.text
    assert "Nothing unusual" not in reply.text


def test_a_stalled_card_costs_only_the_history(station, monkeypatch):
    release = threading.Event()
    read_store = lookout.read_store
    monkeypatch.setattr(lookout, "read_store", lambda path: release.wait() and read_store(path))
    text = station.shows("This cannot be read just now", "/engineer")
    release.set()
    assert "Nothing unusual" in text
    assert "EX.displacement" in text


def test_a_corrupt_database_gives_no_history(tmp_path):
    (tmp_path / "station.db").write_bytes(b"not a database" * 100)
    assert lookout.Lookout(None).history(tmp_path / "station.db") is None


def test_a_bad_text_file_does_not_stop_the_page(station, tmp_path):
    (tmp_path / "en.txt").write_text("nonsense")
    site = tmp_path / "other.yaml"
    site.write_text(station.rig.site.read_text().replace("'off',", "'off', texts: ."))
    with closing(page_for(site, station.rig.daemon.ask)) as page:
        Served(station.rig, page).shows("Nothing unusual")


def test_a_port_in_use_is_an_oserror_and_is_free_after_close(station):
    setup = load_setup(station.rig.site)
    page = replace(setup.site.page, listen=f"127.0.0.1:{station.address[1]}")
    setup = replace(setup, site=replace(setup.site, page=page))
    with pytest.raises(OSError, match="in use"):
        PageServer(setup, station.rig.daemon.ask)
    station.get()
    station.page.close()
    with closing(PageServer(setup, station.rig.daemon.ask)):
        assert station.get().status == 200


def test_the_daemon_serves_the_page_at_the_address_in_its_site_file(station):
    site, listen = station.rig.site, f"127.0.0.1:{free_port()}"
    site.write_text(site.read_text().replace("'off'", f"'{listen}'"))
    station.rig.daemon.reload()
    wait_for(lambda: station.rig.daemon.page)

    def answers():
        with suppress(ConnectionError):  # it may be opened a second time
            return Served(station.rig, SimpleNamespace(url=f"http://{listen}/")).get().text

    assert "Nothing unusual" in wait_for(answers)


def test_the_page_loads_no_web_machinery():
    code = "import sys, agent.page.server; print({'http.server', 'html'} & sys.modules.keys())"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
