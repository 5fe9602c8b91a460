"""A port for a stand-in server that starts later, or stops and returns."""

import socket
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def reserved_port() -> Iterator[int]:
    """A loopback port that Linux gives to nobody who asks for a free one.

    It refuses clients until a server names it. That server must set SO_REUSEADDR, as most do.
    """
    with socket.socket() as holder:
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind(("127.0.0.1", 0))
        yield holder.getsockname()[1]
