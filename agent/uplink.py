"""The thread that keeps a connection to the broker and empties the outbox through it.

It drives paho itself, with a new client for each connection. So paho has no thread to die and no
queue to grow or repeat, and the link's health is what the broker has acknowledged.
"""

import os
import random
import select
import socket
import ssl
import threading
import time
from contextlib import suppress
from typing import Any, Protocol, get_args
from urllib.parse import urlsplit

from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.reasoncodes import ReasonCode

from agent.messages import topic
from agent.outbox import Message, Outbox
from agent.remote.protocol import MAX_BYTES
from agent.remote.signing import Kind
from agent.site import Mqtt
from agent.store.rows import Event

KEEPALIVE_S = 120
ANSWER_S = 25.0  # with no acknowledgement for this long the link is dead, whatever TCP thinks
IN_FLIGHT = 20
FIRST_RETRY_S = 0.25
LONGEST_RETRY_S = 60.0
DEAF_S = 300.0  # after an oversized message, which may be retained and so come again


class Oversized(Exception):
    pass


class BoundedClient(Client):
    """MQTT 3.1.1 cannot tell a broker how large a message may be, and paho takes any."""

    def _sock_recv(self, bufsize: int) -> bytes:
        if bufsize > MAX_BYTES:  # paho asks for all of a packet as soon as it knows the length
            raise Oversized(f"a message of {bufsize:,} bytes is over the limit of {MAX_BYTES:,}")
        return super()._sock_recv(bufsize)

    def _sock_send(self, buf: bytes | bytearray) -> int:
        # paho does not count what it publishes as activity, and so pings a busy link: 5 MB a month.
        self._last_msg_out = time.monotonic()
        return super()._sock_send(buf)


class Listener(Protocol):
    """Hears from the uplink, in the uplink's thread."""

    def report(self, key: str, text: str | None) -> None: ...

    def delivered(self, alarm: Event) -> None: ...

    def receive(self, kind: Kind, payload: bytes, retained: bool) -> None: ...


def new_client(mqtt: Mqtt, name: str, kind: type[Client] = Client) -> Client:
    """Not yet connected. Its files are read afresh, so that a renewed certificate is taken up."""
    client = kind(CallbackAPIVersion.VERSION2, f"slopewatch-{name}", reconnect_on_failure=False)
    password = mqtt.password_file.read_text().strip() if mqtt.password_file else mqtt.password
    if password or mqtt.username:
        client.username_pw_set(mqtt.username or name, password)
    if urlsplit(mqtt.url).scheme == "mqtts":
        context = ssl.create_default_context(cafile=mqtt.ca)
        if mqtt.certificate:
            context.load_cert_chain(mqtt.certificate, mqtt.key, password="")
        client.tls_set_context(context)
    client.connect_timeout = 15
    return client


def address(mqtt: Mqtt) -> tuple[str, int]:
    url = urlsplit(mqtt.url)
    return url.hostname or "", url.port or (8883 if url.scheme == "mqtts" else 1883)


