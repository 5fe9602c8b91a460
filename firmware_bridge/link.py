"""A serial port or TCP connection that opens when it is used and closes when it fails."""

import errno
import os
import select
import socket
import termios
import time
from contextlib import suppress
from urllib.parse import urlsplit

import serial

from firmware_bridge.errors import DeviceError

_DEFAULT_PORTS = {"tcp": None, "gpsd": 2947}
_CONNECT_S = 2.0
_WRITE_S = 1.0
_ADVICE = {
    errno.ENOENT: "no such port; check the cable, and the name under /dev/serial/by-id",
    errno.EACCES: "no permission; add this user to the port's group, usually dialout",
    errno.EAGAIN: "in use; stop the other program, or the station, that has it open",
    errno.EBUSY: "in use; stop the other program, such as gpsd or ModemManager, that has it open",
    errno.ECONNREFUSED: "connection refused; check the port number and that the server runs",
}


class Link:
    """`port` is a serial path, tcp://host:port or gpsd://host:port. For one thread at a time."""

    def __init__(self, port: str, baud: int, parity: str = "N") -> None:
        self.port = port
        self.baud = baud
        self.parity = parity
        self.scheme = port.partition("://")[0] if "://" in port else "serial"
        self._stream: serial.Serial | socket.socket | None = None

    @property
    def is_open(self) -> bool:
        return self._stream is not None

    def read(self, timeout: float, limit: int = 4096) -> bytes:
        """What has arrived, as soon as anything has; nothing after `timeout` seconds."""
        descriptor = self._descriptor()
        try:
            if not _wait(descriptor, select.POLLIN, timeout):
                return b""
            data = os.read(descriptor, limit)
        except BlockingIOError:
            return b""
        except OSError as error:
            raise self._lost(error.strerror) from error
        if not data:
            raise self._lost("closed at the other end")
        return data

    def write(self, data: bytes) -> None:
        descriptor = self._descriptor()
        deadline = time.monotonic() + _WRITE_S
        try:
            while data:
                if not _wait(descriptor, select.POLLOUT, deadline - time.monotonic()):
                    raise self._lost("it takes no more data")
                data = data[os.write(descriptor, data) :]
        except OSError as error:
            raise self._lost(error.strerror) from error

    def drain(self) -> bytes:
        """Takes what arrived unasked. A link that died while idle is reopened by its next use."""
        try:
            return self.read(0, 65_536) if self.is_open else b""
        except DeviceError:
            return b""

    def close(self) -> None:
        stream, self._stream = self._stream, None
        if stream is not None:
            with suppress(OSError):  # the descriptor is released even so
                stream.close()

    def _lost(self, cause: str | None) -> DeviceError:
        self.close()
        check = "the cable and the adapter" if self.scheme == "serial" else "the network and server"
        return DeviceError(f"{self.port}: connection lost ({cause}); check {check}")

    def _descriptor(self) -> int:
        if self._stream is None:
            try:
                self._stream = self._open_serial() if self.scheme == "serial" else self._connect()
            except (OSError, ValueError, OverflowError, termios.error) as error:
                advice = _ADVICE.get(getattr(error, "errno", None) or 0)
                check = "name, baud rate and parity" if self.scheme == "serial" else "address"
                advice = advice or f"cannot be opened ({error}); check the {check}"
                raise DeviceError(f"{self.port}: {advice}") from error
        return self._stream.fileno()

    def _open_serial(self) -> serial.Serial:
        # Exclusive, because two readers would each get half of every frame.
        return serial.Serial(self.port, self.baud, parity=self.parity, timeout=0, exclusive=True)

    def _connect(self) -> socket.socket:
        url = urlsplit(self.port)
        number = url.port or _DEFAULT_PORTS.get(self.scheme)
        if self.scheme not in _DEFAULT_PORTS or not url.hostname or not number:
            raise ValueError("expected tcp://HOST:PORT or gpsd://HOST:PORT")
        connection = socket.create_connection((url.hostname, number), _CONNECT_S)
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        connection.setblocking(False)
        return connection


def _wait(descriptor: int, event: int, timeout: float) -> bool:
    poll = select.poll()
    poll.register(descriptor, event)
    return bool(poll.poll(max(0.0, timeout) * 1000))
