"""The far end of the link: a broker with TLS, and a stand-in for the hub that signs receipts."""

import json
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import trustme
from nacl.signing import SigningKey
from paho.mqtt.client import Client, MQTTMessage

from agent.messages import decode_rows, topic
from agent.remote.protocol import Receipt
from agent.remote.signing import public_key, seal
from benchmarks.station.broker import Broker, ports, subscribed


class Centre:
    """The station has `port` to itself; the hub reaches the broker by another."""

    client: Client

    def __init__(self, folder: Path) -> None:
        self.port = next(ports)
        self.messages: Counter[str] = Counter()  # by the topic's last level
        self._key = SigningKey.generate()
        self._readings: list[bytes] = []
        self._events: list[str] = []
        authority = trustme.CA(key_type=trustme.KeyType.RSA)
        issued = authority.issue_cert("127.0.0.1", key_type=trustme.KeyType.RSA)
        authority.cert_pem.write_to_path(folder / "ca.pem")
        issued.private_key_and_cert_chain_pem.write_to_path(folder / "broker.pem")
        self.broker = Broker(
            folder, f"listener {self.port} 127.0.0.1\ncertfile broker.pem\nkeyfile broker.pem\n"
        )
        self.site: dict[str, Any] = {
            "mqtt": {"url": f"mqtts://127.0.0.1:{self.port}", "ca": str(folder / "ca.pem")},
            "keys": {"hub": public_key(self._key)},
        }

    def hear(self, _: Client, message: MQTTMessage) -> None:
        leaf = message.topic.rpartition("/")[2]
        self.messages[leaf] += 1
        if leaf == "readings":
            self._readings[1:] = [message.payload]  # the first and the latest
        elif leaf in ("event", "alarm", "result"):
            self._events.append(json.loads(message.payload)["id"])

    def send_receipt(self) -> None:
        """For a station that has been started once."""
        rows = [row for payload in self._readings for row in decode_rows(payload)]
        run, seqs = f"{rows[0].run:012x}", [int(each.split("-")[1]) for each in self._events]
        receipt = Receipt(
            readings=((run, rows[0].seq, rows[-1].seq),), events=((run, min(seqs), max(seqs)),)
        )
        signed = seal(self._key, "bench", "receipt", receipt)
        self.client.publish(topic("bench", "receipt"), signed, qos=1)


@contextmanager
def centre(folder: Path) -> Iterator[Centre]:
    far_end = Centre(folder)
    with far_end.broker, subscribed(far_end.broker, far_end.hear) as far_end.client:
        yield far_end
