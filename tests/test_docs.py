"""The manual's site files, models, commands and links are all real."""

import re
import runpy
import shlex
from pathlib import Path

import pytest

from agent.site_file import parse_setup
from firmware_bridge.gauges import Register
from firmware_bridge.simulators import SimulatedBus, SimulatedRegister
from rules.model import decode_model
from slopewatch.cli import parse
from tests.rig import Rig

ROOT = Path(__file__).parents[1]
PAGES = {path: path.read_text() for path in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")))}


def found(pattern, leaving_out=""):
    return [
        pytest.param(match, id=f"{path.name}:{number}")
        for path, text in PAGES.items()
        if path.name != leaving_out
        for number, match in enumerate(re.findall(pattern, text, re.MULTILINE | re.DOTALL))
    ]


def commands(text):
    lines = re.findall(r"^(?:sudo )?slopewatch (.*)|`(?:sudo )?slopewatch ([^`]*)`", text, re.M)
    whole = (re.split(r" [#>|<]", shown or quoted)[0] for shown, quoted in lines)
    return [shlex.split(line) for line in whole if " " in line and "…" not in line]


@pytest.mark.parametrize("block", found(r"^```yaml\n(.*?)^```", leaving_out="fleet.md"))
def test_each_site_file_is_valid(block):
    rest = {"station": "station: s\n", "sensors": "sensors: {R: {kind: rain, file: r.csv}}\n"}
    missing = "".join(line for key, line in rest.items() if not re.search(f"^{key}:", block, re.M))
    assert parse_setup((missing + block).encode(), Path("site.yaml")).site.sensors


@pytest.mark.parametrize("block", found(r'^```json\n(\{\s*"format".*?)^```'))
def test_each_model_is_valid(block):
    assert decode_model(block.encode()).rules_for({"YL01": "rain"})


@pytest.mark.parametrize("page", PAGES, ids=lambda path: path.name)
def test_each_command_is_understood_and_each_link_leads_somewhere(page):
    for words in commands(PAGES[page]):
        assert parse(words).command == words[0]
    for target in re.findall(r"\]\((?!http)([^)#]+)", PAGES[page]):
        assert (page.parent / target).exists()


def test_the_commands_at_a_station_work_in_the_order_shown(tmp_path, monkeypatch, cli):
    monkeypatch.chdir(tmp_path)
    with SimulatedBus({1: SimulatedRegister(Register(1, 0), lambda: 5)}) as bus:
        wire = f"EX01: {{kind: displacement, port: {bus.port}, register: 0}}"
        Path("site.yaml").write_text(f"station: s\npage: {{listen: off}}\nsensors: {{{wire}}}")
        with Rig(tmp_path / "site.yaml"):
            shown = commands(PAGES[ROOT / "docs/alarms.md"])
            assert [cli(*words)[0] for words in shown] == [0] * 9


def test_the_tables_of_keys_are_up_to_date():
    written = runpy.run_path(str(ROOT / "docs/keys.py"))["page"]()
    assert written == PAGES[ROOT / "docs/site-file.md"], "run `make docs`"
