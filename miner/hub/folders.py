"""A station's folder at the hub. Having one is what it means to be enrolled.

Its `site.yaml` and `model.json` follow what the station says is in force, so that `mine`,
`backtest`, `replay` and `incident` work here as they would on the slope.
"""

import re
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import msgspec
import yaml

from agent.document import Document, declarations, suggestion
from agent.history.settings import FileSettings
from agent.records import opened
from agent.site import DATABASE, Site
from agent.site_file import load_model, parse_setup
from agent.store import rows
from miner.hub.hub_file import HubFile
from miner.saving import save
from rules.errors import BadInput
from rules.model import Model, decode_model

_HEADER = """\
# The hub rewrites this file from the settings in force. It keeps only what you add to it about
# history: `events`, a sensor's `file` and the keys that go with it. To push, copy in-force.yaml.
"""
_FOLLOWED = ("timezone", "rules", "attributes", "movement", "fall_after")


@dataclass(frozen=True)
class Folder:
    name: str
    path: Path

    @property
    def site_file(self) -> Path:
        return self.path / "site.yaml"

    @property
    def database(self) -> Path:
        return self.path / DATABASE

    @property
    def model_file(self) -> Path:
        return self.path / "model.json"

    @property
    def in_force(self) -> Path:
        return self.path / "in-force.yaml"

    @property
    def proposal(self) -> Path:
        return self.path / "proposal.json"

    @property
    def review(self) -> Path:
        return self.path / "proposal.txt"

    def events(self, *kinds: str, limit: int = -1) -> list[dict[str, Any]]:
        """Oldest first."""
        with opened(self.database) as db:
            return [event.fields() for event in rows.latest_events(db, kinds, limit)]

    def settings(self, version: str | None = None) -> str | None:
        """The text of the station's site file, without its password. Default: the latest."""
        said = self.events("settings", limit=20 if version else 1)
        said = [each for each in said if version in (None, each.get("version"))]
        return str(said[-1].get("content")) if said else None

    def models(self, limit: int = -1) -> list[Model | None]:
        """Each that the station has had, oldest first. None is a time without one."""
        contents = (each.get("content") for each in self.events("model", limit=limit))
        return [decode_model(msgspec.json.encode(each)) if each else None for each in contents]


def folder_of(hub: HubFile, name: str) -> Folder:
    """Whatever the name holds, its folder is one level down and is not hidden."""
    spelled = re.sub(r"[^\w.-]|^\.", lambda odd: "%" + odd[0].encode().hex("%").upper(), name)
    return Folder(name, hub.folder / "stations" / spelled)


def enrolled(hub: HubFile) -> dict[str, Folder]:
    paths = sorted((hub.folder / "stations").glob("[!.]*/site.yaml"))
    return {unquote(p.parent.name): Folder(unquote(p.parent.name), p.parent) for p in paths}


def require_enrolled(hub: HubFile, name: str) -> Folder:
    folder = folder_of(hub, name)
    if not folder.site_file.exists():
        names = list(enrolled(hub))
        hint = suggestion(name, names)[:200] if names else "none is"
        raise BadInput(f"no station {name} is enrolled; {hint}")
    return folder


def follow(folder: Folder) -> None:
    """After the station has told of new settings or a new model."""
    if models := folder.models(limit=1):
        if models[-1]:
            save(folder.model_file, models[-1].encode())
        else:
            folder.model_file.unlink(missing_ok=True)
    if text := folder.settings():
        write_site_file(folder, text)
        save(folder.in_force, text.encode())


def write_site_file(folder: Folder, text: str) -> None:
    """Takes no path from `text`: a station must not choose what the hub reads."""
    theirs = sections(text.encode(), Path(f"the settings of {folder.name}"))
    ours: dict[str, Any] = {}
    if folder.site_file.exists():
        ours = sections(folder.site_file.read_bytes(), folder.site_file)
    about_files = declarations(FileSettings).keys()
    sensors = {
        name: {key: value for key, value in keys.items() if key not in about_files}
        for name, keys in theirs["sensors"].items()
        if keys.get("port")
    }
    for name, keys in ours.get("sensors", {}).items():
        if keys.get("file") and name in sensors:
            sensors[name] |= {key: value for key, value in keys.items() if key in about_files}
        elif keys.get("file"):
            sensors[name] = {key: value for key, value in keys.items() if key != "port"}
    site = {"station": folder.name, "data_dir": ".", "sensors": sensors}
    site |= {key: theirs[key] for key in _FOLLOWED if key in theirs}
    site |= {"events": ours["events"]} if "events" in ours else {}
    # Sensors that the station has only as files are missing here, and so is what needs them.
    absent = tuple(f"{name}." for name in theirs["sensors"].keys() - sensors.keys())
    if absent and (rules := Document(text.encode(), folder.site_file).read(Site).rules):
        usable = (rule for rule in rules if not any(w.startswith(absent) for w in rule.when))
        site["rules"] = [asdict(rule) | {"when": list(rule.when)} for rule in usable]
    if folder.model_file.exists():
        needs = (when for rule in load_model(folder.model_file).rules for when in rule.when)
        if not any(when.startswith(absent) for when in needs):
            site["model"] = folder.model_file.name
    content = (_HEADER + as_yaml(site)).encode()
    parse_setup(content, folder.site_file, with_model=False)
    save(folder.site_file, content)


def sections(content: bytes, path: Path) -> dict[str, Any]:
    """A site file as plain text in dicts and lists, with its keys in their proper spelling."""
    Document(content, path).read(Site)  # this also bounds its size and depth
    site = _keyed(yaml.load(content, yaml.CBaseLoader), proper=True)
    sensors = _keyed(site["sensors"], proper=False)
    return site | {"sensors": {name: _keyed(keys, proper=True) for name, keys in sensors.items()}}


def as_yaml(site: dict[str, Any], *, block: bool = False) -> str:
    style = False if block else None
    return yaml.safe_dump(
        site, sort_keys=False, allow_unicode=True, default_flow_style=style, width=200
    )


def _keyed(mapping: Any, *, proper: bool) -> dict[str, Any]:
    found: dict[str, Any] = {}
    merged = mapping.get("<<", []) if isinstance(mapping, dict) else []
    for shared in reversed(merged if isinstance(merged, list) else [merged]):
        found |= _keyed(shared, proper=proper)
    for key, value in mapping.items() if isinstance(mapping, dict) else ():
        if key != "<<" and not (isinstance(value, str) and value.lower() in ("", "~", "null")):
            found[re.sub("[ -]", "_", key.strip().lower()) if proper else key.strip()] = value
    return found
