"""raise, ack, silence, clear, drill, maintenance and rezero."""

import getpass
import os
import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from agent.commands import Command
from agent.control import NotRunning, data_dir_of, send
from rules.errors import BadInput
from rules.times import parse_duration

_DURATIONS = {
    "silence": "how long (default 15m, at most 2h)",
    "maintenance": "how long (default 2h, at most 7d); 0s ends it",
}


def arguments(parser: ArgumentParser) -> None:
    action = parser.get_default("command")
    parser.set_defaults(level="red", sensors=(), duration=None)
    parser.add_argument("site", type=Path, help="the site file, or with --station the hub file")
    if action in ("maintenance", "rezero"):
        parser.add_argument("sensors", nargs="+", metavar="SENSOR")
    if action == "raise":
        parser.add_argument("--level", choices=("yellow", "orange", "red"), help="default: red")
    if action in _DURATIONS:
        parser.add_argument("--for", dest="duration", help=_DURATIONS[action])
    parser.add_argument("--by", metavar="NAME", help="who does it (default: your login)")
    parser.add_argument("--note", default="", help="why, for the audit log")
    parser.add_argument("--alarm", default="", metavar="ID", help="act only on this alarm")
    parser.add_argument("--station", metavar="NAME", help="send it from the centre, signed")
    parser.add_argument("--key", type=Path, metavar="FILE", help="to sign with; - is the input")


def run(args: Namespace) -> int:
    command = Command(
        args.command,
        args.by or os.environ.get("SUDO_USER") or getpass.getuser(),
        args.note,
        args.alarm,
        args.level,
        tuple(args.sensors),
        None if args.duration is None else parse_duration(args.duration),
    )
    if args.station is not None:
        from slopewatch.commands import remote  # the local form must start at once

        return remote.act(args.site, args.station, command, args.key, args.by)
    try:
        answer = send(data_dir_of(args.site), command)
    except NotRunning as error:
        print(f"slopewatch: {error}; nothing was done", file=sys.stderr)
        return 1
    if not answer.ok:
        raise BadInput(answer.text)
    print(f"{command.by} {answer.text}")
    return 0
