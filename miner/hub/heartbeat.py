"""Fetches a URL while the hub is well, so that a watcher elsewhere notices when it is not."""

import threading
from collections.abc import Callable
from http.client import HTTPException
from urllib.request import urlopen

from miner.hub.hub_file import HubFile
from rules.times import SECOND


def beat(
    hub: HubFile, well: Callable[[], bool], report: Callable[[str], None], stopping: threading.Event
) -> None:
    failures = 0
    while hub.heartbeat and not stopping.wait(hub.heartbeat_every / SECOND):
        if well():
            try:
                urlopen(hub.heartbeat, timeout=10).close()
                failures = 0
                report("")
            except (OSError, HTTPException) as error:
                if (failures := failures + 1) >= 3:  # the URL is a secret, so it is not quoted
                    report(f"The heartbeat does not get through ({type(error).__name__})")
