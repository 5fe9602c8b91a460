"""The fleet page of a running hub, in Chromium."""

import os
from base64 import b64encode
from http.client import HTTPConnection
from math import sin
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright
from prometheus_client.parser import text_string_to_metric_families

from agent.messages import encode_rows, topic
from agent.status import FaultState, MaintenanceState, SensorState
from agent.store.rows import Row
from miner.hub import keys
from miner.hub.service import Hub
from rules.errors import BadInput
from rules.readings import Reading
from rules.times import HOUR, MINUTE
from tests.miner.hub.centre import WET, Webhook, archived, event, now, running, state
from tests.rig import free_port, wait_for

MARKUP = "<img src=x onerror=alert(1)>"
PASSWORD = "correct horse battery"

expect.set_options(timeout=20_000)


@pytest.fixture(scope="module")
def browser(program):
    with sync_playwright() as playwright:
        quiet = ["--disable-gpu", "--disable-quic", "--disable-background-networking"]
        yield playwright.chromium.launch(executable_path=program("chromium"), args=quiet)


@pytest.fixture
def port():
    return free_port()


@pytest.fixture
def page(browser, port):
    with browser.new_context(base_url=f"http://127.0.0.1:{port}") as context:
        yield context.new_page()


def get(port, path="/", **headers):
    connection = HTTPConnection("127.0.0.1", port, timeout=30)
    connection.request("GET", path, headers={k.replace("_", "-"): v for k, v in headers.items()})
    response = connection.getresponse()
    return response.status, response.read().decode()


def picture(page, name):
    if folder := os.environ.get("SCREENSHOTS"):
        page.screenshot(path=Path(folder) / f"{name}.png", full_page=True)


def test_the_gravest_come_first_and_a_station_s_words_stay_text(centre, page, port):
    names = ("calm", "gone", "north", MARKUP, "works")
    listen = {"listen": f"127.0.0.1:{port}"}
    calm, gone, north, odd, works = running(centre, *names, page=listen, offline_after="1s")
    sensors = {"E": SensorState("displacement", True, None, 1.0, "mm")}
    sensors |= {"R": SensorState("rain", False, None, None, "mm")}
    reasons = ("E moves 142 mm/day (>= 50), and is speeding up",)
    calm.say("slopewatch/calm/state", state("calm"))
    gone.say("slopewatch/gone/state", state("gone"))
    gone.say("slopewatch/gone/online", "false")
    north.say("slopewatch/north/state", state("north", "red", reasons=reasons, sensors=sensors))
    north.say("slopewatch/north/alarm", event("north", "alarm", 1, level="red", reasons=[]).body)
    drill = event("north", "command", 2, ok=True, action="drill", summary=MARKUP)
    north.say("slopewatch/north/event", drill.body)
    odd.say(topic(MARKUP, "state"), state(MARKUP, "yellow", reasons=(MARKUP,)))
    more = {"faults": (FaultState("R", "R does not answer", "2027"),), "drill": True}
    masked = (MaintenanceState("E", "2027", "Bo", ""),)
    works.say("slopewatch/works/state", state("works", maintenance=masked, **more))
    steps = [n for n in range(280) if not 100 < n < 130]
    taken = [("E", n, n**3 / 1e5) for n in steps] + [("R", n, max(sin(n / 20), 0)) for n in steps]
    rows = [
        Row(1, seq, sensor, Reading(now() - 70 * HOUR + n * 15 * MINUTE, value, 15 * MINUTE))
        for seq, (sensor, n, value) in enumerate(taken, 1)
    ]
    north.say("slopewatch/north/readings", encode_rows(rows))
    wait_for(lambda: centre.hub.stations["gone"].silent and archived(centre.slopes["north"].folder))
    hosts = set()
    page.on("request", lambda request: hosts.add(request.url.split("/")[2]))

    page.goto("/")
    expect(page.locator("#stations a")).to_have_text(["north", MARKUP, "gone", "works", "calm"])
    expect(page.locator("#stations .mark")).to_have_text(["silent", "drill", "maintenance"])
    assert page.locator("img").count() == 0
    picture(page, "fleet")
    page.set_viewport_size({"width": 360, "height": 640})
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    picture(page, "phone")
    page.set_viewport_size({"width": 1280, "height": 720})
    page.get_by_role("link", name=MARKUP).click()
    expect(page.locator("h1")).to_have_text(MARKUP)
    page.goto("/station?name=north")
    assert page.locator("path.line").get_attribute("d").count("M") == 2  # it breaks at the gap
    expect(page.locator("#history tr").first).to_contain_text(f"drill {MARKUP}")
    assert (page.locator("img").count(), hosts) == (0, {f"127.0.0.1:{port}"})
    picture(page, "station")

    families = text_string_to_metric_families(get(port, "/metrics")[1])
    levels = next(each for each in families if each.name == "slopewatch_station_level").samples
    by_name = {sample.labels["station"]: sample.value for sample in levels}
    assert [by_name[name] for name in names] == [0, 1, 4, 2, 0]


