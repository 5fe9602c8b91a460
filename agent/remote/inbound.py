"""Decides whether to trust a message from the broker, and passes on those that it does."""

import secrets
import time
from collections import deque
from functools import partial
from math import inf
from typing import TypeVar

import msgspec

from agent import acts
from agent.remote.protocol import ModelUpdate, Receipt, RemoteCommand, SettingsUpdate
from agent.remote.signing import Kind, unseal
from agent.remote.updates import Host, Updates, answer
from agent.status import State
from rules.errors import BadInput
from rules.times import MINUTE

HUB = "the hub"
TOKEN_GRACE = 4 * MINUTE  # after a newer one was published
REFUSALS_A_MINUTE = 20  # more than these go unanswered, so that junk cannot fill card or link

Body = TypeVar("Body")


class Inbound:
    def __init__(self, host: Host) -> None:
        self._host = host
        self.updates = Updates(host)
        # Tokens die with the process, so the ids used under them need not outlive it.
        self._tokens: dict[str, tuple[int, float, set[str]]] = {}  # made, expires, ids used
        self._refusals: deque[float] = deque([-inf], maxlen=REFUSALS_A_MINUTE)

    def stamp(self, state: State, ticks: int) -> State:
        """In the loop: adds to the state what the centre needs in order to address the station."""
        self._tokens = {t: held for t, held in self._tokens.items() if ticks < held[1]}
        token = next(reversed(self._tokens), None)
        if token is None or ticks - self._tokens[token][0] > MINUTE:
            if token:
                made, _, used = self._tokens[token]
                self._tokens[token] = (made, ticks + TOKEN_GRACE, used)
            token = secrets.token_urlsafe(12)
            self._tokens[token] = (ticks, inf, set())
        ledger = self.updates.ledger
        return msgspec.structs.replace(
            state,
            token=token,
            settings_serial=ledger.settings_serial,
            model_serial=ledger.model_serial,
        )

    def receive(self, kind: Kind, payload: bytes, retained: bool) -> None:
        """In the uplink's thread."""
        reference: object = ""
        try:
            signer, by_hub, by_operator, body = self._verify(kind, payload)
            if kind == "receipt":
                _require(by_hub, "only the hub's key signs receipts")
                self._receipt(_decode(body, Receipt))
            elif kind == "model":
                model = _decode(body, ModelUpdate)
                reference = model.serial
                self.updates.offer(model, signer, retained)
            elif kind == "config":
                settings = _decode(body, SettingsUpdate)
                reference = settings.serial
                _require(by_operator, "settings need an operator's key")
                self.updates.offer(settings, signer, retained)
            else:
                remote = _decode(body, RemoteCommand)
                reference, command = remote.id, remote.command
                _require(not retained, "it was left retained on the broker")
                _require(by_operator or command.action == "ack", "it needs an operator's key")
                named = command.alarm or command.action not in ("ack", "silence", "clear")
                _require(bool(named), "it names no alarm")
                self._host.later(partial(self._command, remote, signer))
        except BadInput as error:
            self.refuse(kind, reference, str(error))

    def refuse(self, about: str, reference: object, why: str) -> None:
        now = time.monotonic()
        if len(self._refusals) < REFUSALS_A_MINUTE or now - self._refusals[0] > 60:
            self._refusals.append(now)
            self._host.later(lambda: answer(self._host.station, about, reference, "refused", why))

    def _verify(self, kind: Kind, payload: bytes) -> tuple[str, bool, bool, bytes]:
        site = self._host.setup.site
        _require(bool(site.keys.hub or site.keys.operators), "this station trusts no key")
        key, body = unseal(payload, site.station, kind)
        operator = next((name for name, each in site.keys.operators.items() if each == key), None)
        _require(bool(operator) or key == site.keys.hub, "this station does not trust its key")
        return operator or HUB, key == site.keys.hub, bool(operator), body

    def _receipt(self, receipt: Receipt) -> None:
        self.updates.receipt_at = time.monotonic()
        station = self._host.station

        def confirm() -> None:
            if receipt.level == station.level:
                station.confirm(receipt.alarm, "hub")

        if receipt.alarm:
            self._host.later(confirm)
        else:
            station.outside.outbox.reconcile(receipt)

    def _command(self, remote: RemoteCommand, signer: str) -> None:
        station = self._host.station
        _, expires, used = self._tokens.get(remote.token, (0, -inf, set()))
        if station.ticks >= expires:
            self.refuse("command", remote.id, "its token has expired; send it afresh")
        elif remote.id in used:
            self.refuse("command", remote.id, "it was already carried out")
        else:
            used.add(remote.id)
            claimed = remote.command.by
            by = signer if claimed == signer else f"{claimed} (key of {signer})"
            done = acts.carry_out(station, msgspec.structs.replace(remote.command, by=by))
            answer(station, "command", remote.id, "applied" if done.ok else "refused", done.text)


def _require(condition: bool, otherwise: str) -> None:
    if not condition:
        raise BadInput(otherwise)


def _decode(body: bytes, kind: type[Body]) -> Body:
    try:
        return msgspec.json.decode(body, type=kind)
    except (ValueError, RecursionError) as error:
        raise BadInput(f"it is not understood: {error}") from None
