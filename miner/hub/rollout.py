"""Checks new site files against those in force, and sends them out, to a few stations first."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from difflib import unified_diff
from pathlib import Path

from nacl.signing import SigningKey

from agent.records import load_records
from agent.remote.signing import public_key
from agent.remote.vetting import vet
from agent.site_file import Setup, live_logic, load_setup, parse_setup, read_site_file
from miner.hub import orders
from miner.hub.folders import Folder, require_enrolled
from miner.hub.hindsight import compare
from miner.hub.hub_file import HubFile
from miner.hub.incoming import plain
from rules.errors import BadInput
from rules.model import Model

GROWTH = 4  # from one wave to the next


@dataclass(frozen=True)
class Change:
    folder: Folder
    old: Setup
    new: Setup
    rotate: bool
    present: bool
    in_force: bool  # already

    def lines(self) -> Iterator[str]:
        old, new = (each.public_text().splitlines() for each in (self.old, self.new))
        names = f"{self.folder.name}, in force", str(self.new.path)
        yield from (plain(line, 1000) for line in unified_diff(old, new, *names, lineterm="", n=1))
        before, after = live_logic(self.old), live_logic(self.new)
        if before == after:
            yield "Past warnings: the same, as no rule or criterion changes"
            return
        records = load_records(load_setup(self.folder.site_file, with_model=False))
        yield from compare(before, after, records).lines()


def plan(hub: HubFile, path: Path, *, rotate: bool = False) -> Change:
    """Raises BadInput for what the station would refuse."""
    content = read_site_file(path)
    site = parse_setup(content, path, with_model=False).site
    folder = require_enrolled(hub, site.station)
    seen = orders.seen_at(hub, site.station)
    if not seen.state or not (text := folder.settings(seen.state.settings)):
        raise BadInput(f"{path}: {site.station} has yet to tell the hub its settings")
    if site.mqtt and site.mqtt.password == "hidden":
        raise BadInput(f"{path}: the password is given as `hidden`; write the real one")
    models = folder.models(limit=1)
    model = (models[-1] if models else None) or Model(name="none", rules=())
    new = parse_setup(content, path, model)
    old = parse_setup(text.encode(), path, model)  # beside the new, so that their paths compare
    try:
        vet(new, old, rotate)
    except BadInput as error:
        raise BadInput(f"{path}: {error}; the station's own file is {folder.in_force}") from None
    if (in_force := new.version == seen.state.settings) and _is_on_trial(folder):
        raise BadInput(f"{path}: {folder.name} still has these settings on trial; wait for it")
    return Change(folder, old, new, rotate, seen.present, in_force)


def require_trusted(change: Change, key: SigningKey) -> None:
    if public_key(key) not in change.old.site.keys.operators.values():
        raise BadInput(f"{change.folder.name} does not have this key among its `keys.operators`")


def roll_out(
    hub: HubFile,
    changes: Sequence[Change],
    key: SigningKey,
    say: Callable[[str], object],
    first: int = 3,
    patience_s: float = 480,
) -> bool:
    """Returns whether every station has applied its settings.

    A wave goes only once all before it have. Stations that are away come last, as they prove
    nothing; theirs wait at the broker.
    """
    present = [change for change in changes if change.present]
    away = [change for change in changes if not change.present]
    proven, size = bool(present), first
    while present:
        wave, present, size = present[:size], present[size:], size * GROWTH
        waiting = {_send(hub, change, key): "no answer" for change in wave}
        failed = False
        for sent, result in orders.answers(list(waiting), patience_s):
            say(f"{sent.folder.name}: {result.summary}")
            failed |= result.outcome in ("refused", "reverted")
            waiting[sent] = "still on trial" if result.outcome == "trial" else ""
        for sent, why in waiting.items():
            if why:
                failed = True
                say(f"{sent.folder.name}: {why} after {patience_s:.0f} s; see the fleet page")
        if failed:
            return _stop([*present, *away], say)
    for change in away if proven else away[:first]:
        _send(hub, change, key)
        say(f"{change.folder.name}: away; it will try these settings when it returns")
    return _stop([] if proven else away[first:], say) if away else True


def _is_on_trial(folder: Folder) -> bool:
    results = (each for each in folder.events("result", limit=200) if each.get("about") == "config")
    taken = [each.get("outcome") for each in results if each.get("outcome") != "refused"]
    return taken[-1:] == ["trial"]


def _send(hub: HubFile, change: Change, key: SigningKey) -> orders.Sent:
    text = change.new.content.decode()
    return orders.send_settings(hub, change.folder.name, text, key, rotate=change.rotate)


def _stop(left: Sequence[Change], say: Callable[[str], object]) -> bool:
    if left:
        say(f"Stopped. Nothing was sent to {', '.join(change.folder.name for change in left)}")
    return False
