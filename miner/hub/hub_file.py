"""What a hub file can say, and where the hub keeps things: all in that file's folder."""

from dataclasses import dataclass, field, replace
from ipaddress import ip_address
from pathlib import Path
from urllib.parse import urlsplit

from agent.document import MAX_BYTES, Document
from agent.site import Mqtt
from agent.site_file import check_url
from rules.settings import REQUIRED, duration, setting


@dataclass(frozen=True, kw_only=True)
class Page:
    listen: str = setting("127.0.0.1:8480", "The address and port of the fleet page, or `off`.")
    url: str | None = setting(None, "The page's address through a proxy. Notices link to it.")

    @property
    def address(self) -> tuple[str, int] | None:
        if self.listen.lower() == "off":
            return None
        url = urlsplit(f"http://{self.listen}")
        return url.hostname or "", url.port or 8480

    @property
    def public(self) -> bool:
        """Whether it can be reached from another machine."""
        return self.address is not None and bool(self.url or not is_loopback(self.address[0]))


@dataclass(frozen=True, kw_only=True)
class HubFile:
    mqtt: Mqtt = setting(REQUIRED, "The broker, with the keys of a site file's `mqtt`.")
    archive_username: str | None = setting(
        None, "For the second connection, which carries readings. Default: `mqtt.username`."
    )
    embedded_broker: bool = setting(False, "Run a broker at `mqtt.url`, on loopback, to try it.")
    notify: tuple[str, ...] = setting((), "Apprise URLs that get every notice.")
    escalate: tuple[str, ...] = setting((), "Apprise URLs that get what nobody acknowledges.")
    escalate_after: int = duration("5m", "The wait for an `ack` at orange or red.", "1s", "24h")
    offline_after: int = duration("5m", "A station disconnected this long is silent.", "1s", "7d")
    silent_after: int = duration("35m", "So is one that has sent nothing this long.", "1s", "7d")
    gather: int = duration("1m", "The least time between notices that are no alarm.", "0s", "24h")
    test_every: int = duration("7d", "How often every channel gets a test message.", "1s", "366d")
    heartbeat: str | None = setting(None, "A URL to fetch while all is well with the hub.")
    heartbeat_every: int = duration("1m", "How often it is fetched.", "100ms", "24h")
    mine_every: int = duration("30d", "How often a model is proposed; `0s` is never.", "0s", "999d")
    page: Page = setting(Page, "The fleet page.")
    folder: Path = field(default=Path())

    @property
    def key_file(self) -> Path:
        return self.folder / "hub.key"


def load_hub_file(path: Path) -> HubFile:
    with path.open("rb") as file:
        return parse_hub_file(file.read(MAX_BYTES + 1), path.absolute())


def parse_hub_file(content: bytes, path: Path) -> HubFile:
    document = Document(content, path)
    hub = document.read(HubFile)
    check_url(hub.mqtt.url, ("mqtts", "mqtt"), ("mqtt", "url"), document)
    broker = urlsplit(hub.mqtt.url)
    if broker.scheme == "mqtt" and (hub.mqtt.ca or hub.mqtt.certificate):
        raise document.error(("mqtt", "url"), "certificates need mqtts://, not mqtt://")
    if hub.embedded_broker and (broker.scheme, broker.hostname) != ("mqtt", "127.0.0.1"):
        raise document.error(("embedded_broker",), "it serves only mqtt://127.0.0.1:PORT")
    if hub.heartbeat:
        check_url(hub.heartbeat, ("https", "http"), ("heartbeat",), document)
    if hub.page.listen.lower() != "off":
        check_url(f"http://{hub.page.listen}", ("http",), ("page", "listen"), document)
    if hub.page.url:
        check_url(hub.page.url, ("https", "http"), ("page", "url"), document)
    return replace(hub, folder=path.parent)


def is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ip_address(host).is_loopback
    except ValueError:
        return False