def test_the_page_follows_a_real_station_and_says_when_the_hub_is_gone(centre, page, port):
    centre.create(page={"listen": f"127.0.0.1:{port}"})
    north = centre.enroll("north", rules=WET)
    centre.start_broker()
    page.clock.install()
    with Hub(centre.file) as hub:
        assert hub.listening.wait(30)
        centre.start(north)
        page.goto("/")
        north.rig.command("raise", level="orange")
        centre.until(lambda: (said := hub.stations["north"].state) and said.confirmed)
        page.clock.fast_forward(5000)
        page.get_by_label("Your name").fill("Bo")
        page.get_by_role("button", name="Acknowledge").click()
        expect(page.locator("#stations")).to_contain_text("Acknowledged by Bo")
        wait_for(lambda: north.rig.status.acknowledged_by == "Bo (key of the hub)")
    page.clock.fast_forward(5000)
    expect(page.get_by_role("alert")).to_contain_text("out of date")


def test_without_a_login_only_loopback_s_own_name_is_served(centre, port):
    running(centre, "north", page={"listen": f"127.0.0.1:{port}"})
    assert get(port)[0] == get(port, Host="localhost:9")[0] == 200
    for path in ("/", "/metrics", "/station?name=north"):
        assert get(port, path, Host=f"rebound.example:{port}")[0] == 403
        assert get(port, path, X_Forwarded_For="192.0.2.1")[0] == 403
    assert get(port, "/station?name=../north")[0] == 404


def test_a_page_for_other_machines_does_not_start_without_a_login(centre, port):
    centre.create(page={"listen": f"127.0.0.1:{port}", "url": "https://fleet.example"})
    with pytest.raises(BadInput, match="needs a login"), Hub(centre.file):
        pass


def test_a_login_is_needed_and_forged_requests_do_nothing(centre, page, port):
    (north,) = running(centre, "north", page={"listen": f"127.0.0.1:{port}"})
    keys.add_login(centre.file, "ada", PASSWORD)
    north.say("slopewatch/north/state", state("north", "orange"))
    wait_for(lambda: centre.hub.stations["north"].awaits_ack)
    basic = b64encode(f"ada:{PASSWORD}".encode()).decode()
    assert get(port, "/metrics")[0] == 401
    assert get(port, "/metrics", Authorization=f"Basic {basic}")[0] == 200

    def log_in(name, password):
        page.get_by_label("Name").fill(name)
        page.get_by_label("Password").fill(password)
        page.get_by_role("button", name="Log in").click()

    def token():
        return page.locator("[name=token]").first.input_value()

    form = {"station": "north", "alarm": "000000000abc-1", "by": "Mallory"}
    page.goto("/station?name=north")
    anonymous = token()
    assert page.request.post("/acknowledge", form=form | {"token": anonymous}).url.endswith("login")
    log_in("ada", "a wrong password")
    expect(page.get_by_role("alert")).to_contain_text("wrong")
    picture(page, "login")
    log_in("ada", PASSWORD)
    expect(page.locator("#stations")).to_contain_text("north")
    for forged in ({}, {"token": anonymous}):
        assert page.request.post("/acknowledge", form=form | forged).status == 403

    # Another site on this machine, whose request carries the cookie and even the token.
    fields = "".join(
        f'<input name="{k}" value="{v}">' for k, v in (form | {"token": token()}).items()
    )
    elsewhere = centre.stack.enter_context(Webhook())
    tab = page.context.new_page()
    tab.goto(f"http://127.0.0.1:{elsewhere.server_port}/")
    tab.set_content(
        f'<form method=post action="{page.url}acknowledge">{fields}<button>Win</button>'
    )
    tab.get_by_role("button").click()
    expect(tab.locator("h1")).to_have_text("Forbidden")
    assert centre.hub.stations["north"].awaits_ack

    page.get_by_role("button", name="Acknowledge").click()
    assert wait_for(lambda: north.bodies("command"))[0]["command"]["by"] == "ada"
    keys.add_login(centre.file, "ada", PASSWORD.upper())
    page.goto("/")
    expect(page.locator("h1")).to_have_text("Log in")
    guess = {"name": "bo", "password": PASSWORD, "token": token()}
    assert [page.request.post("/login", form=guess).status for _ in range(6)] == [401] * 5 + [429]
