"""The gateway's own clock and card."""

import os
import shutil
from collections.abc import Mapping
from tempfile import TemporaryFile

from agent.clock import RECEIVER_LAG, SystemClock
from agent.doctor.findings import Finding
from agent.site import Site
from rules.times import roughly

_MB = 1_000_000


def check_clock(receiver_lead: Mapping[str, int]) -> Finding:
    synchronised = SystemClock().synchronised()
    name = max(receiver_lead, key=lambda name: abs(receiver_lead[name]), default=None)
    if name and abs(lead := receiver_lead[name]) > RECEIVER_LAG:
        gap = f"is {roughly(abs(lead))} {'behind' if lead > 0 else 'ahead of'} {name}'s"
        if synchronised:
            advice = "check the time server, and that the receiver's times are live and in UTC"
        else:
            advice = "certificates are judged by it, so set it: sudo date -u -s 'YYYY-MM-DD HH:MM'"
        return Finding("fix", "clock", f"{gap}; {advice}")
    if synchronised:
        return Finding("ok", "clock", "is synchronised")
    if name:
        return Finding("ok", "clock", f"is not synchronised, but agrees with {name}, which sets it")
    advice = "connect the network and run `sudo timedatectl set-ntp true`, or get a receiver's fix"
    return Finding("fix", "clock", f"neither the network nor a receiver sets it; {advice}")


def check_disk(site: Site) -> Finding:
    wanted = site.data_dir.absolute()
    folder = next(each for each in (wanted, *wanted.parents) if each.exists())
    try:
        with TemporaryFile(dir=folder, buffering=0) as file:
            file.write(bytes(4096))
            os.fsync(file.fileno())
    except OSError as error:
        advice = "check `data_dir`, its owner, and that the card is not full or read-only"
        return Finding("fix", "disk", f"{folder}: {error.strerror}; {advice}")
    used = site.database.stat().st_size if site.database.exists() else 0
    if used and not os.access(site.database, os.W_OK):
        advice = f"give it to the station's user: sudo chown -R --reference={folder} {folder}/"
        return Finding("fix", "disk", f"{site.database} cannot be written; {advice}")
    free_mb = shutil.disk_usage(folder).free // _MB
    if free_mb + used // _MB < site.retention.max_mb:
        return Finding(
            "fix",
            "disk",
            f"{free_mb:,} MB are free, and the database may grow to {site.retention.max_mb:,}; "
            "make room, or lower `retention.max_mb`",
        )
    return Finding("ok", "disk", f"{wanted} can be written, with {free_mb:,} MB free")
