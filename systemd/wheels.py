#!/usr/bin/env python3
"""Makes a folder from which install.sh installs a station with no network."""

import argparse
import shutil
import subprocess
import sys
import tomllib
from collections.abc import Iterable
from pathlib import Path
from tempfile import TemporaryDirectory

from pip._vendor.packaging.requirements import Requirement

HERE = Path(__file__).resolve().parent
CHECKOUT = HERE.parent
LOCK = CHECKOUT / "requirements.lock"
FILES = ("install.sh", "slopewatch.service", "slopewatch.sysusers", "70-slopewatch.rules")
GLIBC = range(17, 37)  # 2.17 to 2.36, which Debian 12 has


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="a new or empty folder")
    parser.add_argument("--arch", default="aarch64", help="`uname -m` there (default: aarch64)")
    parser.add_argument(
        "--python",
        action="append",
        metavar="3.N",
        help="the gateway's Python (default: both 3.11 and 3.13, for Debian 12 and 13)",
    )
    args = parser.parse_args()
    if args.folder.exists() and any(args.folder.iterdir()):
        parser.error(f"{args.folder} is not empty")
    with TemporaryDirectory() as scratch:  # so that a failure leaves no folder that looks whole
        wheels = Path(scratch) / "wheels"
        pip("wheel", "--no-deps", "--wheel-dir", wheels, CHECKOUT)
        for python in args.python or ("3.11", "3.13"):
            download(wheels, args.arch, python)
        for file in (LOCK, *(HERE / name for name in FILES)):
            shutil.copy(file, wheels)
        shutil.copytree(wheels, args.folder, dirs_exist_ok=True)
    print(f"On the gateway, run: sudo bash {args.folder.name}/install.sh")


def download(wheels: Path, arch: str, python: str) -> None:
    project = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["project"]
    pins = wheels.parent / "pins.txt"
    pins.write_text("\n".join(for_gateway(LOCK.read_text().splitlines(), arch, python)))
    platforms = ("manylinux2014", *(f"manylinux_2_{minor}" for minor in GLIBC))
    pip(
        "download",
        "--only-binary=:all:",
        f"--dest={wheels}",
        f"--constraint={pins}",
        f"--python-version={python}",
        *(f"--platform={platform}_{arch}" for platform in platforms),
        "pip",
        *for_gateway(project["dependencies"], arch, python),
    )


def for_gateway(lines: Iterable[str], arch: str, python: str) -> list[str]:
    """pip would judge their markers by this machine, even when it downloads for another."""
    gateway = {
        "sys_platform": "linux",
        "platform_machine": arch,
        "python_version": python,
        "python_full_version": f"{python}.0",
    }
    return [
        f"{each.name}{each.specifier}"
        for each in map(Requirement, lines)
        if each.marker is None or each.marker.evaluate(gateway)
    ]


def pip(*words: str | Path) -> None:
    if subprocess.run([sys.executable, "-m", "pip", "--quiet", *words]).returncode:
        sys.exit("wheels.py: pip failed, as it says above; no folder was made")


if __name__ == "__main__":
    main()
