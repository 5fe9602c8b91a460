"""Mosquitto, and a subscriber that misses nothing while it is down."""

import os
import shutil
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path

from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion

from benchmarks.station.processes import Process

ports = count(21_000)  # all are free, in a network namespace of our own


class Broker(Process):
    def __init__(self, folder: Path, more_settings: str = "") -> None:
        self.port = next(ports)
        (folder / "broker.conf").write_text(
            "user root\nlog_type error\nallow_anonymous true\nset_tcp_nodelay true\n"
            f"max_queued_messages 0\npersistence true\npersistence_location {folder}/\n"
            f"listener {self.port} 127.0.0.1\n{more_settings}"
        )
        program = shutil.which("mosquitto", path=f"{os.environ['PATH']}:/usr/sbin")
        super().__init__([program or "mosquitto", "-c", "broker.conf"], folder)

    def start(self) -> None:
        super().start()
        self.wait_for(self._listens, "open port")

    def _listens(self) -> bool:
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0


@contextmanager
def subscribed(broker: Broker, hear: Callable[[Client, MQTTMessage], None]) -> Iterator[Client]:
    client = Client(CallbackAPIVersion.VERSION2, "benchmark", clean_session=False)
    ready = threading.Event()
    client.on_connect = lambda *_: client.subscribe("#", qos=1)
    client.on_subscribe = lambda *_: ready.set()
    client.on_message = lambda _client, _data, message: hear(client, message)
    client.reconnect_delay_set(0.02, 0.02)  # type: ignore[arg-type]
    client.connect("127.0.0.1", broker.port)
    client.loop_start()
    try:
        broker.wait_for(ready.is_set, "subscription")
        yield client
    finally:
        client.disconnect()
        client.loop_stop()