class Uplink:
    def __init__(
        self,
        mqtt: Mqtt,
        station: str,
        outbox: Outbox,
        listener: Listener,
    ) -> None:
        self._mqtt = mqtt
        self._station = station
        self._outbox = outbox
        self._listener = listener
        self._inbound: dict[str, Kind] = {topic(station, kind): kind for kind in get_args(Kind)}
        self._deaf_until: float | None = None
        self.acknowledged_at = 0.0
        self._bell, self._ringer = socket.socketpair()
        self._ringer.setblocking(False)
        self._in_flight: dict[int, Message] = {}
        self._waiting_since = 0.0
        self._accepted = False
        self._down_since: float | None = time.monotonic()
        self._stop_by: float | None = None
        self._thread = threading.Thread(target=self._serve, name="uplink", daemon=True)

    def start(self, after: "Uplink | None" = None) -> None:
        """`after` is the uplink that this one replaces."""
        self._predecessor = after
        self._thread.start()

    def stop(self, timeout: float, *, wait: bool = True) -> None:
        """Sends what it can in that time, then leaves."""
        self._stop_by = time.monotonic() + timeout
        self._ring()
        if wait:
            self._thread.join(timeout + 0.5)

    def _ring(self) -> None:
        with suppress(OSError):  # a bell that is full is still ringing
            self._ringer.send(b".")

    def _serve(self) -> None:
        if self._predecessor:
            self._predecessor._thread.join()
            self._predecessor = None
        self._outbox.wake_uplink = self._ring
        while self._stop_by is None:
            try:
                self._converse()
            except Oversized as error:
                self._deaf_until = time.monotonic() + DEAF_S
                self._listener.report("inbound", f"Not listening to the centre for now: {error}")
            except Exception as error:  # whatever it was, alarms must still get out
                if self._stop_by is None:
                    self._listener.report("link", f"{self._mqtt.url}: {explain(error)}")
            self._outbox.disconnected()
            self._down_since = self._down_since or time.monotonic()
            # Patience grows with the outage. Chance keeps a fleet from returning all at once.
            pause = min(FIRST_RETRY_S + (time.monotonic() - self._down_since) / 8, LONGEST_RETRY_S)
            time.sleep(FIRST_RETRY_S)
            if (
                self._stop_by is None
                and select.select([self._bell], [], [], pause * random.random())[0]
            ):
                self._bell.recv(4096)  # an alarm does not wait for the next try
        self._bell.close()
        self._ringer.close()

    def _converse(self) -> None:
        client = new_client(self._mqtt, self._station, BoundedClient)
        client.will_set(topic(self._station, "online"), b"false", qos=1, retain=True)
        client.max_inflight_messages = 0  # the limit is kept here
        client.on_connect, client.on_publish = self._on_connect, self._on_publish
        client.on_message = self._on_message
        self._in_flight.clear()
        self._accepted = False
        try:
            client.connect(*address(self._mqtt), keepalive=KEEPALIVE_S)
            self._waiting_since = time.monotonic()
            while stream := client.socket():
                self._turn(client, stream)
                if self._stop_by and (not self._in_flight or time.monotonic() > self._stop_by):
                    return
            raise ConnectionError("the broker closed the connection")
        finally:
            if stream := client.socket():
                stream.close()  # with no goodbye, so that the broker publishes the will

    def _turn(self, client: Client, stream: Any) -> None:
        if self._accepted and self._deaf_until and time.monotonic() > self._deaf_until:
            self._deaf_until = None
            self._listener.report("inbound", None)
            self._subscribe(client)
        while self._accepted and len(self._in_flight) < IN_FLIGHT:
            if (message := self._outbox.take()) is None:
                break
            self._publish(client, message)
        if client.socket() is None or (self._stop_by and not self._in_flight):
            return
        now = time.monotonic()
        waiting = self._in_flight or not self._accepted
        timeout = self._waiting_since + ANSWER_S - now if waiting else KEEPALIVE_S / 4
        if timeout <= 0:
            raise TimeoutError(f"the broker has not answered for {ANSWER_S:.0f} s")
        timeout = min(timeout, max(self._stop_by - now, 0)) if self._stop_by else timeout
        decrypted = isinstance(stream, ssl.SSLSocket) and stream.pending()
        readable, writable, _ = select.select(
            [stream, self._bell], [stream] * client.want_write(), [], 0 if decrypted else timeout
        )
        if self._bell in readable:
            self._bell.recv(4096)
        if decrypted or stream in readable:
            client.loop_read()
        if writable:
            client.loop_write()
        client.loop_misc()

    def _publish(self, client: Client, message: Message) -> None:
        if not self._in_flight:
            self._waiting_since = time.monotonic()
        name = topic(self._station, message.leaf)
        self._in_flight[client.publish(name, message.payload, 1, message.retain).mid] = message

    def _on_connect(
        self, client: Client, _data: Any, _flags: Any, code: ReasonCode, _: Any
    ) -> None:
        if code.is_failure:
            raise ConnectionError(f"the broker refused ({code}); check the name and password")
        stream: Any = client.socket()
        stream.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._accepted = True
        if self._deaf_until is None:
            self._subscribe(client)
        self._publish(client, Message("online", b"true", retain=True))
        self._outbox.connected()

    def _subscribe(self, client: Client) -> None:
        client.subscribe([(name, 1) for name in self._inbound])

    def _on_message(self, _client: Client, _data: Any, message: MQTTMessage) -> None:
        # An empty message only removes a retained one.
        if message.payload and (kind := self._inbound.get(message.topic)):
            self._listener.receive(kind, bytes(message.payload), message.retain)

    def _on_publish(self, _client: Client, _data: Any, mid: int, _code: ReasonCode, _: Any) -> None:
        message = self._in_flight.pop(mid)
        self._waiting_since = self.acknowledged_at = time.monotonic()
        if self._down_since is not None:
            self._down_since = None
            self._listener.report("link", None)
        self._outbox.acknowledged(message)
        if message.event and message.event.kind == "alarm":
            self._listener.delivered(message.event)


def explain(error: Exception) -> str:
    if isinstance(error, ssl.SSLCertVerificationError):
        return f"its certificate is refused ({error.verify_message}); check `ca` and the clock"
    if isinstance(error, ssl.SSLError):
        return f"TLS failed ({error.reason}); check the port, `ca`, `certificate` and `key`"
    if isinstance(error, OSError) and error.strerror:
        return (
            f"{os.fspath(error.filename)}: {error.strerror}" if error.filename else error.strerror
        )
    return str(error) or type(error).__name__
