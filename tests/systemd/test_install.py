"""The installer, against a scratch root. Making a wheel folder needs a package index."""

import os
import platform
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.conftest import absent

CHECKOUT = Path(__file__).parents[2]
PYTHON = "{}.{}".format(*sys.version_info)
SITE = "station: test\nsensors: {DB01: {kind: gnss, port: /dev/serial/by-id/receiver}}\n"

# Stands in for systemd: the service is active, and dies after a restart if `dies` exists.
SYSTEMCTL = """#!/bin/sh
cd "$(dirname "$0")"
case $1 in
    is-active) echo active ;;
    restart) readlink -f root/opt/slopewatch/current >> restarts ;;
    show) if [ -e dies ]; then echo $$; else echo 7; fi ;;
esac
"""


def make_wheels(folder, *options):
    command = [sys.executable, CHECKOUT / "systemd/wheels.py", folder, *options]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        absent(f"a package index with the locked wheels: {done.stderr[-500:]}")
    return folder


@pytest.fixture(scope="module")
def wheels(tmp_path_factory):
    folder = tmp_path_factory.mktemp("source") / "wheel folder"
    return make_wheels(folder, "--arch", platform.machine(), "--python", PYTHON)


def install(source, root, **environment):
    return subprocess.run(
        ["bash", source / "install.sh", "--root", root],
        env=os.environ | {"PYTHON": sys.executable, "SETTLE_S": "0"} | environment,
        capture_output=True,
        text=True,
    )


def test_the_default_folder_has_the_locked_aarch64_wheels_for_both_pythons(tmp_path):
    names = [wheel.name for wheel in make_wheels(tmp_path / "pi").glob("*.whl")]
    assert all("aarch64" in name or name.endswith("none-any.whl") for name in names)
    lock = (CHECKOUT / "requirements.lock").read_text().splitlines()
    for tag, marker in (("cp311", "< '3.12'"), ("cp313", ">= '3.12'")):
        (numpy,) = (name for name in names if name.startswith("numpy") and tag in name)
        assert f"numpy=={numpy.split('-')[1]} ; python_full_version {marker}" in lock
        assert any(name.startswith("gpiod") and tag in name for name in names)


def test_an_installation_survives_upgrades_good_and_bad(wheels, program, tmp_path):
    program("systemd-sysusers")
    root = tmp_path / "root"
    current, site = root / "opt/slopewatch/current", root / "etc/slopewatch/site.yaml"
    done = install(wheels, root)
    assert done.returncode == 0, done.stderr
    assert "not running yet" in done.stdout
    subprocess.run([root / "usr/local/bin/slopewatch", "check", site], check=True)
    assert (root / "etc/systemd/system/multi-user.target.wants/slopewatch.service").is_symlink()
    assert "gpio:x:" in (groups := (root / "etc/group").read_text()) and ":slopewatch" in groups
    assert (site.parent / "site-data").samefile(root / "var/lib/slopewatch")
    lock = (CHECKOUT / "requirements.lock").read_text().replace("-", "_")
    installed = {each.stem for each in current.glob("lib/*/site-packages/*.dist-info")}
    assert {n.split("-")[0] for n in installed if n.replace("-", "==") not in lock} == {
        "slopewatch"
    }
    assert not any(name.startswith(("polars", "amqtt", "pytest")) for name in installed)

    first, systemctl, restarts = current.resolve(), tmp_path / "systemctl", tmp_path / "restarts"
    systemctl.write_text(SYSTEMCTL)
    systemctl.chmod(0o755)
    (data := root / "var/lib/slopewatch/station.db").write_text("readings")

    def refused(source, cause):
        done = install(source, root, SYSTEMCTL=str(systemctl))
        assert done.returncode == 1 and cause in done.stderr, done.stderr
        assert current.resolve() == first and list(first.parent.iterdir()) == [first]

    site.write_text(SITE)
    lacking = shutil.copytree(wheels, tmp_path / "lacking", ignore=shutil.ignore_patterns("numpy*"))
    refused(lacking, "do not install")
    site.write_text(SITE + "sirn: {}\n")
    refused(wheels, "did you mean siren?")
    site.write_text(SITE + "data_dir: elsewhere\n")
    refused(wheels, "set `data_dir: /var/lib/slopewatch`")
    assert not restarts.exists()

    site.write_text(SITE)
    (tmp_path / "dies").touch()
    refused(wheels, "the old one is back")
    tried, back = restarts.read_text().splitlines()
    assert tried != back == str(first)

    (tmp_path / "dies").unlink()
    done = install(CHECKOUT / "systemd", root, SYSTEMCTL=str(systemctl))
    assert done.returncode == 0, done.stderr
    assert restarts.read_text().splitlines()[2:] == [str(current.resolve())] != [str(first)]
    assert (site.read_text(), data.read_text()) == (SITE, "readings")
