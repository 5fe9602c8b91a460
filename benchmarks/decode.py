"""Times the GNSS decoder against pynmea2, pynmeagps and pyubx2 on the same logs.

    make benchmark-decode LOGS="a.log b.log"

The job is the same for all: check every frame, and give the time and position of each fix.
The peers are not asked to merge messages into epochs. A peer runs only on logs whose positions it
can read. Figures are the best of many interleaved runs, in processor time.
"""

import io
import math
import sys
import time
from contextlib import suppress
from pathlib import Path

import pynmea2
import pynmeagps
import pyubx2

from firmware_bridge.gnss import Decoder

RUNS = 25


def ours(log: bytes) -> list[object]:
    decoder = Decoder()
    return [*decoder.feed(log), *decoder.flush()]


def with_pynmea2(log: bytes) -> list[object]:
    found: list[object] = []
    for line in log.decode("latin-1").split("\n"):
        if (start := line.rfind("$")) < 0:
            continue
        with suppress(ValueError):
            m = pynmea2.parse(line[start:], check=True)
            if type(m) is pynmea2.GGA:
                found.append((m.timestamp, m.latitude, m.longitude, m.altitude, m.gps_qual))
            elif type(m) is pynmea2.RMC:
                found.append(m.datestamp)
    return found


def with_pynmeagps(log: bytes) -> list[object]:
    reader = pynmeagps.NMEAReader(io.BytesIO(log), quitonerror=0)
    return [(m.time, m.lat, m.lon) for _, m in reader if m and m.msgID == "GGA"]


def with_pyubx2(log: bytes) -> list[object]:
    wanted = pyubx2.NMEA_PROTOCOL | pyubx2.UBX_PROTOCOL
    reader = pyubx2.UBXReader(io.BytesIO(log), protfilter=wanted, quitonerror=0)
    return [(m.lat, m.lon) for _, m in reader if m and m.identity[-3:] in ("GGA", "PVT")]


def main() -> None:
    print("| Log | MB/s | Times as fast as |\n|---|---|---|")
    for path in map(Path, sys.argv[1:]):
        log = path.read_bytes()
        peers = (with_pynmea2, with_pynmeagps, with_pyubx2) if b"GGA," in log else (with_pyubx2,)
        best = dict.fromkeys((ours, *peers), math.inf)
        for run in range(RUNS):
            for read in best:
                if run < 3 or best[read] < 0.05:
                    started = time.process_time()
                    read(log)
                    best[read] = min(best[read], time.process_time() - started)
        ratios = [f"{peer.__name__[5:]} {best[peer] / best[ours]:.1f}" for peer in peers]
        print(f"| {path.name} | {len(log) / best[ours] / 1e6:.0f} | {', '.join(ratios)} |")


if __name__ == "__main__":
    main()
