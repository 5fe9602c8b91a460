"""What the hub knows of each station, and whom it tells. No I/O; time is an argument.

A station's `state` says which alarm stands. So an alarm is an emergency if the state names it,
however old it is, or if it is too fresh to wait for the state. Any other is history.
"""

import secrets
from collections import defaultdict, deque
from collections.abc import Callable, Iterable
from typing import Any, Protocol

import msgspec
from msgspec.structs import replace

from agent.commands import Command
from agent.remote.protocol import Receipt, RemoteCommand
from agent.remote.signing import Kind
from agent.status import State
from agent.store.rows import Event
from miner.hub.hub_file import HubFile
from miner.hub.incoming import Announcement, plain, split_id
from miner.hub.ledger import Alarm, Seen
from miner.hub.notices import Notice
from rules.errors import BadInput
from rules.levels import RANK
from rules.times import DAY, HOUR, MINUTE, SECOND, iso, parse_time, roughly

FRESH = 2 * MINUTE
RECENT = 15 * MINUTE  # what a person did longer ago than this is not news
HISTORY_GATHERS = 5 * SECOND
FAULT_ENDS_AFTER = 10 * MINUTE  # one that comes and goes is told once
LOST_IN_ALARM_AFTER = MINUTE
LONGEST_REMINDER = 6 * HOUR
FLOOD = 20  # alarms from one station in ten minutes; any more that are no worse go once a minute
MAX_FAULTS = 50


class Teller(Protocol):
    def post(self, notice: Notice, delay: int = 0) -> None: ...

    def mention(self, line: str) -> None: ...

    def awaits(self, key: str) -> bool: ...


