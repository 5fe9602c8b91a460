"""Private keys and passwords, and the lists of who is an operator and who may log in."""

import os
import re
import sys
from base64 import b64decode, b64encode
from pathlib import Path

import msgspec
from nacl.signing import SigningKey

from agent.whole_files import write_whole
from miner.hub.hub_file import HubFile
from miner.saving import save
from rules.errors import BadInput

_MARK = "slopewatch-private-key "  # or it could be taken for a public key, and pasted somewhere


def save_secret(path: Path, text: str) -> None:
    write_whole(path, text.encode(), 0o600)


def own_key_file() -> Path:
    config = os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config"
    return Path(config) / "slopewatch" / "operator.key"


def ensure_key(path: Path) -> SigningKey:
    """A key that exists is never replaced."""
    if not path.exists():
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        save_secret(path, f"{_MARK}{b64encode(bytes(SigningKey.generate())).decode()}\n")
    return read_key(path)


def read_key(path: Path) -> SigningKey:
    """`-` is standard input."""
    if str(path) == "-":
        line = sys.stdin.readline(200)
    elif path.exists():
        with path.open(errors="replace") as file:
            line = file.readline(200)
    else:
        raise BadInput(f"{path}: there is no key here; `slopewatch enroll` makes one")
    if not (match := re.fullmatch(_MARK + r"([A-Za-z0-9+/]{43}=)", line.strip())):
        raise BadInput(f"{path}: not a private key from `slopewatch enroll`")
    return SigningKey(b64decode(match[1]))


def operators(hub: HubFile) -> dict[str, str]:
    """The public keys that a newly enrolled station trusts, by name."""
    return _listed(hub.folder / "operators.json")


def add_operator(hub: HubFile, name: str, public: str) -> None:
    _check_name(name)
    if not re.fullmatch(r"[A-Za-z0-9+/]{43}=", public):
        raise BadInput("not a public key; copy the 44 characters that `enroll` printed")
    listed = operators(hub)
    if other := [each for each, key in listed.items() if key == public and each != name]:
        raise BadInput(f"that key is {other[0]}'s; give {name} another with --key")
    save(hub.folder / "operators.json", _encoded(listed | {name: public}).encode())


def logins(hub: HubFile) -> dict[str, str]:
    """Password hashes for the fleet page, by name."""
    return _listed(hub.folder / "logins.json")


def add_login(hub: HubFile, name: str, password: str) -> None:
    from werkzeug.security import generate_password_hash  # commands to a station must start fast

    _check_name(name)
    if len(password) < 12:
        raise BadInput("a password is at least 12 characters")
    listed = logins(hub) | {name: generate_password_hash(password)}
    save_secret(hub.folder / "logins.json", _encoded(listed))


def _check_name(name: str) -> None:
    if not re.fullmatch(r"\w([\w .@'-]{0,62}[\w.])?", name):
        raise BadInput("a person's name is up to 64 letters, digits, spaces and . @ ' -")


def _listed(path: Path) -> dict[str, str]:
    try:
        return msgspec.json.decode(path.read_bytes(), type=dict[str, str])
    except FileNotFoundError:
        return {}
    except ValueError as error:
        raise BadInput(f"{path}: {error}") from None


def _encoded(listed: dict[str, str]) -> str:
    return msgspec.json.format(msgspec.json.encode(listed).decode()) + "\n"
