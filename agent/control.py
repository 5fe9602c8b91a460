"""The local socket through which commands reach a running station.

Whoever may write to the socket may command the station: its owner, its group and root.
"""

import os
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import msgspec

from agent.commands import Answer, Command
from agent.document import MAX_BYTES, Document
from agent.status import Status
from rules.settings import setting

TIMEOUT_S = 10.0
MAX_REQUEST = 65_536
_SOCKET = "control.sock"


class NotRunning(Exception):
    pass


@dataclass(frozen=True, kw_only=True)
class Home:
    data_dir: Path = setting(
        Path("NAME-data"), "Holds the database and the control socket. NAME is the site file's."
    )


def data_dir_of(site_file: Path) -> Path:
    """Reads that key alone, so that a mistake elsewhere in the file cannot block `silence`."""
    with site_file.open("rb") as file:
        return Document(file.read(MAX_BYTES + 1), site_file).read(Home, partly=True).data_dir


def send(data_dir: Path, command: Command) -> Answer:
    return msgspec.json.decode(_exchange(data_dir, command), type=Answer)


def ask_status(data_dir: Path) -> Status:
    return msgspec.json.decode(_exchange(data_dir, None), type=Status)


def _exchange(data_dir: Path, request: Command | None) -> bytes:
    with socket.socket(socket.AF_UNIX) as connection:
        connection.settimeout(TIMEOUT_S)
        try:
            with _address(data_dir) as address:
                connection.connect(address)
            connection.sendall(msgspec.json.encode(request) + b"\n")
            with connection.makefile("rb") as stream:
                if reply := stream.readline():
                    return reply
        except PermissionError as error:
            cause = "no permission; use sudo, or join the station's group"
            raise PermissionError(error.errno, cause, str(data_dir)) from None
        except (FileNotFoundError, ConnectionError, TimeoutError):
            pass
    raise NotRunning(f"no station answers in {data_dir} (with a hub's file, add --station)")


class ControlServer:
    def __init__(self, data_dir: Path, answer: Callable[[Command | None], Answer | Status]) -> None:
        """Only for the holder of the station's lock, as it replaces any socket left behind."""
        self._answer = answer
        self._listener = socket.socket(socket.AF_UNIX)
        (data_dir / _SOCKET).unlink(missing_ok=True)
        with _address(data_dir) as address:
            self._listener.bind(address)
        (data_dir / _SOCKET).chmod(0o660)
        self._listener.listen()
        threading.Thread(target=self._serve, name="control", daemon=True).start()

    def close(self) -> None:
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _serve(self) -> None:
        while self._listener.fileno() >= 0:
            with suppress(OSError):  # a caller that left, or the listener closing
                connection, _ = self._listener.accept()
                with connection, connection.makefile("rb") as stream:
                    connection.settimeout(2)
                    connection.sendall(self._reply(stream.readline(MAX_REQUEST)) + b"\n")

    def _reply(self, request: bytes) -> bytes:
        try:
            reply = self._answer(_REQUEST.decode(request))
        except Exception as error:  # the next caller may be the one who silences the siren
            reply = Answer(False, f"not carried out: {error}")
        return msgspec.json.encode(reply)


_REQUEST: msgspec.json.Decoder[Command | None] = msgspec.json.Decoder(Command | None)


@contextmanager
def _address(data_dir: Path) -> Iterator[str]:
    """A socket's path may have only 107 bytes, so it is reached through its open folder."""
    folder = os.open(data_dir, os.O_PATH)
    try:
        yield f"/proc/self/fd/{folder}/{_SOCKET}"
    finally:
        os.close(folder)
