"""A list of dated landslides."""

from pathlib import Path
from zoneinfo import ZoneInfo

import numpy as np

from agent.history.settings import FileSettings
from agent.history.stamps import OrderUnsettled, stamps_of
from agent.history.tables import read_tables
from rules.errors import BadInput
from rules.readings import Ints
from rules.times import NEVER


def read_events(path: Path, zone: ZoneInfo) -> Ints:
    """The stamps in its column of dates, in order. Landslides at one time count as one."""
    tables = read_tables([path])
    try:
        times = stamps_of(tables, FileSettings(), zone)
    except OrderUnsettled as error:
        raise BadInput(f"{str(error).partition(';')[0]}; write dates as 2024-05-17") from None
    for table, time in zip(tables, times, strict=True):
        for row in np.flatnonzero(time == NEVER).tolist():
            if any(table.row(row)):
                raise table.error(row, "this landslide has no date; write one such as 2024-05-17")
    return np.setdiff1d(np.concatenate(times), [NEVER])
