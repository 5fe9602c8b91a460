"""Talks to the service manager and its log, without ever waiting for them."""

import atexit
import logging
import os
import socket
import sys
from contextlib import suppress
from logging.handlers import QueueHandler
from queue import Full, Queue
from threading import Thread

MAX_LINES = 1000


def notify(message: str) -> None:
    """Tells systemd, if it is listening: see sdnotify(3)."""
    if address := os.environ.get("NOTIFY_SOCKET"):
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as sock, suppress(OSError):
            target = "\0" + address[1:] if address[0] == "@" else address
            sock.sendto(message.encode(), socket.MSG_DONTWAIT, target)


class _Lossy(QueueHandler):
    def enqueue(self, record: logging.LogRecord) -> None:
        with suppress(Full):  # the audit log has it all
            super().enqueue(record)


def log_in_background() -> None:
    """The journal lives on the same card as the store, and can stall with it."""
    lines: Queue[logging.LogRecord | None] = Queue(MAX_LINES)

    def write() -> None:
        while record := lines.get():
            with suppress(OSError):  # nobody is left to tell
                os.write(sys.stderr.fileno(), f"{record.getMessage()}\n".encode(errors="replace"))

    def finish() -> None:
        with suppress(Full):
            lines.put_nowait(None)
            writer.join(1)

    form = "%(asctime)s %(message)s" if sys.stderr.isatty() else "%(message)s"
    logging.basicConfig(
        level=logging.INFO, format=form, datefmt="%H:%M:%S", handlers=[_Lossy(lines)]
    )
    writer = Thread(target=write, name="log", daemon=True)
    writer.start()
    atexit.register(finish)
