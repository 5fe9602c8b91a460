"""An MQTT broker on loopback, for trying Slopewatch out. It has no TLS and no access rules."""

import asyncio
import logging
import socket
import threading
from collections.abc import Callable
from contextlib import suppress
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
    """`admits` is asked about each client's id. It keeps nothing from one start to the next."""

    def __init__(self, port: int = 0, admits: Callable[[str], bool] = lambda _: True) -> None:
        with socket.create_server(("127.0.0.1", port)) as probe:
            self.port: int = probe.getsockname()[1]
        self.url = f"mqtt://127.0.0.1:{self.port}"
        self._admits = admits
        self._thread: threading.Thread | None = None
        for talkative in ("amqtt", "transitions", "asyncio"):
            logging.getLogger(talkative).setLevel(logging.CRITICAL)

    def start(self) -> None:
        ready = threading.Event()
        self._thread = threading.Thread(target=asyncio.run, args=(self._serve(ready),), daemon=True)
        self._thread.start()
        if not ready.wait(30):
            raise TimeoutError(f"the embedded broker did not start on port {self.port}")

    def stop(self) -> None:
        if self._thread:
            self._loop.call_soon_threadsafe(self._stopping.set)
            self._thread.join(10)
            self._thread = None

    async def _serve(self, ready: threading.Event) -> None:
        self._loop, self._stopping = asyncio.get_running_loop(), asyncio.Event()
        broker = Broker(
            {
                "listeners": {"default": {"type": "tcp", "bind": f"127.0.0.1:{self.port}"}},
                "plugins": {f"{__name__}.Doorkeeper": {"admits": self._admits}},
            }
        )
        await broker.start()
        ready.set()
        await self._stopping.wait()
        with suppress(TimeoutError):  # it would wait for every client to leave
            await asyncio.wait_for(broker.shutdown(), 2)
