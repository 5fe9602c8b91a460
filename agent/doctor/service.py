"""Whether settings suit the installed service. The installer runs this before it switches over."""

import sys
from collections.abc import Iterator
from pathlib import Path

from agent.doctor.findings import Finding
from agent.remote.ledger import in_force
from agent.site_file import Setup

SETTINGS = Path("etc/slopewatch")
STATE = Path("var/lib/slopewatch")  # the unit's StateDirectory


def check_data_dir(setup: Setup, root: Path = Path("/")) -> Iterator[Finding]:
    if setup.folder.resolve() != (root / SETTINGS).resolve():
        return
    data_dir = setup.site.data_dir.resolve()
    if not any(data_dir.is_relative_to((base / STATE).resolve()) for base in (root, Path("/"))):
        yield Finding(
            "fix",
            "site file",
            f"the service cannot write to {data_dir}; set `data_dir: /{STATE}`, and move any data "
            "there. To use another disk, mount it there",
        )


if __name__ == "__main__":
    site_file, root = map(Path, sys.argv[1:])
    for finding in check_data_dir(in_force(site_file), root):
        sys.exit(f"{site_file}: {finding.text}")