class Watch:
    def __init__(
        self,
        hub: HubFile,
        stations: dict[str, Seen],
        teller: Teller,
        send: Callable[[str, Kind, msgspec.Struct], None],
    ) -> None:
        self.stations = stations  # other threads may copy it
        self.changed: set[str] = set()
        self.listening_since: int | None = None  # nobody is silent while the hub is deaf
        self._hub = hub
        self._teller = teller
        self._send = send
        self._opened: dict[str, deque[Alarm]] = defaultdict(lambda: deque(maxlen=FLOOD))
        self._history: dict[str, tuple[int, list[Announcement]]] = {}
        for name, seen in stations.items():
            alarm = seen.alarm
            unheard = alarm and not alarm.accepted and not teller.awaits(f"alarm {name}")
            if alarm and unheard and RANK[alarm.level] >= RANK["yellow"]:
                teller.post(self._notice(name, alarm, f"{alarm.level.upper()} at {name}"))

    def heard(self, name: str, now: int) -> None:
        """Something has come from the station itself, and not from the broker's memory."""
        seen, news = self.stations[name], f"{name} is back in contact"
        if seen.silent and RANK[seen.reported] >= RANK["orange"]:
            self._teller.post(Notice(f"silent {name}", news, news, "unknown", escalated=True))
        elif seen.silent:
            self._teller.mention(news)
        self._set(name, heard=now, offline_since=None, silent=False)

    def offline(self, name: str, now: int) -> None:
        self._set(name, offline_since=self.stations[name].offline_since or now)

    def online(self, name: str) -> None:
        self._set(name, offline_since=None)

    def announced(self, name: str, said: Announcement, now: int) -> None:
        seen, time = self.stations[name], parse_time(said.time)
        behind = seen.alarm and (_follows(seen.alarm.id, said.id) or time < seen.alarm.time)
        if abs(now - time) < FRESH and said.id not in seen.told and not behind:
            alarm = Alarm(said.id, said.level, time, tuple(map(plain, said.reasons[:20])), now)
            self._open(name, alarm, said.maintenance)

    def described(self, name: str, state: State, now: int) -> None:
        self._set(name, state=state)
        seen, time = self.stations[name], parse_time(state.time)
        alarm = seen.alarm
        # A state can be a moment older than an alarm that went ahead of it.
        if state.alarm and not (
            alarm
            and (
                (alarm.id, alarm.level) == (state.alarm, state.level)
                or _follows(alarm.id, state.alarm)
                or (state.alarm in seen.told and time <= alarm.time)
            )
        ):
            since = parse_time(state.since or state.time)
            alarm = Alarm(state.alarm, state.level, since, state.reasons, now)
            self._open(name, alarm, [work.sensor for work in state.maintenance])
        elif alarm and not state.alarm and time > alarm.time:  # a new card, which knows no alarm
            self._open(name, Alarm("", state.level, time, state.reasons, now), ())
        if alarm and alarm.id == state.alarm:
            by = plain(state.acknowledged_by or alarm.acknowledged_by, 100)
            self._set(name, alarm=replace(alarm, acknowledged_by=by, reasons=state.reasons))
            self.answer(name)
        self._note_faults(name, now)

    def archived(self, name: str, events: Iterable[Event], now: int) -> None:
        if self.stations[name].offline_since is None:  # these may be older than its last will
            self.heard(name, now)
        for event in events:
            if event.kind == "alarm":
                said = msgspec.json.decode(event.body, type=Announcement)
                if RANK[said.level] >= RANK["orange"]:
                    _, past = self._history.setdefault(name, (now + HISTORY_GATHERS, []))
                    past.append(said)
            elif event.kind in ("command", "result") and now - event.time < RECENT:
                self._note_act(name, event.fields())

    def refused(self, name: str, why: str, now: int) -> None:
        if now - self.stations[name].refused_at > DAY:
            self._teller.mention(f"Bad data from {name}: {plain(why)}")
            self._set(name, refused=plain(why), refused_at=now)

    def accepted(self, notice: Notice) -> None:
        alarm = self.stations.get(notice.station, Seen()).alarm
        if not alarm or not notice.alarm or alarm.accepted:
            return
        if (alarm.id, alarm.level) == (notice.alarm, notice.level):
            self._set(notice.station, alarm=replace(alarm, accepted=True))
            self.answer(notice.station)

    def acknowledge(self, name: str, alarm_id: str, by: str) -> None:
        """It counts here at once. The station is told until its state shows it."""
        seen = self.stations[name]
        if not seen.alarm or seen.alarm.id != alarm_id:
            raise BadInput(f"that alarm has been replaced; {name} is now {seen.reported}")
        if seen.awaits_ack:
            self._set(name, alarm=replace(seen.alarm, acknowledged_by=by))
            self.answer(name)

    def answer(self, name: str) -> None:
        """Sends what the station has yet to hear about its alarm."""
        seen = self.stations[name]
        if not (alarm := seen.alarm) or RANK[alarm.level] < RANK["yellow"]:
            return
        state = seen.state if seen.state and seen.state.alarm == alarm.id else None
        if alarm.accepted and not (state and state.confirmed):
            self._send(name, "receipt", Receipt(alarm=alarm.id, level=alarm.level))
        if alarm.acknowledged_by and state and not state.acknowledged_by:
            ack = Command("ack", alarm.acknowledged_by[:100], alarm=alarm.id)
            self._send(name, "command", RemoteCommand(secrets.token_hex(8), state.token, ack))

    def turn(self, now: int) -> None:
        for name, seen in self.stations.items():
            if not seen.silent and self._is_silent(seen, now):
                self._fall_silent(name, seen, now)
            if seen.alarm and seen.awaits_ack and RANK[seen.alarm.level] >= RANK["orange"]:
                self._escalate(name, seen.alarm, now)
            for key, ended in seen.faults.items():
                if ended is not None and now - ended >= FAULT_ENDS_AFTER:
                    self._teller.mention(f"Fault ended at {name}: {plain(key)}")
                    left = {k: v for k, v in self.stations[name].faults.items() if k != key}
                    self._set(name, faults=left)
        for name in [name for name, (due, _) in self._history.items() if due <= now]:
            self._tell_history(name, self._history.pop(name)[1])

    def _open(self, name: str, alarm: Alarm, masked: Iterable[str]) -> None:
        seen = self.stations[name]
        self._set(name, alarm=alarm, told=(*seen.told[-19:], alarm.id))
        was = seen.alarm.level if seen.alarm else None
        if RANK[alarm.level] < RANK["yellow"] and was in (None, alarm.level):
            return
        title = f"{alarm.level.upper()} at {name}" + f" (was {was})" * bool(was)
        more = [f"Under maintenance: {plain(', '.join(masked))}"] if masked else []
        opened = self._opened[name]
        flood = len(opened) == FLOOD and alarm.arrived - opened[0].arrived < 10 * MINUTE
        flood = flood and any(RANK[each.level] >= RANK[alarm.level] for each in opened)
        opened.append(replace(alarm, reasons=()))
        if seen.alarm:
            self._tell_if_missed(name, seen.alarm, alarm)
        woken = bool(seen.alarm and seen.alarm.escalations)  # they hear what became of it
        notice = replace(self._notice(name, alarm, title, more), escalated=woken)
        self._teller.post(notice, MINUTE * flood)

    def _tell_if_missed(self, name: str, ended: Alarm, alarm: Alarm) -> None:
        """The notice of a fall replaces that of the warning, which must not go untold."""
        if not ended.accepted and RANK[ended.level] > max(RANK[alarm.level], RANK["yellow"]):
            self._teller.mention(
                f"History from {name}: its {ended.level} of {iso(ended.time // SECOND * SECOND)} "
                f"ended before any channel took it. {plain(' '.join(ended.reasons[:1]))}"
            )

    def _notice(self, name: str, alarm: Alarm, title: str, more: Iterable[str] = ()) -> Notice:
        since = f"Since {iso(alarm.time // SECOND * SECOND)}."
        body = "\n".join([*map(plain, alarm.reasons[:5]), *more, since])
        return Notice(f"alarm {name}", title, body, alarm.level, name, alarm.id)

    def _escalate(self, name: str, alarm: Alarm, now: int) -> None:
        """Each reminder waits twice as long as the one before."""
        first, waited = self._hub.escalate_after, now - alarm.arrived
        due = count = 0
        while due <= waited:
            due += min(first << min(count, 20), max(first, LONGEST_REMINDER))
            count += 1
        if count - 1 > alarm.escalations:
            self._set(name, alarm=replace(alarm, escalations=count - 1))
            title = f"UNACKNOWLEDGED for {roughly(waited)}: {alarm.level.upper()} at {name}"
            self._teller.post(replace(self._notice(name, alarm, title), escalated=True))

    def _is_silent(self, seen: Seen, now: int) -> bool:
        if self.listening_since is None or (seen.heard is None and seen.state is None):
            return False
        patience = self._hub.offline_after
        if RANK[seen.reported] >= RANK["orange"]:
            patience = min(patience, LOST_IN_ALARM_AFTER)
        if seen.offline_since and now - max(seen.offline_since, self.listening_since) >= patience:
            return True
        return now - max(seen.heard or 0, self.listening_since) >= self._hub.silent_after

    def _fall_silent(self, name: str, seen: Seen, now: int) -> None:
        self._set(name, silent=True)
        last = f"last heard {roughly(now - seen.heard)} ago" if seen.heard else "not heard lately"
        if RANK[seen.reported] < RANK["orange"]:
            self._teller.mention(f"{name} is SILENT: {last}, at {seen.reported}")
            return
        title = f"{name} is SILENT at {seen.reported.upper()}"
        body = f"It was {last}. The slope may have taken it."
        self._teller.post(Notice(f"silent {name}", title, body, seen.reported, escalated=True))

    def _note_faults(self, name: str, now: int) -> None:
        told = self.stations[name].faults
        present = {f.fault[:100]: f.text for f in self.stations[name].present_faults[:MAX_FAULTS]}
        faults = {key: None if key in present else ended or now for key, ended in told.items()}
        for key in present:
            if key not in told and len(faults) < 2 * MAX_FAULTS:
                faults[key] = None
                self._teller.mention(f"FAULT at {name}: {plain(present[key])}")
        self._set(name, faults=faults)

    def _note_act(self, name: str, said: dict[str, Any]) -> None:
        summary, action = plain(said["summary"]), said.get("action") if said.get("ok") else None
        if action == "drill":
            self._teller.mention(f"DRILL at {name}: {summary}. There is no danger.")
        elif action == "maintenance":
            self._teller.mention(f"MAINTENANCE at {name}: {summary}")
        elif action in ("ack", "silence", "clear"):
            self._teller.mention(f"At {name}: {summary}")
        elif said.get("outcome") == "reverted":
            self._teller.mention(f"Settings rolled back at {name}: {summary}")

    def _tell_history(self, name: str, alarms: list[Announcement]) -> None:
        seen = self.stations.get(name)
        if seen and (missed := [said for said in alarms if said.id not in seen.told]):
            worst = max(missed, key=lambda said: RANK[said.level])
            self._teller.mention(
                f"History from {name}: while out of contact it was {worst.level} at "
                f"{plain(worst.time)} ({len(missed)} past alarms at orange or red). "
                f"It is now {seen.reported}."
            )

    def _set(self, name: str, **changes: object) -> None:
        self.stations[name] = replace(self.stations[name], **changes)
        self.changed.add(name)


def _follows(one: str, other: str) -> bool:
    """Whether that event is known to be later than the other."""
    if not one:
        return False
    (run, seq), (other_run, other_seq) = split_id(one), split_id(other)
    return run == other_run and seq > other_seq
