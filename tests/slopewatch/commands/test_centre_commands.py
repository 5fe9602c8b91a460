"""`enroll`, and what `push`, `promote` and `hub` refuse before anything is sent."""

import io
from contextlib import closing
from pathlib import Path

import pytest

from agent.document import declarations
from agent.site_file import load_setup
from miner.hub import archive, ledger
from miner.hub.folders import enrolled, follow
from miner.hub.hub_file import HubFile, Page, load_hub_file, parse_hub_file
from miner.hub.notices import channels_of
from rules.model import MinedRule, Model
from tests.miner.hub.centre import event, state
from tests.rig import free_port

OWN = """\
# Surveyed in May.
Station: old
mqtt:
  url: mqtt://127.0.0.1
  batch: 5m
# The wire spans the head scarp.
sensors:
  E: &wire {kind: displacement, port: /dev/ttyUSB0, register: 0, file: old.csv}
  F: {<<: *wire, address: 2}
  G: {kind: rain, file: rain.csv}
rules: [{name: a, level: red, when: G.rain_1h > 9}, {name: b, level: red, when: E.velocity_24h > 9}]
"""


@pytest.fixture
def hub(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    path = tmp_path / "hub" / "hub.yaml"
    broker = f"mqtt://127.0.0.1:{free_port()}"
    code, *_ = cli("enroll", path, "--broker", broker, "--operator", "ada", "--station", "north")
    assert code == 0
    return path


@pytest.fixture
def site(hub):
    """North's site file, which it has reported to be in force."""
    path, file = hub.parent / "sites/north/site.yaml", load_hub_file(hub)
    setup = load_setup(path)
    said = event("north", "settings", 1, version=setup.version, content=setup.public_text())
    with closing(archive.open_archive(enrolled(file)["north"].database)) as db:
        archive.add(db, [], [said], 1)
    with ledger.opened(file) as db:
        ledger.remember(db, {"north": ledger.Seen(state("north", settings=setup.version))}, None)
    return path


def test_secrets_are_private_unprinted_and_not_all_at_the_hub(cli, hub, tmp_path, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.StringIO("a long enough password\n"))
    code, out, err = cli("enroll", hub, "--login", "bo", "--station", "south", "--operator", "ada")
    assert code == 0
    own = tmp_path / "config/slopewatch/operator.key"
    names = ("hub.key", "hub.password", "sites/south/mqtt.password", "logins.json", "hub.yaml")
    for path in (own, *(hub.parent / name for name in names)):
        assert path.stat().st_mode & 0o777 == 0o600
        assert path.read_text().split()[-1][-20:] not in out + err
    everything = b"".join(p.read_bytes() for p in hub.parent.rglob("*") if p.is_file())
    assert own.read_bytes().split()[-1] not in everything
    assert b"a long enough" not in everything
    assert cli("check", hub.parent / "sites/south/site.yaml")[0] == 0


def test_a_site_file_keeps_its_comments_and_gains_the_keys(cli, hub, tmp_path):
    (own := tmp_path / "site.yaml").write_text(OWN)
    assert cli("enroll", hub, "--station", "no: 1", "--site", own, "-o", tmp_path)[0] == 0
    site = load_setup(own).site
    assert (site.station, site.mqtt.batch, list(site.keys.operators)) == ("no: 1", 300_000, ["ada"])
    assert all(line in own.read_text() for line in OWN.splitlines() if line[0] == "#")
    copy = load_setup(enrolled(load_hub_file(hub))["no: 1"].site_file).site
    assert (list(copy.kinds), copy.sensors["F"].file) == (["E", "F"], ())
    assert copy.rules == site.rules[1:]


@pytest.mark.parametrize("name", ["..", "../../x", ".hidden", "a/b", "%41", "滑坡 1"])
def test_any_name_stays_one_folder(cli, hub, name):
    assert cli("enroll", hub, "--station", name)[0] == 0
    folder = enrolled(load_hub_file(hub))[name]
    assert folder.path.resolve().parent == hub.parent / "stations"
    assert load_setup(folder.site_file).site.station == name


def test_history_files_added_at_the_hub_outlast_new_settings(hub, site):
    folder = enrolled(load_hub_file(hub))["north"]
    added = folder.site_file.read_text().replace("kind: rain", "kind: rain, file: old.csv")
    folder.site_file.write_text(added)
    follow(folder)
    assert load_setup(folder.site_file).site.sensors["RG01"].file == ("old.csv",)


def test_enroll_refuses_what_would_be_unsafe(cli, hub, tmp_path):
    for words, cause in [
        ((hub, "--operator", "bo", "--key", hub.parent / "bo.key"), "must not lie in"),
        ((hub, "--operator", "bo"), "that key is ada's"),
        ((hub, "--station", "north"), "exists already"),
        ((hub, "--station", "a\nuser hub"), "printable"),
        ((hub, "--broker", "mqtts://broker.example"), "exists already"),
        ((tmp_path / "b/hub.yaml", "--broker", "mqtt://broker.example"), "in the clear"),
        ((tmp_path / "c/hub.yaml", "--station", "north"), "operator first"),
    ]:
        code, _, err = cli("enroll", *words)
        assert (code, cause in err) == (2, True), err
    assert list(enrolled(load_hub_file(hub))) == ["north"]


def test_a_bad_hub_file_is_named_without_its_secrets(cli, hub):
    text = hub.read_text()
    for more, cause in [
        ("notfy: x", "did you mean notify?"),
        ("notify: [nosuch://SECRET]", "`notify`, entry 1"),
        ("notify: [syslog://SECRET]", "cannot tell that anyone is there"),
        ("heartbeat: file:///SECRET", "heartbeat: write https://"),
    ]:
        hub.write_text(f"{text}{more}\npage: {{listen: off}}\n")
        code, _, err = cli("hub", hub)
        assert (code, cause in err, "SECRET" in err) == (2, True, False)


def test_push_shows_the_difference_and_refuses_what_the_station_would(cli, hub, site, tmp_path):
    text = site.read_text()
    assert "in force already" in cli("push", hub, site)[1]
    site.write_text(text + "fall_after: 2h\n")
    code, out, _ = cli("push", hub, site, "--dry-run")
    assert (code, "+fall_after: 2h" in out, "no readings are on record" in out) == (0, True, True)
    assert "no hub is running" in cli("push", hub, site, "--yes")[2]
    assert "does not have this key" in cli("push", hub, site, "--key", hub.with_name("hub.key"))[2]
    with ledger.locked(load_hub_file(hub)):
        assert "add --yes" in cli("push", hub, site)[2]
    for changed, cause in [
        (text[: text.index("baud")], "not valid YAML"),
        (text.replace("mqtt.password", "other.password"), "a new local path"),
        (text + "data_dir: /var/lib/slopewatch\n", "stations/north/in-force.yaml"),
        (text.replace("ada:", "bo:"), "not a signed rotation"),
        (text.replace("station: north", "station: nroth"), "did you mean north?"),
    ]:
        site.write_text(changed)
        code, _, err = cli("push", hub, site, "--yes")
        assert (code, cause in err) == (2, True), err
    with ledger.opened(load_hub_file(hub)) as db:
        assert ledger.posted_after(db, 0) == []


def test_settings_on_trial_are_not_called_in_force(cli, hub, site):
    database = enrolled(load_hub_file(hub))["north"].database
    for seq, (outcome, code) in enumerate([("trial", 2), ("refused", 2), ("applied", 0)], 2):
        with closing(archive.open_archive(database)) as db:
            archive.add(db, [], [event("north", "result", seq, about="config", outcome=outcome)], 1)
        assert cli("push", hub, site)[0] == code


def test_promote_refuses_a_model_that_the_station_cannot_compute(cli, hub, tmp_path):
    model = Model(name="m", rules=(MinedRule("wet", "yellow", ("X.rain_24h >= 50",)),))
    (tmp_path / "m.json").write_bytes(model.encode())
    for words, cause in [
        (("--model", tmp_path / "m.json"), "rule 'wet'"),
        (("--rollback",), "no other model"),
        ((), "add --mine"),
    ]:
        code, _, err = cli("promote", hub, "north", "--yes", *words)
        assert (code, cause in err) == (2, True), err


def test_a_stopped_hub_vouches_for_no_station(cli, hub, site):
    code, out, err = cli("status", hub, "--fleet")
    assert (code, out.split()[:2], "not running" in err) == (1, ["UNKNOWN", "north"], True)


def test_a_hub_that_cannot_write_vouches_for_no_station(cli, hub, site, monkeypatch):
    with ledger.opened(load_hub_file(hub)) as db:
        ledger.stamp(db)
    with ledger.locked(load_hub_file(hub)):
        assert cli("status", hub, "--fleet")[1].startswith("GREEN")
        monkeypatch.setattr(ledger, "STALE_S", 0)
        code, out, err = cli("status", hub, "--fleet")
    assert (code, out, "use the fleet page" in err) == (2, "", True)


def test_the_manual_s_hub_file_is_valid_and_its_table_complete(tmp_path):
    manual = (Path(__file__).parents[3] / "docs" / "fleet.md").read_text()
    example = manual.partition("```yaml\n")[2].partition("```")[0]
    assert len(channels_of(parse_hub_file(example.encode(), tmp_path / "hub.yaml"))) == 3
    for name, field in (declarations(HubFile) | declarations(Page)).items():
        assert name == "page" or f"| {field.metadata['declaration'].meaning} |" in manual
