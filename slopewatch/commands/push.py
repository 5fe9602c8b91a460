import sys
from argparse import ArgumentParser, Namespace
from collections import Counter
from functools import partial
from pathlib import Path

from miner.hub import orders, rollout
from miner.hub.hub_file import load_hub_file
from miner.hub.keys import own_key_file, read_key
from rules.errors import BadInput
from rules.times import SECOND, parse_duration


def arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("hub", type=Path, help="the hub file")
    add("sites", nargs="+", type=Path, metavar="SITE", help="each names its station")
    add("--key", type=Path, metavar="FILE", help="your private key; - is standard input")
    add("--rotate", action="store_true", help="the files are meant to change `keys`")
    add("--first", type=int, default=3, metavar="N", help="stations to try first (default 3)")
    sending_arguments(parser, "8m")


def run(args: Namespace) -> int:
    """Exits with 1 unless every station has its settings."""
    hub, patience_s = load_hub_file(args.hub), parse_duration(args.wait) / SECOND
    if args.first < 1:
        raise BadInput("--first is at least 1")
    planned = [rollout.plan(hub, path, rotate=args.rotate) for path in args.sites]
    if twice := [name for name, n in Counter(c.folder.name for c in planned).items() if n > 1]:
        raise BadInput(f"two of the files are for {twice[0]}")
    for change in planned:
        already = [f"{change.folder.name}: these settings are in force already"]
        print(*already if change.in_force else change.lines(), sep="\n", flush=True)
    if args.dry_run or not (changes := [change for change in planned if not change.in_force]):
        return 0
    key = read_key(args.key or own_key_file())
    for change in changes:
        rollout.require_trusted(change, key)
    orders.require_running(hub)
    if not agreed(args, f"Send to {len(changes)} station{'s' * (len(changes) > 1)}?"):
        return 1
    say = partial(print, flush=True)
    return 0 if rollout.roll_out(hub, changes, key, say, args.first, patience_s) else 1


def sending_arguments(parser: ArgumentParser, wait: str) -> None:
    """Those that `promote` takes too."""
    add = parser.add_argument
    add("--wait", default=wait, metavar="DURATION", help=f"for an answer (default {wait})")
    add("--dry-run", action="store_true", help="show what would change, and send nothing")
    add("-y", "--yes", action="store_true", help="do not ask")


def agreed(args: Namespace, question: str) -> bool:
    if args.yes:
        return True
    if not sys.stdin.isatty():
        raise BadInput("nothing was sent; there is no terminal to ask at, so add --yes")
    print(f"{question} [y/N] ", end="", file=sys.stderr, flush=True)
    return sys.stdin.readline().strip().lower() in ("y", "yes")
