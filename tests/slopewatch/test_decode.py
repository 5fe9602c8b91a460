import csv
from collections import Counter

import pytest

from firmware_bridge.simulators.receiver import sentence, ubx_epoch

# Log, its fixes, and the first position: from gpsd's and pyubx2's decodings and RTKLIB's own rows.
REFERENCES = """
gpsd/ublox-f9p-hpnmea.log dgps=9 2021-12-23T01:45:00.000Z 44.068843373 -121.314077962 1108.563
gpsd/ublox-zed-f9p-hp.log single=29 2019-04-22T21:19:20.000Z -45.877528586 170.500130586 29.2336
gpsd/ublox-zed-f9p-rtk.log float=10 2022-10-11T11:04:24.000Z 47.1290927 15.2120430 869.207
gpsd/ublox-f9p-rtcm.log dgps=2 2022-05-24T23:40:41.000Z 44.0688112 -121.3140900 1109.961
gpsd/unicore-um621.log single=16,none=4 2024-06-09T00:06:53.000Z 44.068832333 -121.314102167 1109.2
gpsd/quectelLC79D.log single=30 2020-11-30T11:50:33.000Z 50.040954933 19.980476733 246.0
pyubx2/pygpsdata-MIXED-RTCM3.log dgps=1 2022-02-08T08:41:59.000Z 32.0658325 34.7738190 72.134
pyubx2/pygpsdata-MIXED-RTCM3BADCRC.log dgps=1 2022-02-08T08:41:59.000Z 32.0658325 34.773819 72.134
rtklib/static-1hz.pos fixed=301 2024-06-24T08:19:42.000Z 35.134699011 136.977575483 104.8619
rtklib/static-10hz.pos fixed=5933,float=68 2018-08-30T02:02:42.000Z 35.891147821 139.570046999 46.0899
rtklib/moving-week-tow.pos fixed=1649,float=2872 2020-12-24T21:28:24.000Z 40.097024946 -105.147249402 1578.7073
"""  # noqa: E501


@pytest.fixture
def decode(cli):
    def call(*words):
        code, out, _ = cli("decode", *words)
        assert code == 0
        assert out.startswith("time,lat,lon,height,east,north,up,fix\n")
        return list(csv.DictReader(out.splitlines()))

    return call


def place(row):
    return pytest.approx([float(row[name]) for name in ("lat", "lon", "height")], abs=1e-9)


@pytest.mark.parametrize("line", REFERENCES.strip().splitlines(), ids=lambda line: line.split()[0])
def test_a_real_log_decodes_to_its_reference_values(decode, data, line):
    name, fixes, time, *position = line.split()
    rows = decode(data / "gnss" / name)
    counts = Counter(row["fix"] for row in rows)
    assert {f"{fix}={count}" for fix, count in counts.items()} == set(fixes.split(","))
    assert (rows[0]["time"], place(rows[0])) == (time, list(map(float, position)))


def test_the_trimble_log_turns_fixed(decode, data):
    rows = decode(data / "gnss/gpsd/nmea-rtk.log")
    assert [row["fix"] for row in rows] == ["dgps"] * 104 + ["fixed"] * 18
    assert rows[104]["time"] == "2020-03-18T13:38:59.800Z"
    assert place(rows[104]) == [41.575030034, -93.750597775, 249.385]


def test_nmea_and_ubx_about_one_epoch_make_one_row(decode, data):
    rows = decode(data / "gnss/gpsd/ublox-zed-f9r.log")
    assert [row["time"] for row in rows] == [f"2025-04-11T23:14:{s:02}.000Z" for s in range(8, 38)]
    assert {row["fix"] for row in rows} == {"float"}


def test_ubx_messages_pair_by_time_and_not_by_order(decode, data):
    rows = decode(data / "gnss/pyubx2/pygpsdata-NAV-ZED-X20P.log")
    assert [row["fix"] for row in rows] == ["none", "single", "single"]
    assert place(rows[1]) == [53.450692471, -2.240230001, 86.3724]
    assert {row["east"] for row in rows} == {""}


def test_what_a_log_lacks_is_empty(decode, data):
    row = decode(data / "gnss/gpsd/polarx2.log")[0]
    assert ",".join(row.values()) == "2012-03-22T11:22:57.000Z,38.737335167,-9.140638000,,,,,single"


def test_rows_without_a_header_are_degrees_in_gps_time(decode, data):
    rows = decode(data / "slopes/bowdoin/B14BH1_2014_15min.dat")
    assert (len(rows), rows[0]["time"]) == (1365, "2014-07-29T13:47:24.000Z")
    assert place(rows[0]) == [77.691221046, -68.555704468, 89.2598]


def test_a_baseline_is_printed_in_metres(decode, tmp_path):
    (tmp_path / "a.ubx").write_bytes(ubx_epoch(1_700_000_000_000, 1.5, 2.5, -3.5))
    (row,) = decode(tmp_path / "a.ubx")
    assert list(row.values())[4:] == ["120.0015", "-44.9975", "29.9965", "fixed"]


def test_a_log_without_dates_can_be_given_its_first(decode, tmp_path):
    log = tmp_path / "a.nmea"
    place = "4404.13,N,12118.84,W,1,12,0.5,1129.9,M,,M,,"
    log.write_bytes(b"".join(sentence(f"GPGGA,{clock},{place}") for clock in ("235959", "000000")))
    assert [row["time"] for row in decode(log)] == ["", ""]
    times = [row["time"] for row in decode(log, "--date", "2026-09-11")]
    assert times == ["2026-09-11T23:59:59.000Z", "2026-09-12T00:00:00.000Z"]


@pytest.mark.parametrize(
    "content", [b"", b"time,rain\n2026-01-01,3\n", bytes(range(256)) * 9, None]
)
def test_a_file_with_no_epochs_is_bad_input(cli, tmp_path, content):
    if content is not None:
        (tmp_path / "a.log").write_bytes(content)
    code, out, err = cli("decode", tmp_path / "a.log")
    assert (code, out) == (2, "")
    assert "a.log: no " in err.lower()
