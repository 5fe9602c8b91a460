"""The page's addresses. Its files are read at the start, so a stalled card cannot hide it."""

import re
from ipaddress import ip_address
from pathlib import Path
from urllib.parse import urlsplit

import msgspec

from agent.page import engineer, residents
from agent.page.charts import SPANS
from agent.page.frame import Visit, document
from agent.page.listener import Listener, Reply, Request, refusal
from agent.page.lookout import DETAIL_S, Ask, Lookout, Recent
from agent.page.markup import Markup
from agent.page.texts import Language, Texts, closest, texts_in_force
from agent.site_file import Setup

USUAL_PORT = 8470

_STATIC = {"page.css": "text/css", "page.js": "text/javascript", "icon.svg": "image/svg+xml"}
_OWN_HOST = re.compile(r"localhost\.?|127(\.\d+){3}|\[::1\]")


class PageServer:
    def __init__(self, setup: Setup, ask: Ask) -> None:
        """Raises OSError if it cannot listen."""
        self._site = setup.site
        self._lookout = Lookout(ask)
        self._details = Recent[list[Markup]](DETAIL_S)
        folder = Path(__file__).with_name("static")
        self._static = {
            f"/{name}": Reply("200 OK", media_type, (folder / name).read_bytes())
            for name, media_type in _STATIC.items()
        }
        listen = urlsplit(f"//{setup.site.page.listen}")
        self._host = listen.hostname or "127.0.0.1"
        self._listener = Listener(self._host, USUAL_PORT if listen.port is None else listen.port)
        host, port = self._listener.address
        self._private = ip_address(host).is_loopback
        if ip_address(host).is_unspecified:
            host = "127.0.0.1"
        self.url = f"http://[{host}]:{port}/" if ":" in host else f"http://{host}:{port}/"
        self._listener.start(self._answer)

    def close(self) -> None:
        self._listener.close()

    def _answer(self, request: Request) -> Reply:
        # Otherwise any web site could point its own name at loopback, and read the page.
        host = re.sub(r":\d+$", "", request.headers.get("host", "").lower())
        if self._private and host != self._host and not _OWN_HOST.fullmatch(host):
            return refusal("421 Misdirected Request", f"Open {self.url}")
        if request.path in ("/", "/engineer"):
            # A phone ignores a 503, and so keeps the warning that it had before a restart.
            outcome = "200 OK" if self._lookout.glance() else "503 Service Unavailable"
            return Reply(outcome, "text/html", self._page(request).encode(errors="replace"))
        if request.path == "/status.json":
            if status := self._lookout.status():
                return Reply("200 OK", "application/json", msgspec.json.encode(status))
            body = b'{"level":"unknown","running":false}'
            return Reply("503 Service Unavailable", "application/json", body)
        return self._static.get(request.path) or refusal("404 Not Found")

    def _page(self, request: Request) -> str:
        glance = self._lookout.glance()
        site = glance.site if glance else self._site
        texts = texts_in_force(site.page)
        say = _language(request, texts)
        allowed = {"lang": [say.tag], "span": list(SPANS), "sensor": list(site.wired)}
        query = {k: v for k, v in request.query.items() if v in allowed.get(k, ())}
        if request.path == "/":
            visit = Visit("./", query, site, texts, say)
            return document(visit, glance, residents.sections(visit, glance))
        visit = Visit("engineer", query, site, texts, say)
        key = (say.tag, *sorted(query.items()))
        details = self._details.get(lambda: engineer.details(visit, self._lookout), key)
        glance = self._lookout.glance()  # the details may have taken a while
        return document(visit, glance, [*engineer.summary(visit, glance), *details])


def _language(request: Request, texts: Texts) -> Language:
    """The switch's choice, or else the browser's, which lists its favourite first."""
    accepted = request.headers.get("accept-language", "").split(",")[:20]
    wanted = [request.query.get("lang", ""), *(each.partition(";")[0] for each in accepted)]
    by_tag = {language.tag: language for language in texts}
    return by_tag[closest(wanted, by_tag) or texts[0].tag]
