"""A real daemon on a simulated wire and relay, with its page on a free port."""

import json
import threading
from contextlib import closing, contextmanager
from dataclasses import replace
from http.client import HTTPConnection
from urllib.parse import urlsplit

from lxml import html

from agent.page import lookout, server
from agent.site_file import load_setup
from firmware_bridge.gauges import Register
from firmware_bridge.simulators import SimulatedBus, SimulatedRegister, SimulatedRelay
from rules.times import MINUTE
from tests.rig import Rig, wait_for

MARKUP = "<img src=x onerror=alert(1)>\"'&amp;</title><script>alert(2)</script>"


class Served:
    def __init__(self, rig, page):
        self.rig, self.page, self.url = rig, page, page.url
        self.address = (urlsplit(page.url).hostname, urlsplit(page.url).port)

    def get(self, path="/", method="GET", **headers):
        with closing(HTTPConnection(*self.address, timeout=20)) as connection:
            connection.request(
                method, path, headers={k.replace("_", "-"): v for k, v in headers.items()}
            )
            reply = connection.getresponse()
            reply.text = reply.read().decode()
            return reply

    def tree(self, path="/", **headers):
        reply = self.get(path, **headers)
        assert reply.status == 200
        return html.fromstring(reply.text)

    def shows(self, words, path="/"):
        """Waits for them, as answers are used again for a moment."""
        return wait_for(lambda: words in (text := self.tree(path).text_content()) and text)

    @contextmanager
    def hung(self):
        release = threading.Event()
        self.rig.daemon.later(release.wait)
        try:
            yield
        finally:
            release.set()


def page_for(site, ask):
    setup = load_setup(site)
    page = replace(setup.site.page, listen="127.0.0.1:0")
    return server.PageServer(replace(setup, site=replace(setup.site, page=page)), ask)


@contextmanager
def served(folder, name="Hillside", page="", more=""):
    devices = {1: SimulatedRegister(Register(1, 0), lambda: 100), 2: SimulatedRelay()}
    with SimulatedBus(devices, tcp=True) as bus:
        site = folder / "site.yaml"
        site.write_text(
            f"station: {json.dumps(name)}\ntimezone: Asia/Shanghai\n"
            f"page: {{listen: 'off', {page}}}\n"
            f"sensors: {{EX: {{kind: displacement, port: '{bus.port}', register: 0}}}}\n"
            f"siren: {{relay: waveshare, port: '{bus.port}', address: 2}}\n{more}"
        )
        with Rig(site) as rig:
            rig.advance(2 * MINUTE)
            with closing(page_for(site, rig.daemon.ask)) as running:
                yield Served(rig, running)


def without_waiting(monkeypatch):
    monkeypatch.setattr(lookout, "GLANCE_S", 0.02)
    monkeypatch.setattr(lookout, "DETAIL_S", 0.02)
    monkeypatch.setattr(server, "DETAIL_S", 0.02)
