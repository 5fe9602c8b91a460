"""Makes what is missing of a hub, enrolls whom it is told to, and rewrites the access rules."""

import getpass
import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from agent.remote.signing import public_key
from miner.hub import keys
from miner.hub.enrolment import create_hub, enroll_station
from miner.hub.folders import folder_of
from miner.hub.hub_file import HubFile, load_hub_file
from miner.hub.mosquitto import write_access
from rules.errors import BadInput


def arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("hub", type=Path, nargs="?", help="the hub file; without it, only make your own key")
    add("--broker", metavar="URL", help="for a new hub (default: an embedded one), or a station")
    add("--ca", type=Path, metavar="FILE", help="for a new hub: the broker's authority")
    add("--login", metavar="NAME", help="set a password for the fleet page, read from the input")
    add = parser.add_argument_group("an operator").add_argument
    add("--operator", metavar="NAME")
    add("--key", type=Path, metavar="FILE", help="default: ~/.config/slopewatch/operator.key")
    add("--public-key", metavar="KEY", help="for one whose private key is elsewhere")
    add = parser.add_argument_group("a station").add_argument
    add("--station", metavar="NAME")
    add("--site", type=Path, metavar="FILE", help="a site file to start from")
    add("-o", "--output", type=Path, metavar="FOLDER", help="for its files (default: sites/NAME)")


def run(args: Namespace) -> int:
    if (args.site or args.output) and args.station is None:
        raise BadInput("--site and --output go with --station NAME")
    if args.hub is None:
        if args.broker or args.login or args.station or args.operator or args.public_key:
            raise BadInput("name the hub file, such as hub/hub.yaml")
        print(_own_key(args.key))
        return 0
    if args.hub.exists() and not args.ca and (args.station or not args.broker):
        hub = load_hub_file(args.hub)
    else:
        hub = create_hub(args.hub, args.broker, args.ca)
        _say(f"Wrote {args.hub} and the hub's key. Add your channels there, under `notify`.")
    if args.operator:
        _operator(hub, args)
    if args.login:
        password = getpass.getpass() if sys.stdin.isatty() else sys.stdin.readline().rstrip("\r\n")
        keys.add_login(hub, args.login, password)
        _say(f"{args.login} can log in to the fleet page.")
    if args.station is not None:
        output = args.output or hub.folder / "sites" / folder_of(hub, args.station).path.name
        enroll_station(hub, args.station, output, args.site, args.broker)
        _say(f"Enrolled {args.station}. Check its site file, then copy {output}/* to the station.")
    folder = write_access(hub)
    if not hub.embedded_broker:
        _say(f"Mosquitto's rules are in {folder}: copy them to the broker, and reload it.")
    return 0


def _operator(hub: HubFile, args: Namespace) -> None:
    if not args.public_key and (args.key or keys.own_key_file()).resolve().is_relative_to(
        hub.folder.resolve()
    ):
        raise BadInput(f"an operator's key must not lie in {hub.folder}; name another with --key")
    public = args.public_key or _own_key(args.key)
    keys.add_operator(hub, args.operator, public)
    print(public)
    _say(f"Stations enrolled from now on trust {args.operator}; for others, use `push --rotate`.")


def _own_key(path: Path | None) -> str:
    path = path or keys.own_key_file()
    public = public_key(keys.ensure_key(path))
    _say(f"The private key is in {path}.")
    return public


def _say(text: str) -> None:
    print(text, file=sys.stderr)
