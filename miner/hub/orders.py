"""Signs commands, settings and models, hands them to the running hub, and waits for the answer."""

import secrets
import time
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import msgspec
from nacl.signing import SigningKey

from agent.commands import Command
from agent.records import opened
from agent.remote.protocol import (
    MAX_BYTES,
    ModelUpdate,
    RemoteCommand,
    Result,
    SettingsUpdate,
)
from agent.remote.signing import Kind, seal
from miner.hub import ledger
from miner.hub.folders import Folder, require_enrolled
from miner.hub.hub_file import HubFile
from miner.hub.incoming import plain
from miner.hub.keys import read_key
from miner.hub.ledger import Seen
from rules.errors import BadInput
from rules.levels import RANK
from rules.model import Model
from rules.times import roughly

LOOK_S = 0.1


class Sent(NamedTuple):
    folder: Folder
    kind: Kind
    reference: str
    after: int  # how many results the archive held by then


def seen_at(hub: HubFile, station: str) -> Seen:
    require_enrolled(hub, station)
    with ledger.opened(hub) as db:
        return ledger.seen_of(db, station)


def contact(seen: Seen) -> str:
    if seen.state is None:
        return "never heard"
    ago = f"heard {roughly(time.time() * 1000 - seen.heard)} ago" if seen.heard else "not heard yet"
    return f"SILENT, {ago}" if seen.silent else ago if seen.present else f"offline, {ago}"


def require_running(hub: HubFile) -> None:
    if not ledger.is_running(hub):
        raise BadInput(f"no hub is running in {hub.folder}; nothing was sent")


def send_command(hub: HubFile, station: str, command: Command, key: SigningKey) -> Sent:
    """Unless it names an alarm, it acts on the one that the hub knows of now, and on no later."""
    seen = seen_at(hub, station)
    require_running(hub)
    if seen.state is None or seen.offline_since:
        raise BadInput(f"{station} is out of reach ({contact(seen)}); nothing was sent")
    if not command.alarm and command.action in ("ack", "silence", "clear"):
        command = msgspec.structs.replace(command, alarm=seen.state.alarm)
    order = RemoteCommand(secrets.token_hex(8), seen.state.token, command)
    return _post(hub, station, "command", order, order.id, key)


def acknowledge(hub: HubFile, station: str, ack: Command, patience_s: float) -> str:
    """At the hub alone, as the fleet page does. Returns who has acknowledged, if anyone."""
    seen = seen_at(hub, station)
    require_running(hub)
    if not seen.alarm or RANK[seen.reported] < RANK["yellow"]:
        raise BadInput(f"{station} has no alarm; it was last {seen.reported}")
    ack = msgspec.structs.replace(ack, alarm=ack.alarm or seen.alarm.id)
    with ledger.opened(hub) as db:
        ledger.post(db, station, "ack", 0, msgspec.json.encode(ack))
    deadline = time.monotonic() + patience_s
    while (alarm := seen_at(hub, station).alarm) and alarm.id == ack.alarm:
        if alarm.acknowledged_by or time.monotonic() >= deadline:
            return alarm.acknowledged_by
        time.sleep(LOOK_S)
    raise BadInput(f"that alarm of {station} has been replaced")


def send_settings(
    hub: HubFile, station: str, text: str, key: SigningKey, *, rotate: bool = False
) -> Sent:
    serial = _next_serial(hub, station, "config")
    return _post(hub, station, "config", SettingsUpdate(serial, text, rotate), serial, key)


def send_model(hub: HubFile, station: str, model: Model) -> Sent:
    serial, key = _next_serial(hub, station, "model"), read_key(hub.key_file)
    return _post(hub, station, "model", ModelUpdate(serial, model), serial, key)


def answers(sent: Sequence[Sent], patience_s: float) -> Iterator[tuple[Sent, Result]]:
    """Each answer as it comes, until all are final or the time is up."""
    deadline = time.monotonic() + patience_s
    told = dict.fromkeys(sent, 0)
    while True:
        for each in list(told):
            results = _results(each)
            for result in results[told[each] :]:
                yield each, result
            told[each] = len(results)
            if results and results[-1].outcome != "trial":
                del told[each]
        if not told or time.monotonic() >= deadline:
            return
        time.sleep(LOOK_S + len(told) / 200)


def outcome(sent: Sent, patience_s: float = 30) -> Result | None:
    """The station's last word within that time."""
    return next(reversed([result for _, result in answers([sent], patience_s)]), None)


def _next_serial(hub: HubFile, station: str, kind: Kind) -> int:
    """The time, so that it rises even if the hub has lost everything."""
    state = seen_at(hub, station).state
    shown = 0 if not state else state.model_serial if kind == "model" else state.settings_serial
    with ledger.opened(hub) as db:
        return max(time.time_ns() // 10**6, shown + 1, ledger.last_serial(db, station, kind) + 1)


def _post(
    hub: HubFile,
    station: str,
    kind: Kind,
    body: msgspec.Struct,
    reference: int | str,
    key: SigningKey,
) -> Sent:
    payload = seal(key, station, kind, body)
    if len(payload) > MAX_BYTES - 1000:  # the station's limit counts the topic too
        raise BadInput(f"{station}: a message to a station is under {MAX_BYTES:,} bytes")
    folder = require_enrolled(hub, station)
    with opened(folder.database) as db:
        query = "SELECT coalesce(max(id), 0) FROM events WHERE kind = 'result'"
        after = db.execute(query).fetchone()[0]
    with ledger.opened(hub) as db:
        ledger.post(db, station, kind, reference if isinstance(reference, int) else 0, payload)
    return Sent(folder, kind, str(reference), after)


def _results(sent: Sent) -> list[Result]:
    """A station that does not trust the signer gives no reference, so a new refusal counts too."""
    with opened(sent.folder.database) as db:
        query = "SELECT id, body FROM events WHERE kind = 'result' ORDER BY id DESC LIMIT 200"
        found = db.execute(query).fetchall()[::-1]
    ours, unnamed = [], []
    for number, body in found:
        try:
            result = msgspec.json.decode(body, type=Result)
        except ValueError:
            continue
        result = msgspec.structs.replace(result, summary=plain(result.summary, 1000))
        if (result.about, result.reference) == (sent.kind, sent.reference):
            ours.append(result)
        elif (result.about, result.reference) == (sent.kind, "") and number > sent.after:
            unnamed.append(result)
    # Once it is taken, a refusal can only be of a repeat.
    taken = [result for result in ours if result.outcome != "refused"]
    return taken or ours[:1] or unnamed[:1]
