"""The commands of docs/fleet.md, as they are printed, with the embedded broker."""

import re
import shlex
from pathlib import Path

from nacl.signing import SigningKey

from agent.commands import Command
from miner.hub import orders
from miner.hub.hub_file import load_hub_file
from rules.model import MinedRule, Model
from rules.times import HOUR
from tests.rig import Rig, wait_for

MANUAL = (Path(__file__).parents[3] / "docs" / "fleet.md").read_text()
MODEL = Model(name="m", rules=(MinedRule("wet", "yellow", ("R.rain_24h >= 50",)),))


def test_the_manual_s_commands_work_in_their_order(centre, cli, monkeypatch):
    lines = iter(re.findall(r"(?m)^slopewatch (.*)", MANUAL))

    def run(expected):
        words = [next(Path().glob(w)) if "*" in w else w for w in shlex.split(next(lines))]
        assert words[0] == expected
        asks = ["--yes"] * (expected in ("push", "promote"))
        code, out, err = centre.during(lambda: cli(*words, *asks))
        assert code == 0, err
        return out

    monkeypatch.chdir(centre.folder)
    run("enroll")
    command, path = next(lines).split()
    assert (command, Path(path).absolute()) == ("hub", centre.path)
    centre.configure()
    centre.start_hub()
    monkeypatch.chdir(centre.file.folder)
    north, site = centre.slope("north"), centre.file.folder / "sites/north/site.yaml"
    devices = re.search(r"(?s)page:.*?(?=mqtt:)", north.text)[0]
    site.write_text(re.sub(r"sensors:\n(  .*\n)+", devices, site.read_text()))
    north.rig = Rig(site, north.clock)
    centre.start(north)
    centre.until(lambda: orders.seen_at(centre.file, "north").level == "green")

    assert run("status").startswith("GREEN")
    assert '"level":"green"' in run("status")
    run("raise")
    wait_for(lambda: centre.webhook.about("cracks in the road"))
    wait_for(lambda: orders.seen_at(centre.file, "north").state.level == "red")
    run("ack")
    assert north.rig.status.acknowledged_by == "ada"
    run("clear")
    assert north.rig.status.level == "green"

    wait_for(
        lambda: "in force already" in cli("push", "hub.yaml", "stations/north/in-force.yaml")[1]
    )
    site.write_text(site.read_text() + "fall_after: 2h\n")
    assert "+fall_after: 2h" in run("push")
    assert north.rig.daemon.setup.site.fall_after == 2 * HOUR

    Path("model.json").write_bytes(MODEL.encode())
    run("promote")
    assert north.rig.status.model == MODEL.version
    wait_for(Path("stations/north/model.json").exists)
    assert "with 0 rules" in run("promote")
    assert north.rig.status.model != MODEL.version
    assert list(lines) == []

    file = load_hub_file(centre.path)
    stranger = orders.send_command(file, "north", Command("raise", "x"), SigningKey.generate())
    assert "does not trust its key" in orders.outcome(stranger).summary
