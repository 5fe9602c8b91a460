import ctypes
import logging
import signal
import threading
from argparse import ArgumentParser, Namespace
from pathlib import Path

from agent.daemon import Daemon
from agent.last_good import last_good
from agent.remote.ledger import in_force
from agent.site_file import cautions
from agent.systemd import log_in_background
from rules.errors import BadInput

M_MMAP_THRESHOLD = -3  # mallopt(3)


def arguments(parser: ArgumentParser) -> None:
    parser.add_argument("site", type=Path, help="the site file")
    parser.add_argument(
        "--fall-back",
        type=Path,
        metavar="DATA_DIR",
        help="if the site file is wrong, run with the last good settings kept there, and a fault",
    )


def run(args: Namespace) -> int:
    _return_large_blocks()
    log_in_background()
    try:
        setup, fault = in_force(args.site), None
    except (BadInput, OSError) as error:
        if not (args.fall_back and (kept := last_good(args.site, args.fall_back))):
            raise
        setup, fault = kept, f"Running with the last good settings: {error}"
    if not setup.wiring:
        raise BadInput(f"{args.site}: no sensor has a `port`; for files, use `slopewatch replay`")
    for caution in cautions(setup):
        logging.warning("Caution: %s", caution)
    daemon = Daemon(setup)
    daemon.report("site file", fault)
    signal.signal(signal.SIGTERM, lambda *_: daemon.stop())
    signal.signal(signal.SIGINT, lambda *_: daemon.stop())
    signal.signal(
        signal.SIGHUP, lambda *_: daemon.later(threading.Thread(target=daemon.reload).start)
    )
    daemon.run()
    return 0


def _return_large_blocks() -> None:
    """Unless its threshold is set, glibc raises it, and keeps each checkpoint's megabytes."""
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(M_MMAP_THRESHOLD, 128 * 1024)
