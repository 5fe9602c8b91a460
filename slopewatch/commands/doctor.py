import os
import pwd
import signal
import sys
from argparse import ArgumentParser, Namespace
from contextlib import suppress
from pathlib import Path

from agent.control import data_dir_of
from agent.doctor.examination import examine
from agent.doctor.findings import Visit
from agent.remote.ledger import in_force
from rules.times import SECOND, parse_duration


def arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("site", type=Path, help="the site file")
    add("--sound", action="store_true", help="switch each siren and light on for 2 s")
    add("--wait", default="5s", help="how long to listen to a receiver (default 5s)")


def run(args: Namespace) -> int:
    """Exits with 1 if anything needs changing."""
    wait_s = parse_duration(args.wait) / SECOND
    if os.geteuid() == 0:
        _become_owner(data_dir_of(args.site))
    visit = Visit(_progress, _ask if sys.stdin.isatty() else None, args.sound, wait_s)
    if args.sound:  # a dropped connection must not leave the siren on
        for number in (signal.SIGHUP, signal.SIGTERM):
            signal.signal(number, signal.default_int_handler)
    fixes = 0
    for mark, subject, text in examine(in_force(args.site), visit):
        fixes += mark == "fix"
        print(f"{'FIX' if mark == 'fix' else mark:<5} {subject}: {text}", flush=True)
    print(f"To change: {fixes}." if fixes else "Nothing needs changing.")
    return int(fixes > 0)


def _become_owner(data_dir: Path) -> None:
    """Root may open anything, so its success would say nothing about the station's."""
    with suppress(FileNotFoundError, NotADirectoryError, KeyError):
        if (owner := pwd.getpwuid(data_dir.stat().st_uid)).pw_uid:
            _progress(f"Checking as {owner.pw_name}, who owns {data_dir}")
            os.initgroups(owner.pw_name, owner.pw_gid)
            os.setgid(owner.pw_gid)
            os.setuid(owner.pw_uid)


def _progress(line: str) -> None:
    print(f"      {line}...", file=sys.stderr, flush=True)


def _ask(question: str) -> str:
    print(f"      {question}", end="", file=sys.stderr, flush=True)
    return (sys.stdin.readline() or "skip").strip()
