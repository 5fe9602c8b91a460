import logging
import signal
import sys
import threading
from argparse import ArgumentParser, Namespace
from pathlib import Path

from agent.daemon import Daemon
from agent.remote.ledger import in_force
from agent.site_file import cautions
from rules.errors import BadInput


def arguments(parser: ArgumentParser) -> None:
    parser.add_argument("site", type=Path, help="the site file")


def run(args: Namespace) -> int:
    setup = in_force(args.site)
    if not setup.wiring:
        raise BadInput(f"{args.site}: no sensor has a `port`; for files, use `slopewatch replay`")
    form = "%(asctime)s %(message)s" if sys.stderr.isatty() else "%(message)s"
    logging.basicConfig(level=logging.INFO, format=form, datefmt="%H:%M:%S")
    for caution in cautions(setup):
        logging.warning("Caution: %s", caution)
    daemon = Daemon(setup)
    signal.signal(signal.SIGTERM, lambda *_: daemon.stop())
    signal.signal(signal.SIGINT, lambda *_: daemon.stop())
    signal.signal(
        signal.SIGHUP, lambda *_: daemon.later(threading.Thread(target=daemon.reload).start)
    )
    daemon.run()
    return 0
