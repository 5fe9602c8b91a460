"""As much HTTP as a read-only page needs: one small GET or HEAD on each connection.

`http.server` would cost a gateway megabytes, wake twice a second, and put no bound on threads or
on the time that a request may take.
"""

import logging
import re
import socket
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import NamedTuple
from urllib.parse import parse_qsl

MAX_CONNECTIONS = 32  # further ones wait in the kernel's queue
MAX_REQUEST = 16_384
REQUEST_S = 3.0  # for the whole request, however slowly it trickles in
REPLY_S = 10.0

_REQUEST_LINE = re.compile(r"([A-Z]+) (/[^ ?]*)(?:\?(\S*))? HTTP/1\.[01]")
_HEADERS = (
    "Cache-Control: no-store\r\n"  # a copy from a cache would pass for the present
    "Connection: close\r\n"
    "Allow: GET, HEAD\r\n"
    "Content-Security-Policy: default-src 'none'; style-src 'self'; script-src 'self'; "
    "img-src 'self'; connect-src 'self'; base-uri 'none'; form-action 'none'; "
    "frame-ancestors 'none'\r\n"
    "Referrer-Policy: no-referrer\r\n"
    "X-Content-Type-Options: nosniff\r\n"
)

log = logging.getLogger("slopewatch")


class Request(NamedTuple):
    path: str
    query: Mapping[str, str]
    headers: Mapping[str, str]  # by lower-case name


class Reply(NamedTuple):
    status: str
    media_type: str
    body: bytes


def refusal(status: str, advice: str = "") -> Reply:
    return Reply(status, "text/plain", f"{status}\n{advice}".encode())


class Listener:
    def __init__(self, host: str, port: int) -> None:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        self._socket = socket.create_server(
            (host, port), family=family, backlog=256, dualstack_ipv6=host == "::"
        )
        self.address: tuple[str, int] = self._socket.getsockname()[:2]
        self._slots = threading.Semaphore(MAX_CONNECTIONS)
        self._closed = threading.Event()

    def start(self, answer: Callable[[Request], Reply]) -> None:
        self._answer = answer
        threading.Thread(target=self._accept, name="page", daemon=True).start()

    def close(self) -> None:
        self._closed.set()
        with suppress(OSError):  # closed already
            self._socket.shutdown(socket.SHUT_RDWR)
        self._socket.close()

    def _accept(self) -> None:
        while self._slots.acquire() and not self._closed.is_set():
            try:
                connection, _ = self._socket.accept()
                threading.Thread(target=self._serve, args=(connection,), daemon=True).start()
            except (OSError, RuntimeError):  # closing, or out of files or threads for now
                self._slots.release()
                self._closed.wait(0.5)

    def _serve(self, connection: socket.socket) -> None:
        try:
            with connection, suppress(OSError):  # a phone that left, or was too slow
                head = _read_head(connection)
                status, media_type, body = self._reply(head)
                start = (
                    f"HTTP/1.1 {status}\r\nContent-Type: {media_type}; charset=utf-8\r\n"
                    f"Content-Length: {len(body)}\r\n{_HEADERS}\r\n"
                )
                connection.settimeout(REPLY_S)
                connection.sendall(start.encode() + (b"" if head.startswith("HEAD ") else body))
        finally:
            self._slots.release()

    def _reply(self, head: str) -> Reply:
        if len(head) > MAX_REQUEST:
            return refusal("431 Request Header Fields Too Large")
        first, *lines = head.split("\r\n")
        if not (match := _REQUEST_LINE.fullmatch(first)):
            return refusal("400 Bad Request")
        if match[1] not in ("GET", "HEAD"):
            return refusal("405 Method Not Allowed", "This page is read-only.")
        fields = (line.partition(":") for line in lines)
        headers = {name.lower(): value.strip() for name, _, value in fields}
        try:
            return self._answer(Request(match[2], dict(parse_qsl(match[3] or "")), headers))
        except Exception:
            log.exception("The page could not be made")
            return refusal("500 Internal Server Error")


def _read_head(connection: socket.socket) -> str:
    received, deadline = b"", time.monotonic() + REQUEST_S
    while b"\r\n\r\n" not in received and len(received) <= MAX_REQUEST:
        left = deadline - time.monotonic()
        connection.settimeout(max(left, 0.001))
        if left < 0 or not (more := connection.recv(MAX_REQUEST)):
            raise ConnectionAbortedError
        received += more
    return received.partition(b"\r\n\r\n")[0].decode("latin-1")
