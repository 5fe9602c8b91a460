"""The device's end of a cable: a pty, or a TCP port on loopback."""

import fcntl
import os
import select
import socket
import struct
import termios
import threading
import tty
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Self

from firmware_bridge.simulators.loopback import reserved_port

_PATIENCE_MS = 3000  # for a reader to make room, before bytes are lost as on a real line
_NOISE = bytes((0x00, 0x80, 0xE0, 0xF8)) * 64  # long runs of one bit, as a wrong baud rate gives


class Wire:
    """A context manager. `port` is what a site file would name; `path` keeps a symlink to the pty.

    A device overrides `answer`, which runs on the wire's own thread.
    """

    def __init__(self, path: str | Path | None = None, tcp: bool = False) -> None:
        self.port = str(path or "")
        # Set once a driver has opened the port. Opening a serial port discards what came before.
        self.opened = threading.Event()
        self.baud: int | None = None  # if set, a driver at another rate gets only noise
        self._path = Path(path) if path else None
        self._tcp = tcp
        self._tcp_port = 0
        self._reservation = ExitStack()
        self._listener: socket.socket | None = None
        self._heard: dict[int, bytearray] = {}  # by descriptor: the pty, or each connection
        self._stalled: set[int] = set()
        self._lock = threading.RLock()  # no descriptor is closed under a write
        self._thread: threading.Thread | None = None
        self._spare: list[int] = []

    def __enter__(self) -> Self:
        self.plug()
        return self

    def __exit__(self, *exception: object) -> None:
        self.unplug()
        self._reservation.close()

    def answer(self, heard: bytearray) -> bytes:
        """Removes the whole requests from `heard`, and gives the replies."""
        heard.clear()
        return b""

    def plug(self) -> None:
        if self._thread:
            return
        stop, self._stop = os.pipe()
        self._spare = [stop, self._stop]
        if self._tcp:
            self._tcp_port = self._tcp_port or self._reservation.enter_context(reserved_port())
            self._listener = socket.create_server(("127.0.0.1", self._tcp_port))
            self.port = f"tcp://127.0.0.1:{self._tcp_port}"
        else:
            self._open_pty()
        self._thread = threading.Thread(target=self._serve, args=(stop,), daemon=True)
        self._thread.start()

    def unplug(self) -> None:
        if not self._thread:
            return
        os.write(self._stop, b"\0")
        self._thread.join()
        self._thread = None
        self.opened.clear()
        if self._listener:
            self._listener.close()
        elif self._path:
            self._path.unlink(missing_ok=True)
        for descriptor in list(self._heard):
            self._hang_up(descriptor)
        for descriptor in self._spare:
            os.close(descriptor)

    def write(self, data: bytes) -> None:
        """Sends to whoever listens. What nobody takes is lost."""
        with self._lock:
            for descriptor in list(self._heard):
                self._send(descriptor, data)

    def _open_pty(self) -> None:
        master, slave = os.openpty()
        tty.setraw(slave)
        os.set_blocking(master, False)
        fcntl.ioctl(master, termios.TIOCPKT, struct.pack("i", 1))  # reports a driver's flush
        self._spare.append(slave)  # held open, or the master would hang up between drivers
        self._heard[master] = bytearray()
        if self._path:
            self._path.unlink(missing_ok=True)
            self._path.symlink_to(os.ttyname(slave))
        else:
            self.port = os.ttyname(slave)

    def _send(self, descriptor: int, data: bytes) -> None:
        poll = select.poll()
        poll.register(descriptor, select.POLLOUT)
        rest = memoryview(data if self._in_step(descriptor) else data.translate(_NOISE))
        with self._lock, suppress(OSError):
            while rest:
                if not poll.poll(0 if descriptor in self._stalled else _PATIENCE_MS):
                    self._stalled.add(descriptor)
                    return
                self._stalled.discard(descriptor)
                rest = rest[os.write(descriptor, rest) :]

    def _in_step(self, descriptor: int) -> bool:
        """Both ends of a pty share its settings, so the driver's baud rate can be read here."""
        if self._tcp or not self.baud:
            return True
        return bool(termios.tcgetattr(descriptor)[5] == getattr(termios, f"B{self.baud}"))

    def _serve(self, stop: int) -> None:
        while True:
            poll = select.poll()
            if self._listener:
                poll.register(self._listener, select.POLLIN)
            for descriptor in (stop, *self._heard):
                poll.register(descriptor, select.POLLIN)
            ready = [descriptor for descriptor, _ in poll.poll()]
            if stop in ready:
                return
            for descriptor in ready:
                if descriptor in self._heard:
                    self._receive(descriptor)
                elif self._listener:
                    connection = self._listener.accept()[0]
                    connection.setblocking(False)
                    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    self._heard[connection.detach()] = bytearray()
                    self.opened.set()

    def _receive(self, descriptor: int) -> None:
        try:
            data = os.read(descriptor, 4096)
        except BlockingIOError:
            return
        except OSError:
            data = b""
        if not data:
            self._hang_up(descriptor)
            return
        if not self._tcp:
            if data[0] & termios.TIOCPKT_FLUSHREAD:
                self.opened.set()
            if not (data := data[1:]) or not self._in_step(descriptor):
                return
        self._heard[descriptor] += data
        if reply := self.answer(self._heard[descriptor]):
            self._send(descriptor, reply)

    def _hang_up(self, descriptor: int) -> None:
        with self._lock:
            del self._heard[descriptor]
            self._stalled.discard(descriptor)
            os.close(descriptor)
