"""Reads a site file and its model, and refuses what cannot work before anything starts."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from hashlib import sha256
from pathlib import Path
from urllib.parse import urlsplit

from agent.document import MAX_BYTES, Document, Place, declarations, suggestion
from agent.site import MM_PER_UNIT, Sensor, Site, Wired
from agent.wiring import Wiring, plan_wiring
from firmware_bridge.codecs.rtklib import SOLUTIONS
from firmware_bridge.gauges import PROFILES
from rules import model as model_format
from rules.conditions import Condition, Rule
from rules.errors import BadInput
from rules.model import Model, decode_model
from rules.pipeline import Logic

MAX_SENSORS = 500


@dataclass(frozen=True)
class Setup:
    """A site file and a model that are known to work together."""

    path: Path
    content: bytes
    site: Site
    model: Model | None
    logic: Logic
    wiring: Wiring

    @property
    def folder(self) -> Path:
        """What the site file's paths are relative to."""
        return self.path.parent

    @property
    def version(self) -> str:
        return sha256(self.content).hexdigest()[:8]

    def public_text(self) -> str:
        """The site file as the audit log keeps it."""
        return Document(self.content, self.path).without("password")


def load_setup(path: Path, model_path: Path | None = None, *, with_model: bool = True) -> Setup:
    """`model_path` replaces the file's own model. The miner, which makes one, reads none."""
    model = load_model(model_path) if model_path else None
    return parse_setup(read_site_file(path), path, model, with_model=with_model)


def read_site_file(path: Path) -> bytes:
    return _read(path, MAX_BYTES)


def load_model(path: Path) -> Model:
    try:
        return decode_model(_read(path, model_format.MAX_BYTES))
    except BadInput as error:
        raise BadInput(f"{path}: {error}") from None


def parse_setup(
    content: bytes, path: Path, model: Model | None = None, *, with_model: bool = True
) -> Setup:
    document = Document(content, path)
    site = document.read(Site)
    _check_site(site, document)
    for name, sensor in site.sensors.items():
        _check_sensor(name, sensor, document)
    wiring = plan_wiring(site, document)
    rules: list[Rule] = []
    if with_model:
        try:
            model = model or (load_model(site.model) if site.model else None)
            rules += model.rules_for(site.kinds) if model else ()
        except OSError as error:
            raise document.error(("model",), f"{error.filename}: {error.strerror}") from None
        except BadInput as error:
            raise document.error(("model",), str(error)) from None
        rules += _hand_rules(site, model, document)
    criteria = {name: sensor.movement or site.movement for name, sensor in site.sensors.items()}
    logic = Logic(site.kinds, tuple(rules), criteria, site.fall_after)
    return Setup(path, content, site, model, logic, wiring)


def live_logic(setup: Setup) -> Logic:
    """The logic of a running station, which has only its wired sensors to see by."""
    wired = {name: sensor.kind for name, sensor in setup.site.wired.items()}
    rules = [rule for rule in setup.logic.rules if all(name in wired for name in rule.sensors)]
    return replace(setup.logic, kinds=wired, rules=rules)


def cautions(setup: Setup) -> Iterator[str]:
    """What is allowed, but likely to disappoint."""
    site = setup.site
    devices: dict[str, Wired] = {**site.relays, **site.wired}
    for name, device in devices.items():
        if re.fullmatch(r"/dev/tty(USB|ACM)\d+", device.port or ""):
            yield (
                f"{name}: {device.port} may be another device after a reboot; use its name under "
                "/dev/serial/by-id (or by-path, for adapters with no serial number)"
            )
    for name, sensor in site.wired.items():
        profile = PROFILES.get((sensor.profile or "").lower())
        if profile and profile.unconfirmed:
            yield f"{name}: check profile {sensor.profile} on your gauge: {profile.unconfirmed}"
    if site.relays and site.mqtt and site.confirm == "hub" and not site.keys.hub:
        yield "with no `keys.hub`, nothing can confirm an orange, so each one sounds the siren"
    if site.wired and not site.mqtt and not site.relays:
        yield "there is no `mqtt` and no `siren`, so an alarm would reach nobody"
    for rule in setup.logic.rules if site.wired else ():
        if unwired := [name for name in rule.sensors if name not in site.wired]:
            yield f"rule '{rule.name}' is only replayed, as {unwired[0]} has no `port`"
    mqtt = site.mqtt
    for file in (mqtt.password_file, mqtt.ca, mqtt.certificate, mqtt.key) if mqtt else ():
        if file and not os.access(file, os.R_OK):
            yield f"mqtt: {file} cannot be read, so the broker cannot be reached"


