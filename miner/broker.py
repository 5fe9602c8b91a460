"""An MQTT broker on loopback, for trying Slopewatch out. It has no TLS and no access rules."""

import asyncio
import logging
import socket
import threading
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any

from amqtt.broker import Broker
from amqtt.plugins.base import BaseAuthPlugin
from amqtt.session import Session


class Doorkeeper(BaseAuthPlugin):
    @dataclass
    class Config:
        admits: Any = None

    async def authenticate(self, *, session: Session) -> bool:
        return bool(self._get_config_option("admits")(session.client_id))


class EmbeddedBroker:
    """`admits` is asked about each client's id. It keeps nothing from one start to the next.

    The sockets are ours, not amqtt's: its shutdown closes the listener last, and can stall before
    that while clients are busy.
    """

    def __init__(self, port: int, admits: Callable[[str], bool] = lambda _: True) -> None:
        self.url = f"mqtt://127.0.0.1:{port}"
        self._port = port
        self._admits = admits
        self._thread: threading.Thread | None = None
        for talkative in ("amqtt", "transitions", "asyncio"):
            logging.getLogger(talkative).setLevel(logging.CRITICAL)

    def start(self) -> None:
        listener = socket.create_server(("127.0.0.1", self._port))
        self._stopping: Future[None] = Future()
        serving = self._serve(listener, self._stopping)
        self._thread = threading.Thread(target=asyncio.run, args=(serving,), daemon=True)
        self._thread.start()

    def stop(self) -> None:
        """Drops every client and frees the port, as a broker that dies does."""
        if self._thread:
            self._stopping.set_result(None)
            self._thread.join(10)
            self._thread = None

    async def _serve(self, listener: socket.socket, stopping: Future[None]) -> None:
        clients: dict[asyncio.Task[None], asyncio.StreamWriter] = {}

        def connected(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
            if stopping.done():
                writer.transport.abort()
                return
            session = asyncio.create_task(broker.stream_connected(reader, writer, "default"))
            clients[session] = writer
            session.add_done_callback(lambda _: clients.pop(session).close())

        with listener:
            broker = Broker(
                {
                    "listeners": {"default": {"type": "external"}},
                    "plugins": {f"{__name__}.Doorkeeper": {"admits": self._admits}},
                }
            )
            await broker.start()
            server = await asyncio.start_server(connected, sock=listener)
            await asyncio.wrap_future(stopping)
            server.close()
        for writer in clients.values():
            writer.transport.abort()
