import json

import pytest
from playwright.sync_api import expect, sync_playwright

from agent.page import lookout
from tests.agent.page.serving import MARKUP, served, without_waiting

PHONE, DESKTOP = {"width": 320, "height": 640}, {"width": 1280, "height": 800}
QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking"]

expect.set_options(timeout=20_000)


@pytest.fixture(autouse=True)
def quick(monkeypatch):
    without_waiting(monkeypatch)


@pytest.fixture(scope="module")
def browser(program):
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program("chromium"), args=QUIET)


@pytest.fixture
def phone(browser):
    """Its clock is years wrong, and the test can wind it on."""
    with browser.new_context(viewport=PHONE, locale="en-GB") as context:
        context.clock.install(time="2001-01-01")
        yield context.new_page()


def contrast(element):
    """The ratio of WCAG 2."""

    def luminance(colour):
        parts = (int(part) / 255 for part in colour[4:-1].split(","))
        linear = (c / 12.92 if c <= 0.04045 else ((c + 0.055) / 1.055) ** 2.4 for c in parts)
        return sum(w * c for w, c in zip((0.2126, 0.7152, 0.0722), linear, strict=True))

    style = "e => [getComputedStyle(e).color, getComputedStyle(e).backgroundColor]"
    dark, light = sorted(map(luminance, element.evaluate(style)))
    return (light + 0.05) / (dark + 0.05)


@pytest.mark.parametrize("size", [PHONE, DESKTOP], ids=["phone", "desktop"])
@pytest.mark.parametrize(("locale", "leave"), [("en-US", "Leave now"), ("zh-CN", "立即撤离")])
def test_both_views_fit_and_markup_stays_text(browser, tmp_path, size, locale, leave):
    rule = {"name": MARKUP, "level": "yellow", "when": ["EX.displacement > -1"]}
    with (
        served(tmp_path, MARKUP, more=f"rules: [{json.dumps(rule)}]") as station,
        browser.new_context(viewport=size, locale=locale) as context,
    ):
        station.rig.command("raise", by=MARKUP, note=MARKUP)
        page, complaints, fetched = context.new_page(), [], []
        for event in ("console", "pageerror", "dialog"):
            page.on(event, lambda complaint: complaints.append(complaint))
        page.on("request", lambda request: fetched.append(request.url))
        for view in ("", "engineer"):
            page.goto(station.url + view)
            expect(page.locator(".card.red h2")).to_have_text(leave)
            expect(page.locator("h1")).to_have_text(MARKUP)
            assert page.title() == f"{leave} · {MARKUP}"
            assert page.locator("img, body script").count() == 0
            assert page.evaluate("document.documentElement.scrollWidth") <= size["width"]
        expect(page.locator(".rule strong")).to_have_text(MARKUP)
        expect(page.locator("#reasons")).to_contain_text(f"Rule '{MARKUP}'")
        assert not complaints
        assert all(url.startswith(station.url) for url in fetched)


def test_each_level_arrives_by_itself_with_its_own_symbol_and_good_contrast(station, phone):
    phone.goto(station.url)
    symbols = set()
    for level in ("green", "unknown", "yellow", "orange", "red"):
        if level == "unknown":
            station.rig.command("maintenance", sensors=("EX",))
        elif level != "green":
            station.rig.command("raise", level=level)
        station.shows(f"{level.title()}")
        phone.clock.fast_forward(5000)
        card = phone.locator(f".card.{level}")
        expect(card.locator("h2")).to_be_in_viewport()
        assert contrast(card) >= 4.5
        symbols.add(card.locator("path").get_attribute("d"))
    assert len(symbols) == 5


def test_the_switch_changes_the_language_of_both_views(station, phone):
    phone.goto(station.url)
    phone.get_by_text("中文").click()
    phone.get_by_text("技术人员页面").click()
    phone.get_by_role("link", name="7d").click()
    expect(phone.locator("figcaption").last).to_contain_text("速率（6h）")


def test_green_gives_way_to_the_stale_notice_and_comes_back(station, phone):
    phone.goto(station.url)
    green, notice = phone.locator(".green"), phone.get_by_text("This page is out of date")
    expect(green).to_be_visible()
    expect(notice).to_be_hidden()
    phone.context.set_offline(True)
    phone.clock.run_for(31_000)
    expect(notice).to_be_in_viewport()
    expect(green).to_be_hidden()
    assert "Nothing unusual" not in phone.title()
    phone.context.set_offline(False)
    expect(green).to_be_visible()
    expect(notice).to_be_hidden()


def test_a_stale_red_still_says_leave(station, phone):
    station.rig.command("raise")
    phone.goto(station.url)
    station.page.close()
    phone.clock.run_for(31_000)
    expect(phone.get_by_text("This page is out of date")).to_be_in_viewport()
    expect(phone.get_by_role("heading", name="Leave now")).to_be_in_viewport(ratio=1)


def test_a_stale_page_no_longer_calls_the_siren_a_drill(station, phone):
    station.rig.command("raise", level="yellow")
    station.rig.command("drill")
    phone.goto(station.url)
    expect(phone.get_by_text("was a drill")).to_be_in_viewport()
    station.page.close()
    phone.clock.run_for(31_000)
    expect(phone.get_by_text("was a drill")).to_be_hidden()


def test_a_phone_that_slept_does_not_show_its_old_green(station, phone):
    phone.goto(station.url)
    station.page.close()
    phone.clock.set_system_time("2001-01-02")  # its timers stood still meanwhile
    phone.clock.run_for(1000)
    assert phone.locator(".green").is_hidden()


def test_a_page_that_answers_for_a_hung_loop_goes_stale(station, phone, monkeypatch):
    phone.goto(station.url)
    monkeypatch.setattr(lookout, "LOOP_WAIT_S", 0.05)
    monkeypatch.setattr("agent.page.frame.STALE_AFTER", 200)
    with station.hung():
        phone.clock.fast_forward(5000)
        expect(phone.locator(".green")).to_be_hidden()


def test_a_wifi_login_page_is_not_taken_for_the_station(station, phone):
    phone.goto(station.url)
    phone.route("**/*", lambda route: route.fulfill(content_type="text/html", body="<main>Log in"))
    phone.clock.run_for(31_000)
    expect(phone.get_by_text("This page is out of date")).to_be_visible()


def test_without_scripts_the_level_shows_and_then_goes_stale(station, browser):
    with browser.new_context(viewport=PHONE, java_script_enabled=False) as context:
        page = context.new_page()
        page.goto(station.url)
        expect(page.locator(".green")).to_be_visible()
        expect(page.locator(".outdated")).to_be_hidden()
        page.evaluate("document.getAnimations().forEach(each => each.currentTime = 31000)")
        expect(page.locator(".green")).to_be_hidden()
        expect(page.locator(".outdated")).to_be_visible()
