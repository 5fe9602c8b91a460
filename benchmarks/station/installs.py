"""Installs the three programs, each in an environment of its own. Only this needs a network."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[2]
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "slopewatch-benchmark"

# With any other pymodbus, the gateway runs pip when it starts.
THINGSBOARD = ("thingsboard-gateway==3.8.5", "pymodbus==3.9.2", "pyserial", "pyserial-asyncio")
# Later Modbus nodes depend on an archive that is not in the npm registry.
NODE_RED = ("node-red@5.0.7", "node-red-contrib-modbus@5.23.3")
NODE = "nodejs=24"


def slopewatch(cache: Path, source: Path) -> None:
    """The base install, without extras, of the source as it now is."""
    home = cache / "slopewatch"
    _environment(home)
    _pip(home, "--constraint", source / "requirements.lock", source)
    _pip(home, "--force-reinstall", "--no-deps", source)


def peers(cache: Path) -> None:
    home = cache / "thingsboard"
    if not _has(home, THINGSBOARD):
        _environment(home)
        _pip(home, *THINGSBOARD)
        _note(home, THINGSBOARD)
    home = cache / "node-red"
    if not _has(home, (NODE, *NODE_RED)):
        conda = next(filter(None, map(shutil.which, ("micromamba", "mamba", "conda"))), None)
        if conda is None:
            sys.exit("Node.js for Node-RED comes from conda-forge: install micromamba or conda")
        shutil.rmtree(home, ignore_errors=True)
        _run(conda, "create", "--quiet", "--yes", "--prefix", home, "-c", "conda-forge", NODE)
        npm = (home / "bin/npm", "install", "--silent", "--ignore-scripts", "--prefix")
        _run(*npm, home / "user", *NODE_RED, PATH=f"{home / 'bin'}:{os.environ['PATH']}")
        _note(home, (NODE, *NODE_RED))


def _environment(home: Path) -> None:
    print(f"Installing into {home}", file=sys.stderr)
    if not (home / "bin/pip").exists():
        _run(sys.executable, "-m", "venv", home)


def _pip(home: Path, *words: str | Path) -> None:
    _run(home / "bin/pip", "install", "--quiet", "--disable-pip-version-check", *words)


def _has(home: Path, packages: tuple[str, ...]) -> bool:
    note = home / "installed"
    return note.exists() and tuple(note.read_text().split()) == packages


def _note(home: Path, packages: tuple[str, ...]) -> None:
    (home / "installed").write_text("\n".join(packages))


def _run(*words: str | Path, **environment: str) -> None:
    subprocess.run(words, check=True, stdout=sys.stderr, env=os.environ | environment)
