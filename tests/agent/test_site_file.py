from pathlib import Path

import pytest

from agent.site_file import cautions, parse_setup
from rules.errors import BadInput

SITE = """\
station: lishanyuan
timezone: Asia/Shanghai
sensors:
  DB01: {kind: gnss, port: /dev/serial/by-id/a, baud: 115200, azimuth: 210}
  YL01: {kind: rain, port: /dev/ttyUSB0, profile: dfrobot-sen0575, clears_at: 22:00}
  PZ01: {kind: level, port: "tcp://127.0.0.1:5020", register: 010, scale: 1e-2, every: 1s}
  EX01: {kind: displacement, file: "logs/*.csv", column: Extension, unit: cm}
rules:
  - {name: no, level: yellow, when: [YL01.rain_7d >= 130.6, YL01.rain_24h > 0]}
siren: {relay: waveshare, port: /dev/ttyUSB0, address: 1, fallback_after: 60s}
mqtt: {url: "mqtts://broker.example:8883", password: hunter2}
"""


def read(text):
    return parse_setup(text.encode(), Path("/sites/site.yaml"))


def test_values_mean_what_they_say_and_not_what_yaml_guesses():
    setup = read(SITE)
    sensors = setup.site.sensors
    assert str(sensors["YL01"].clears_at) == "22:00:00"
    assert (sensors["PZ01"].register, sensors["PZ01"].scale) == (10, 0.01)
    assert setup.logic.rules[0].name == "no"
    assert setup.site.data_dir == Path("/sites/site-data")
    bus = setup.wiring["/dev/ttyUSB0"]
    assert (bus.baud, list(bus.instruments), list(bus.outputs)) == (9600, ["YL01"], ["siren"])


@pytest.mark.parametrize(
    "resaved",
    [
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: "# Our slope\n\n---\n" + text.replace("\n", "  \n\n"),
        lambda text: text.replace("kind: gnss", "Kind: GNSS").replace("yellow", "Yellow"),
        lambda text: text.replace("fallback_after: 60s", "fallback-after: 1 min"),
        lambda text: text.replace("Asia/Shanghai", "asia/shanghai"),
    ],
)
def test_a_file_as_people_type_it_gives_the_same_site(resaved):
    assert read(resaved(SITE)).site == read(SITE).site


@pytest.mark.parametrize(
    ("old", "new", "line", "cause"),
    [
        ("azimuth", "azimut", 4, "did you mean azimuth"),
        ("210", ".nan", 4, "not a number"),
        ("210", "400", 4, "the most is 360"),
        ("kind: gnss, ", "", 4, "`kind` is missing"),
        ("kind: gnss", "kind: gps", 4, "'gps' is unknown"),
        ("sen0575", "sen575", 5, "did you mean dfrobot-sen0575"),
        ("  PZ01", "  DB01", 6, "given twice, first on line 4"),
        ("every: 1s", "every: 1", 6, "with a unit"),
        ("register: 010", "azimuth: 3", 6, "only for kind gnss"),
        (":5020", "", 6, "tcp://HOST:PORT"),
        ("unit: cm", "unit: furlong", 7, "not one of mm"),
        ("YL01.rain_7d", "YL1.rain_7d", 9, "did you mean YL01"),
        ("YL01.rain_7d", "DB01.rain_7d", 9, "a gnss sensor has no rain"),
        (">= 130.6", "is High", 9, "needs a model"),
        ("address: 1", "baud: 4800", 10, "differs from 9600 of YL01"),
        ("address: 1", "confirm: broker", 10, "belongs at the top level"),
        ("waveshare, port: /dev/ttyUSB0", "coil, port: /dev/serial/by-id/a", 10, "cannot share"),
        ("mqtts", "https", 11, "mqtts://HOST:PORT"),
        ("Shanghai", "Shangai", 2, "Asia/Shanghai"),
        ("timezone: Asia/Shanghai", "model: absent.json", 2, "No such file"),
        ("  EX01", "\tEX01", 7, "a tab"),
        ("station: l", "station:\xa0l", 1, "special space"),
        ("cm}", "cm", 8, "not valid YAML"),
    ],
)
def test_a_mistake_is_refused_with_its_line_and_cause(old, new, line, cause):
    with pytest.raises(BadInput, match=f"site.yaml, line {line}: ") as error:
        read(SITE.replace(old, new))
    assert cause in str(error.value)


def test_sensors_can_share_settings_through_an_anchor():
    text = "station: s\nsensors:\n  A: &a {kind: level, file: a.csv}\n  B: {<<: *a, column: B}"
    assert read(text).site.sensors["B"].file == ("a.csv",)


def merge_bomb():
    lines = [f"  s{n + 1}: &s{n + 1} {{<<: [{', '.join([f'*s{n}'] * 9)}]}}" for n in range(15)]
    return "station: s\nsensors:\n  s0: &s0 {kind: rain, file: a}\n" + "\n".join(lines)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (merge_bomb(), "more than 50,000 values"),
        ("station: s\nsensors: &a {<<: *a}", "expected keys"),
        ("station: " + "[" * 50 + "]" * 50, "nested more than"),
        ("#" * 600_000, "larger than"),
        ("", "empty"),
    ],
    ids=["aliases", "cycle", "depth", "size", "empty"],
)
def test_a_file_past_the_limits_is_refused(text, cause):
    with pytest.raises(BadInput, match=cause):
        read(text)


def test_a_numbered_port_draws_a_caution():
    assert "YL01: /dev/ttyUSB0 may be another device" in " ".join(cautions(read(SITE)))


def test_the_audit_log_keeps_the_settings_without_the_password():
    assert read(SITE).public_text() == SITE.replace("hunter2", "hidden")
