"""Carries out a person's commands. Each is logged with a name, whether or not it is refused."""

from collections.abc import Callable

import msgspec

from agent.commands import Action, Answer, Command
from agent.document import suggestion
from agent.memory import Maintenance
from agent.station import Station
from rules.errors import BadInput
from rules.levels import RANK
from rules.times import DAY, HOUR, MINUTE, format_duration, iso

SILENCE = (15 * MINUTE, 2 * HOUR)  # the usual and the longest
MAINTENANCE = (2 * HOUR, 7 * DAY)


def carry_out(station: Station, command: Command) -> Answer:
    station.catch_up()
    try:
        if command.alarm and command.alarm != station.standing.response.alarm:
            raise BadInput(f"alarm {command.alarm} has been replaced; it is now {station.level}")
        answer = Answer(True, _ACTS[command.action](station, command))
    except BadInput as error:
        answer = Answer(False, f"{command.action} refused: {error}")
    fields = msgspec.structs.asdict(command)
    station.record("command", f"{command.by}: {answer.text}", ok=answer.ok, **fields)
    return answer


def press(station: Station, long: bool) -> Answer:
    return carry_out(station, Command("raise" if long else "silence", "the push button"))


def _raise(station: Station, command: Command) -> str:
    reason = f"Raised by {command.by}{': ' * bool(command.note)}{command.note}"
    standing = station.standing
    verdicts = standing.alarm.raise_(station.now, command.level, reason)
    if not verdicts and command.level == station.level:
        # The level stands already, but this is news, and whoever raises it wants it heard.
        verdicts = [standing.alarm.verdict(station.now)]
    station.issue(verdicts)
    return f"raised {command.level}; it stays until someone clears it"


def _ack(station: Station, command: Command) -> str:
    _require_alarm(station)
    station.standing.response = station.standing.response.but(acknowledged_by=command.by)
    return f"acknowledged the {station.level} alarm"


def _silence(station: Station, command: Command) -> str:
    _require_alarm(station)
    until = station.now + _duration(command, *SILENCE)
    station.standing.response = station.standing.response.but(
        silenced_by=command.by,
        silenced_until=until,
        silenced_at_mm_per_day=station.speed_mm_per_day(),
    )
    return f"silenced until {iso(until // 1000 * 1000)}, unless things get worse"


def _clear(station: Station, command: Command) -> str:
    was = max(station.level, station.standing.response.held, key=RANK.__getitem__)
    station.issue(station.pipeline.clear())
    station.standing.response = station.standing.response.cleared(command.by, station.now, was)
    if station.level == "orange":  # its siren rests, but not for good
        return f"cleared what had passed, but orange still holds; {_silence(station, command)}"
    return f"cleared; the level is {station.level}"


def _drill(station: Station, command: Command) -> str:
    if RANK[station.level] >= RANK["orange"]:
        raise BadInput(f"the level is {station.level}, and a drill would confuse it")
    station.standing.response = station.standing.response.but(signal=("drill", station.now))
    reasons = [f"This is only a drill, started by {command.by}."]
    station.journal.alert(station.setup.site, station.now, "red", reasons, status="Exercise")
    return "started a drill"


def _maintenance(station: Station, command: Command) -> str:
    names = _sensors(station, command)
    until = station.now + _duration(command, *MAINTENANCE)
    for name in names:
        station.standing.maintenance.pop(name, None)
        if until > station.now:
            station.standing.maintenance[name] = Maintenance(until, command.by, command.note)
    station.mask()
    if until == station.now:
        return f"ended the maintenance of {', '.join(names)}"
    return f"masked {', '.join(names)} until {iso(until // 1000 * 1000)}"


def _rezero(station: Station, command: Command) -> str:
    names = _sensors(station, command)
    for name in names:
        station.intake.sources[name].rezero()
    return f"re-zeroed {', '.join(names)}; totals carry on from the last usable reading"


def _require_alarm(station: Station) -> None:
    if RANK[station.level] < RANK["yellow"]:
        raise BadInput(f"there is no alarm; the level is {station.level}")


def _duration(command: Command, usual: int, longest: int) -> int:
    if (command.duration or 0) > longest:
        raise BadInput(f"the longest is {format_duration(longest)}")
    return usual if command.duration is None else command.duration


def _sensors(station: Station, command: Command) -> tuple[str, ...]:
    if not command.sensors:
        raise BadInput("name at least one sensor")
    for name in command.sensors:
        if name not in station.intake.sources:
            raise BadInput(f"no sensor {name} is wired; {suggestion(name, station.intake.sources)}")
    return command.sensors


_ACTS: dict[Action, Callable[[Station, Command], str]] = {
    "raise": _raise,
    "ack": _ack,
    "silence": _silence,
    "clear": _clear,
    "drill": _drill,
    "maintenance": _maintenance,
    "rezero": _rezero,
}
