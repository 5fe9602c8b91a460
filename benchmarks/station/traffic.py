"""A month on a metered link, from the IP packets of a stretch of real time."""

import socket
import struct
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from benchmarks.station import slope
from benchmarks.station.centre import centre
from benchmarks.station.contenders import station
from benchmarks.station.tables import figure, progress, table, verdict
from firmware_bridge.simulators import SimulatedRelay

MONTH_DAYS = 31
RECEIPT_EVERY_MIN = 10
SETTLE_S = 80  # the start's own messages are over, and the next batch is not yet due
RECEIPT_S = 2  # for it to arrive and be acknowledged
_ETH_P_IP = 0x0800


@contextmanager
def packets(port: int) -> Iterator[list[int]]:
    """The size of each IP packet to or from that TCP port, as they pass."""
    sizes: list[int] = []
    stopped = threading.Event()

    def listen() -> None:
        while not stopped.is_set():
            with suppress(TimeoutError):
                packet = tap.recv(65_536)
                ends = struct.unpack_from(">HH", packet, 4 * (packet[0] & 15))
                if packet[9] == socket.IPPROTO_TCP and port in ends:
                    sizes.append(len(packet))

    with socket.socket(socket.AF_PACKET, socket.SOCK_DGRAM) as tap:
        tap.bind(("lo", _ETH_P_IP))  # bound to one protocol, it sees each packet once
        tap.settimeout(1)
        listener = threading.Thread(target=listen)
        listener.start()
        try:
            yield sizes
        finally:
            stopped.set()
            listener.join()


def run(cache: Path, work: Path, quick: bool) -> None:
    minutes = 2 if quick else 15  # the state is sent every 15 minutes
    slope.store_past(work / "data", slope.KINDS, 30)
    with (
        slope.devices(SimulatedRelay()) as site,
        centre(work) as far_end,
        packets(far_end.port) as sizes,
        station(cache, work, site | far_end.site) as process,
    ):
        process.wait_for(lambda: far_end.messages["readings"], "reading")
        time.sleep(SETTLE_S)
        first, earlier = len(sizes), far_end.messages.copy()
        far_end.send_receipt()
        time.sleep(RECEIPT_S)
        receipt = sum(sizes[first:])
        for minute in range(minutes):
            progress(f"Minute {minute + 1} of {minutes}")
            time.sleep(60 - RECEIPT_S * (minute == 0))
        start, stretch, heard = sum(sizes[:first]), sizes[first:], far_end.messages - earlier
    if heard["readings"] < minutes - 1 or heard["result"]:
        raise RuntimeError(f"the station did not work as usual: it sent {dict(heard)}")
    each_minute = (sum(stretch) - receipt) / minutes + receipt / RECEIPT_EVERY_MIN
    steady_mb = each_minute * 24 * 60 * MONTH_DAYS / 1e6
    month_mb = steady_mb + start * MONTH_DAYS / 1e6
    target = verdict("under 30", month_mb < 30) if heard["state"] else "too short to hold a `state`"
    messages = ", ".join(f"{count} `{leaf}`" for leaf, count in heard.most_common())
    table(
        "A month's traffic",
        "The real job at green and default settings, over TLS with RSA certificates and an MTU of "
        "1,500, with no loss. Whole IPv4 packets are counted, both ways. "
        f"The stretch of {minutes} min held {messages}, and any keep-alives; it is scaled to "
        f"{MONTH_DAYS} days, with that receipt counted once every {RECEIPT_EVERY_MIN} min.",
        ["Measure", "Slopewatch", "Target"],
        [
            [f"Measured in {minutes} min", f"{sum(stretch):,} bytes, {len(stretch)} packets", ""],
            ["Of that, the receipt", f"{receipt:,} bytes", ""],
            [f"Measured from the start until {SETTLE_S} s after", f"{start:,} bytes", ""],
            ["Scaled to a month, MB", figure(steady_mb), ""],
            ["With a start each day, MB", figure(month_mb), target],
        ],
    )
