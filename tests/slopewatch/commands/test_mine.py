import json
import re
import shlex
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
from distributed import LocalCluster
from lxml import html

from agent.site_file import load_model, load_setup
from rules.times import DAY
from tests.miner.simulated import planted, site_file


@pytest.fixture
def site(tmp_path):
    return site_file(planted(0), tmp_path)


def test_mine_writes_the_model_that_the_site_file_already_names(cli, site):
    site.write_text(site.read_text() + "\nmodel: model.json\n")
    code, out, _ = cli("mine", site, "-o", site.parent / "model.json", "--until", "2006-06-01")
    assert code == 0 and "When the rain of 7 days (R) is at least" in out
    setup = load_setup(site)
    assert setup.logic.rules and setup.model.about["to"] == "2006-05-31T00:00:00Z"
    assert not list(site.parent.glob(".*"))


def test_the_first_study_is_printed_as_its_three_tables(cli, site):
    options = ("--method", "paper", "--min-confidence", "0.3", "--clustering", "exact")
    code, out, _ = cli("mine", site, "-o", site.parent / "m.json", *options)
    assert code == 0
    for words in ("Table 1. Grey", "Table 2. Clusters", "Table 3.", "=> E.velocity_24h is High"):
        assert words in out
    assert load_model(site.parent / "m.json").about["steps"]["clustering"] == "exact"


def test_an_event_list_replaces_the_target(cli, tmp_path):
    slope = planted(0)
    rain = slope.readings["R"]
    site = site_file(replace(slope, events=tuple(rain.time[rain.value > 45] + DAY)), tmp_path)
    out = cli("mine", site, "-o", tmp_path / "m.json")[1]
    assert "Target: E moves" in out and "Target: a landslide within 3d" in out
    out = cli("mine", site, "-o", tmp_path / "m.json", "--events", tmp_path / "site0-events.csv")[1]
    assert "Target: E moves" not in out and "landslides watch 1" in out


@pytest.mark.parametrize("method", ["slopewatch", "paper"])
def test_the_report_stands_alone_and_a_name_stays_text(cli, tmp_path, method):
    site, page = site_file(planted(0, name="<b>李 & $x$"), tmp_path), tmp_path / "report.html"
    assert (
        cli("mine", site, "-o", tmp_path / "m.json", "--method", method, "--report", page)[0] == 0
    )
    tree = html.fromstring(page.read_bytes())
    assert tree.findtext(".//h1") == "<b>李 & $x$"
    assert len(tree.findall(".//svg")) == 2
    assert not tree.xpath(
        "//script | //link | //*[@src] | //*[@href and not(starts-with(@href,'#'))]"
    )


def test_a_cluster_gives_the_same_models_pooled_or_side_by_side(cli, tmp_path):
    sites = [site_file(planted(i, days=1500, name=f"a/{i}"), tmp_path) for i in range(2)]
    pooled = []
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "protocol": "tcp://"}
    with LocalCluster(n_workers=1, processes=False, **local) as cluster:
        for options in ((), ("--separately",), ("--method", "three-rivers")):
            here, there = tmp_path / "here", tmp_path / "there"
            assert cli("mine", *sites, "-o", here, *options)[0] == 0
            address = cluster.scheduler_address
            assert cli("mine", *sites, "-o", there, *options, "--cluster", address)[0] == 0
            for name in ("a%2F0.json", "a%2F1.json"):
                assert (here / name).read_bytes() == (there / name).read_bytes()
            pooled.append(json.loads((there / name).read_text())["about"]["sites"])
    assert pooled == [["a/0", "a/1"], ["a/1"], ["a/0", "a/1"]]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (("--classes", "2"), "add --method paper"),
        (("--method", "paper", "--min-confidence", "80"), "such as 0.8"),
        (("--until", "yesterday"), "is not a time"),
        (("--horizon", "3"), "with a unit"),
        (("--velocity", "0"), "above 0"),
        (("--target", "e"), "no movement sensor e"),
        (("--report", "nowhere/r.html"), "there is no folder"),
        (("--report", "m.json"), "already used"),
        (("--events", "absent.csv"), "absent.csv"),
    ],
)
def test_a_refused_run_leaves_the_old_model(cli, site, monkeypatch, options, words):
    monkeypatch.chdir(site.parent)
    (site.parent / "m.json").write_text("old")
    code, out, err = cli("mine", site, "-o", "m.json", *options)
    assert (code, out) == (2, "") and words in err
    assert (site.parent / "m.json").read_text() == "old"


def test_the_manual_s_walk_through_gives_the_rule_that_it_shows(cli, data, tmp_path, monkeypatch):
    manual = (Path(__file__).parents[3] / "docs/mining.md").read_text()
    commands, shown = re.findall(r"```(?:sh)?\n(.*?)```", manual, re.DOTALL)[:2]
    shutil.copytree(data / "slopes/cleveland_corral", tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    for program, *words in map(shlex.split, commands.splitlines()):
        if program == "slopewatch":
            words = [each for word in words for each in sorted(Path().glob(word)) or [word]]
            code, out, err = cli(*words)
            assert code == 0, err
    assert shown in out
    assert load_setup(Path("site.yaml"), Path("model.json")).logic.rules
    assert all(html.parse(page).xpath("//svg") for page in ("backtest.html", "model.html"))
