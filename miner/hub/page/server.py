"""Serves the fleet page from threads of its own."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from waitress import wasyncore
from waitress.server import create_server

from miner.hub.keys import logins
from miner.hub.page.views import create_app
from rules.errors import BadInput

if TYPE_CHECKING:
    from miner.hub.service import Hub


@contextmanager
def serving(hub: "Hub") -> Iterator[None]:
    page = hub.file.page
    assert page.address
    if page.public and not logins(hub.file):
        raise BadInput(
            "other machines could reach the fleet page, so it needs a login: "
            "slopewatch enroll HUB --login NAME"
        )
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)
    sockets: dict[int, Any] = {}
    try:
        server: Any = create_server(
            create_app(hub),
            sockets,
            host=page.address[0].replace("localhost", "127.0.0.1"),
            port=page.address[1],
            ident="",
            max_request_body_size=10_000,
            channel_timeout=30,
            clear_untrusted_proxy_headers=False,  # the guard looks for them
        )
    except (OSError, ValueError) as error:
        raise BadInput(f"the fleet page cannot be served at {page.listen}: {error}") from None
    stopping = threading.Event()

    def serve() -> None:
        while not stopping.is_set():
            wasyncore.loop(0.2, map=sockets, count=1)
        server.task_dispatcher.shutdown(timeout=2)
        wasyncore.close_all(sockets)

    thread = threading.Thread(target=serve, name="page", daemon=True)
    thread.start()
    logging.getLogger("slopewatch").info("The fleet page is at http://%s/", page.listen)
    try:
        yield
    finally:
        stopping.set()
        thread.join(5)
