import json

from lxml import html

from tests import sites
from tests.miner.simulated import planted, site_file

METHODS = {
    "slopewatch",
    "slopewatch-rain-only",
    "paper",
    "threshold",
    "intensity-duration",
    "persistence",
}


def test_json_scores_every_method_on_the_same_rows(cli, tmp_path):
    site = site_file(planted(0, days=3000), tmp_path)
    options = ("--target", "E", "--split", "2006-01-01", "--velocity", "10", "--horizon", "3d")
    code, out, _ = cli("backtest", site, *options, "--json")
    found = json.loads(out)
    assert code == 0 and set(found["methods"]) >= METHODS
    assert {m["hits"] + m["misses"] for m in found["methods"].values()} == {found["true_rows"]}
    assert found["methods"]["slopewatch-rain-only"]["csi"] > found["methods"]["persistence"]["csi"]


def test_the_report_on_qili_shows_the_comparison_and_the_gap_in_its_rain(cli, data, tmp_path):
    site, page = tmp_path / "site.yaml", tmp_path / "report.html"
    site.write_text(sites.qili(data))
    code, out, _ = cli("backtest", site, "--split", "2016-10-01", "--report", page)
    assert code == 0 and all(method in out for method in METHODS)
    tree = html.fromstring(page.read_bytes())
    assert {cell.text for cell in tree.iter("td")} >= METHODS
    assert "50 d from 2016-10-23" in tree.text_content()


def test_a_site_with_two_movement_sensors_must_name_one(cli, data, tmp_path):
    site = tmp_path / "site.yaml"
    site.write_text(sites.cleveland_corral(data))
    code, _, err = cli("backtest", site, "--split", "2010-10-01")
    assert code == 2 and "one of toe, middle" in err
