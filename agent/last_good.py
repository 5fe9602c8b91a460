"""A copy of the settings and model that a station last ran with.

A site file that was left broken must not mean no siren after the next power cut.
"""

import logging
from pathlib import Path

import msgspec

from agent.remote.ledger import PRIVATE
from agent.site_file import Setup, parse_setup
from agent.whole_files import write_whole
from rules.errors import BadInput
from rules.model import Model

_NAME = "last-good.json"


class _Copy(msgspec.Struct):
    settings: str
    model: Model | None


def keep_last_good(setup: Setup) -> None:
    copy = _Copy(setup.content.decode(), setup.model)
    try:
        write_whole(setup.site.data_dir / _NAME, msgspec.json.encode(copy), PRIVATE)
    except OSError as error:  # the store reports a bad card as a fault
        logging.getLogger("slopewatch").warning("No copy of the settings is kept: %s", error)


def last_good(site_file: Path, data_dir: Path) -> Setup | None:
    try:
        copy = msgspec.json.decode((data_dir / _NAME).read_bytes(), type=_Copy)
        return parse_setup(copy.settings.encode(), site_file, copy.model)
    except (OSError, msgspec.DecodeError, BadInput):
        return None
