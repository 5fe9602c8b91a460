import logging
import signal
import sys
import threading
from argparse import ArgumentParser, Namespace
from pathlib import Path

from miner.hub.hub_file import load_hub_file
from miner.hub.service import Hub


def arguments(parser: ArgumentParser) -> None:
    parser.add_argument("hub", type=Path, help="the hub file, from `slopewatch enroll`")


def run(args: Namespace) -> int:
    hub = Hub(load_hub_file(args.hub))
    form = "%(asctime)s %(message)s" if sys.stderr.isatty() else "%(message)s"
    logging.basicConfig(level=logging.WARNING, format=form, datefmt="%H:%M:%S")
    logging.getLogger("slopewatch").setLevel(logging.INFO)
    with hub:
        stopping = threading.Event()
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, lambda *_: stopping.set())
        if not hub.file.notify:
            logging.warning("Caution: with no `notify`, nobody is told and no alarm is confirmed")
        while not stopping.wait(5):
            if not hub.turning:
                logging.error("The hub's loop has stopped")
                return 1
    return 0
