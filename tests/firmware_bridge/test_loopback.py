import socket
from contextlib import ExitStack

import pytest

from firmware_bridge.simulators.loopback import reserved_port


def test_a_reserved_port_refuses_clients_except_while_its_server_runs():
    with reserved_port() as port:
        for _ in range(2):
            with pytest.raises(ConnectionRefusedError):
                socket.create_connection(("127.0.0.1", port))
            with (
                socket.create_server(("127.0.0.1", port)) as server,
                socket.create_connection(("127.0.0.1", port)) as client,
            ):
                assert client.getpeername() == server.getsockname()


def test_a_reserved_port_is_not_given_to_those_who_ask_for_a_free_one():
    with ExitStack() as stack:
        reserved = {stack.enter_context(reserved_port()) for _ in range(100)}
        for _ in range(2000):  # unreserved, about thirty of these would land on one
            with socket.create_server(("127.0.0.1", 0)) as other:
                assert other.getsockname()[1] not in reserved
