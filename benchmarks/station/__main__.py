"""Measures the station, and prints Markdown.

    peers      beside the ThingsBoard gateway and Node-RED, at their job    7 min
    footprint  CPU and memory at the real job                               4 min
    relay      from the deciding byte to the relay frame                    5 min
    traffic    a month on a metered link                                   17 min

Needs Linux, Mosquitto, `ip` and `unshare`, and for `peers` micromamba or conda. After installing,
all runs in a network namespace that has only loopback.
"""

import json
import os
import subprocess
import sys
from argparse import ArgumentParser, RawDescriptionHelpFormatter
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.station import footprint, installs, peers, relay, traffic
from benchmarks.station.tables import hardware

PARTS = {"peers": peers.run, "footprint": footprint.run, "relay": relay.run, "traffic": traffic.run}


def main() -> None:
    parser = ArgumentParser(
        "python -m benchmarks.station",
        description=__doc__,
        formatter_class=RawDescriptionHelpFormatter,
    )
    parser.add_argument("parts", nargs="+", choices=PARTS, metavar="PART")
    parser.add_argument("--quick", action="store_true", help="short windows, for rough figures")
    parser.add_argument(
        "--cache", type=Path, default=installs.CACHE, help="for installs and data; not a tmpfs"
    )
    parser.add_argument("--installed", action="store_true", help="use the cache as it stands")
    args = parser.parse_args()
    cache = args.cache.resolve()
    if not args.installed:
        installs.slopewatch(cache, installs.CHECKOUT)
        if "peers" in args.parts:
            installs.peers(cache)
    if _links_up():  # a new namespace has none
        user = ["--map-root-user"] if os.geteuid() else []
        again = [sys.executable, "-m", "benchmarks.station", *sys.argv[1:], "--installed"]
        os.execvp("unshare", ["unshare", "--net", *user, *again])
    _ip("link", "set", "lo", "up", "mtu", "1500", "gso_max_segs", "1")  # packets as on a real link
    print(hardware(), flush=True)
    for part in args.parts:
        with TemporaryDirectory(prefix=f"{part}-", dir=cache) as work:
            PARTS[part](cache, Path(work), args.quick)


def _links_up() -> list[str]:
    return [link["ifname"] for link in json.loads(_ip("-json", "link")) if "UP" in link["flags"]]


def _ip(*words: str) -> str:
    path = {"PATH": f"{os.environ['PATH']}:/usr/sbin"}
    return subprocess.check_output(["ip", *words], text=True, env=path)


main()
