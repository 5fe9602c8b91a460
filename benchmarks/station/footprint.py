"""What the real job costs, with half a year behind it and someone watching the page."""

import subprocess
import time
from http.client import HTTPConnection
from pathlib import Path
from timeit import repeat

from agent.control import ask_status
from agent.page.server import USUAL_PORT
from benchmarks.station import slope
from benchmarks.station.centre import centre
from benchmarks.station.contenders import station
from benchmarks.station.tables import figure, progress, spread, table, verdict
from firmware_bridge.simulators import SimulatedRelay
from rules.times import DAY, iso

DAYS = 180
REFRESH_S = 5  # as the page's own script


def run(cache: Path, work: Path, quick: bool) -> None:
    windows, window_s = (2, 15) if quick else (3, 60)
    progress(f"Storing {DAYS} days")
    stored = slope.store_past(work / "data", slope.KINDS, DAYS)
    cpu, wake_ups, written, memory, page_ms = [], [], [], [], []
    with (
        slope.devices(SimulatedRelay()) as site,
        centre(work) as far_end,
        station(cache, work, site | far_end.site) as process,
    ):
        process.wait_for(lambda: far_end.messages["readings"], "reading")
        charts_ms = _browse("/engineer", 2 * REFRESH_S)[0]
        far_end.send_receipt()
        for number in range(windows):
            progress(f"Window {number + 1} of {windows}")
            before = process.cost()
            page_ms += _browse("/", window_s)
            cost = process.cost().since(before)
            cpu.append(100 * cost.cpu_s / cost.seconds)
            wake_ups.append(cost.wake_ups / cost.seconds)
            written.append(cost.written_bytes / 1000 / cost.seconds * 60)
            memory.append(process.resident_mib())
        with (work / "site.yaml").open("a") as file:
            file.write("\n# A new version makes it write a checkpoint, its largest task.\n")
        process.hang_up()
        time.sleep(3)
        peak = process.resident_mib("VmHWM")
        status = ask_status(work / "data")
        now = time.time_ns() // 1_000_000
        day = "--from", iso(now - DAY), "--to", iso(now)
        commands = [
            [f"`{name}`{about}, ms", spread(_command(cache, work, name, *options)), ""]
            for name, about, options in (
                ("status", "", ()),
                ("drill", "", ()),
                ("incident", " for a day", day),
            )
        ]
    if status.level != "green" or status.faults:
        raise RuntimeError(f"the station was {status.level}, with the faults {status.faults}")
    table(
        "The real job",
        "Two simulated receivers at 10 Hz on ptys (NMEA and UBX, an epoch a write), a gauge, a "
        f"siren, the Lishanyuan model, TLS, and {stored:,} readings from {DAYS} days. The "
        f"engineer's page is opened, then the residents' is fetched every {REFRESH_S} s. "
        f"The median (and range) of {windows} windows of {window_s} s.",
        ["Measure", "Slopewatch", "Target"],
        [
            ["CPU, % of a core", spread(cpu), verdict("under 2", max(cpu) < 2)],
            ["Resident memory, MiB", spread(memory), ""],
            [
                "Its peak, through a reload and a checkpoint",
                figure(peak),
                verdict("under 60", peak < 60),
            ],
            ["Wake-ups a second", spread(wake_ups), ""],
            ["Disk writes, kB/min", spread(written), ""],
            ["The residents' page, ms", spread(page_ms), ""],
            ["The engineer's page, first drawn, ms", figure(charts_ms), ""],
            *commands,
        ],
    )


def _command(cache: Path, work: Path, name: str, *options: str) -> list[float]:
    """The milliseconds that each of five calls took."""
    words = [cache / "slopewatch/bin/slopewatch", name, "site.yaml", *options]
    calls = repeat(lambda: subprocess.check_output(words, cwd=work), number=1, repeat=5)
    return [1000 * seconds for seconds in calls]


def _browse(path: str, seconds: int) -> list[float]:
    """The milliseconds that each fetch took."""
    took = []
    for _ in range(seconds // REFRESH_S):
        began = time.perf_counter()
        connection = HTTPConnection("127.0.0.1", USUAL_PORT, timeout=30)
        connection.request("GET", path, headers={"Accept-Encoding": "gzip"})
        with connection.getresponse() as reply:
            if reply.status != 200 or not reply.read():
                raise RuntimeError(f"the page at {path} answered {reply.status}")
        connection.close()
        took.append(1000 * (time.perf_counter() - began))
        time.sleep(REFRESH_S)
    return took
