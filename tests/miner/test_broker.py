import socket
from contextlib import ExitStack, contextmanager

import pytest
from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from miner.broker import EmbeddedBroker
from tests.rig import free_port, wait_for


@contextmanager
def chatter(name, port):
    """A client with a will, which answers itself without pause and reconnects at once."""
    heard = []
    client = Client(CallbackAPIVersion.VERSION2, name, clean_session=False)
    client.reconnect_delay_set(0.01, 0.01)
    client.will_set("gone", name, 1, retain=True)
    client.on_connect = lambda *_: client.subscribe([(name, 1), ("gone", 1)])
    client.on_subscribe = lambda *_: client.publish(name, "hello", 1)
    client.on_message = lambda *_: (heard.append(1), client.publish(name, "again", 1))
    client.connect_async("127.0.0.1", port)
    client.loop_start()
    try:
        yield client, heard
    finally:
        client.disconnect()
        client.loop_stop()


def test_a_broker_stopped_amid_traffic_drops_its_clients_and_returns_on_its_port():
    port = free_port()
    broker = EmbeddedBroker(port)
    with ExitStack() as stack:
        stack.callback(broker.stop)
        chatters = [stack.enter_context(chatter(name, port)) for name in "abc"]
        for _ in range(20):
            for _, heard in chatters:
                heard.clear()
            broker.start()
            wait_for(lambda: all(len(heard) > 2 for _, heard in chatters))
            broker.stop()
            with pytest.raises(ConnectionRefusedError):
                socket.create_connection(("127.0.0.1", port)).close()
            wait_for(lambda: not any(client.is_connected() for client, _ in chatters))


def test_a_broker_whose_port_is_taken_says_so_and_can_still_be_stopped():
    with socket.create_server(("127.0.0.1", 0)) as other:
        port = other.getsockname()[1]
        broker = EmbeddedBroker(port)
        with pytest.raises(OSError, match=f"already in use.*{port}"):
            broker.start()
        broker.stop()
