"""Has a model proposed for each station, every `mine_every`."""

import os
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterable
from contextlib import suppress

from miner.hub.folders import Folder
from miner.hub.hub_file import HubFile
from rules.times import SECOND

LONGEST_MINING_S = 3600.0
LOOK_S = 600.0


def remine(
    hub: HubFile,
    folders: Callable[[], Iterable[Folder]],
    mention: Callable[[str], None],
    stopping: threading.Event,
) -> None:
    """One station at a time, in a process that yields to everything else."""
    every_s = hub.mine_every / SECOND
    while every_s and not stopping.wait(min(every_s, LOOK_S)):
        for folder in folders():
            with suppress(OSError):  # the archive writer reports a folder that cannot be written
                if not stopping.is_set() and _is_due(folder, every_s):
                    (folder.path / ".mined").touch()
                    if news := _propose(folder, stopping):
                        mention(news)


def _is_due(folder: Folder, every_s: float) -> bool:
    mark = folder.path / ".mined"
    if not mark.exists():
        mark.touch()
    return time.time() - mark.stat().st_mtime >= every_s


def _propose(folder: Folder, stopping: threading.Event) -> str:
    command = [sys.executable, "-m", "miner.hub.proposals", folder.name, str(folder.path)]
    deadline = time.monotonic() + LONGEST_MINING_S
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        os.setpriority(os.PRIO_PROCESS, process.pid, 19)
        while not stopping.is_set() and time.monotonic() < deadline:
            with suppress(subprocess.TimeoutExpired):
                news = process.communicate(timeout=0.2)[0].strip()
                return f"Mining {folder.name} failed: see the log" if process.returncode else news
        process.kill()
    return "" if stopping.is_set() else f"Mining {folder.name} took too long, and was stopped"
