"""A connection to the broker that comes back by itself."""

import logging
import secrets
import socket
import threading
from collections.abc import Callable, Sequence
from typing import Any

from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.reasoncodes import ReasonCode

from agent.messages import topic
from agent.site import Mqtt
from agent.uplink import address, new_client

KEEPALIVE_S = 30
LONGEST_RETRY_S = 5.0

log = logging.getLogger("slopewatch")


class Link:
    """Its session is clean: the stations' stores are the only backlog.

    `hear` gets each message, and `changed` the reason that the link is down, or "" once it is up.
    Both are called in the link's own thread.
    """

    def __init__(
        self,
        mqtt: Mqtt,
        leaves: Sequence[str],
        hear: Callable[[MQTTMessage], None],
        changed: Callable[[str], None],
    ) -> None:
        self._mqtt = mqtt
        self._leaves = leaves
        self._hear = hear
        self._changed = changed
        self._client: Client | None = None
        self._why = ""
        self._ended = threading.Event()
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._serve, name="link", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        self._stopping.set()
        self._ended.set()
        self._thread.join(5)

    def publish(self, station: str, leaf: str, payload: bytes, *, retain: bool = False) -> None:
        """Dropped while the link is down. All that matters is sent again when it returns."""
        if client := self._client:
            client.publish(topic(station, leaf), payload, 1, retain)

    def recall(self, station: str) -> None:
        """Has the broker repeat what it retains of a station."""
        if client := self._client:
            topics = [topic(station, leaf) for leaf in ("state", "online")]
            client.subscribe([(name, 1) for name in topics])
            client.unsubscribe(topics)

    def _serve(self) -> None:
        pause_s = 0.1
        while not self._stopping.is_set():
            self._why = "the broker closed the connection"
            try:
                self._converse()
            except Exception as error:  # whatever it was, the hub must get back to its stations
                self._why = str(error) or type(error).__name__
            pause_s = 0.1 if self._client else min(pause_s * 2, LONGEST_RETRY_S)
            self._client = None
            if not self._stopping.is_set():
                self._changed(f"{self._mqtt.url}: {self._why}")
            self._stopping.wait(pause_s)

    def _converse(self) -> None:
        # An id that cannot be guessed cannot be taken over.
        client = new_client(self._mqtt, f"hub-{secrets.token_hex(6)}")
        client.max_inflight_messages = 0
        client.suppress_exceptions = True  # or one would end paho's thread in silence
        client.on_connect, client.on_subscribe = self._on_connect, self._on_subscribe
        client.on_message = self._on_message
        client.on_disconnect = lambda *_: self._ended.set()
        self._ended.clear()
        client.connect(*address(self._mqtt), keepalive=KEEPALIVE_S)
        client.loop_start()
        while not self._stopping.is_set() and not self._ended.wait(1) and client.socket():
            pass
        client.disconnect()
        client.loop_stop()

    def _on_connect(self, client: Client, _: Any, _flags: Any, code: ReasonCode, __: Any) -> None:
        if code.is_failure:
            self._why = f"the broker refused ({code}); check the name and password"
            self._ended.set()
            return
        stream: Any = client.socket()
        stream.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        client.subscribe([(f"slopewatch/+/{leaf}", 1) for leaf in self._leaves])

    def _on_subscribe(
        self, client: Client, _: Any, _mid: int, codes: list[ReasonCode], __: Any
    ) -> None:
        if any(code.is_failure for code in codes):
            self._why = "the broker refused the subscription; check its access rules"
            self._ended.set()
            return
        if self._client is None:
            self._client = client
            self._changed("")

    def _on_message(self, _client: Client, _: Any, message: MQTTMessage) -> None:
        try:
            self._hear(message)
        except Exception:
            log.exception("A message could not be handled")