def _read(path: Path, limit: int) -> bytes:
    with path.open("rb") as file:
        return file.read(limit + 1)


def _check_site(site: Site, document: Document) -> None:
    if len(site.station) > 100 or not site.station.isprintable():
        raise document.error(("station",), "a name is at most 100 printable characters")
    if not 0 < len(site.sensors) <= MAX_SENSORS:
        raise document.error(("sensors",), f"there must be 1 to {MAX_SENSORS} sensors")
    if site.siren and "siren" in site.outputs:
        raise document.error(("outputs", "siren"), "that name belongs to the `siren` section")
    if (site.area.latitude is None) != (site.area.longitude is None):
        raise document.error(("area",), "give both latitude and longitude")
    if site.page.listen.lower() != "off":
        check_url(f"http://{site.page.listen}", ("http",), ("page", "listen"), document)
    if site.mqtt:
        url = site.mqtt.url
        check_url(url, ("mqtts", "mqtt"), ("mqtt", "url"), document)
        if urlsplit(url).scheme == "mqtt" and (site.mqtt.ca or site.mqtt.certificate):
            raise document.error(("mqtt", "url"), "certificates need mqtts://, not mqtt://")
        if site.mqtt.key and not site.mqtt.certificate:
            raise document.error(("mqtt", "key"), "a key needs its `certificate`")


def check_url(text: str, schemes: tuple[str, ...], place: Place, document: Document) -> None:
    try:
        url = urlsplit(text)
        _ = url.port  # raises if it is no port
        if url.scheme in schemes and url.hostname and not url.username:
            url.hostname.encode("idna")
            return
    except ValueError:
        pass
    forms = " or ".join(f"{scheme}://HOST:PORT" for scheme in schemes).removeprefix("http://")
    raise document.error(place, f"write {forms}, with no user name or password in it")


def _check_sensor(name: str, sensor: Sensor, document: Document) -> None:
    place = ("sensors", name)
    if not re.fullmatch(r"\w[\w .-]{0,63}", name):
        raise document.error(place, "a name is up to 64 letters, digits, spaces and . _ -")
    for key, field in declarations(Sensor).items():
        kinds = field.metadata["declaration"].kinds
        if kinds and sensor.kind not in kinds and document.has(*place, key):
            raise document.error((*place, key), f"only for kind {' or '.join(kinds)}")
    if not sensor.port and not sensor.file:
        raise document.error(place, "give a `port`, a `file`, or both")
    if sensor.kind not in ("level", "power") and (sensor.unit or "mm").lower() not in MM_PER_UNIT:
        raise document.error(
            (*place, "unit"), f"'{sensor.unit}' is not one of {', '.join(MM_PER_UNIT)}"
        )
    if sensor.solution and sensor.solution not in SOLUTIONS:
        hint = suggestion(sensor.solution, SOLUTIONS)
        raise document.error((*place, "solution"), f"'{sensor.solution}' is unknown; {hint}")
    if sensor.scale == 0:
        raise document.error((*place, "scale"), "0 would hide every change")
    if len(sensor.travel) not in (0, 2):
        raise document.error((*place, "travel"), "give both ends, as in [0, 1000]")


def _hand_rules(site: Site, model: Model | None, document: Document) -> list[Rule]:
    classes = model.classes() if model else {}
    rules = []
    for number, written in enumerate(site.rules):
        if not written.when:
            raise document.error(("rules", number, "when"), "give at least one condition")
        when = []
        for position, text in enumerate(written.when):
            try:
                when.append(Condition.parse(text, classes))
                when[-1].require_sensor(site.kinds)
            except BadInput as error:
                raise document.error(("rules", number, "when", position), str(error)) from None
        rules.append(Rule(written.name, written.level, tuple(when)))
    return rules
