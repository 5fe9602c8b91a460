"""The settings and model that the centre has sent, in a file that outlives the database."""

import logging
from hashlib import sha256
from pathlib import Path

import msgspec

from agent.control import data_dir_of
from agent.site_file import Setup, parse_setup, read_site_file
from agent.whole_files import write_whole
from rules.errors import BadInput
from rules.model import Model

PRIVATE = 0o640  # settings may hold a password

log = logging.getLogger("slopewatch")


class Ledger(msgspec.Struct, frozen=True, kw_only=True):
    format: int = 1
    settings_serial: int = 0  # the highest seen, whatever became of it
    model_serial: int = 0
    on_trial: bool = False  # settings on trial are not written here, so a crash undoes them
    settings: str | None = None  # the last that passed their trial
    replaces: str = ""  # the digest of the site file then; editing that file sets them aside
    model: Model | None = None


def ledger_path(data_dir: Path) -> Path:
    return data_dir / "remote.json"


def read_ledger(data_dir: Path) -> Ledger:
    path = ledger_path(data_dir)
    try:
        return msgspec.json.decode(path.read_bytes(), type=Ledger)
    except FileNotFoundError:
        return Ledger()
    except (OSError, ValueError) as error:
        raise BadInput(f"{path} cannot be read ({error})") from None


def write_ledger(data_dir: Path, ledger: Ledger) -> None:
    write_whole(ledger_path(data_dir), msgspec.json.encode(ledger), PRIVATE)


def digest(content: bytes) -> str:
    return sha256(content).hexdigest()


def in_force(path: Path) -> Setup:
    """The site file, with what the centre has sent in place of its text and its model."""
    local = read_site_file(path)
    try:
        ledger = read_ledger(data_dir_of(path))
    except BadInput as error:
        setup = parse_setup(local, path)  # a mistake in the site file comes first
        log.warning("Caution: %s; the site file is in force", error)
        return setup
    content = local
    if ledger.settings is not None and ledger.replaces == digest(local):
        content = ledger.settings.encode()
        log.warning("Caution: pushed settings are in force, until %s is edited", path)
    try:
        return parse_setup(content, path, ledger.model)
    except BadInput as error:
        setup = parse_setup(local, path)
        log.warning("Caution: what the centre sent no longer fits, and is set aside: %s", error)
        return setup
