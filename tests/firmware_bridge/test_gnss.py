import json
import random
import struct
import time
from collections import Counter
from datetime import datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks import fuzz
from firmware_bridge.epoch import Fix, dated
from firmware_bridge.gnss import Decoder, read_log
from firmware_bridge.simulators.receiver import nmea_epoch, sentence, ubx_epoch, ubx_frame


def ms(text):
    return round(datetime.fromisoformat(text.rstrip("Z") + "Z").timestamp() * 1000)


NOON = ms("2026-09-11T12:00:00")


def decode(data, solution=None):
    decoder = Decoder(solution)
    return decoder.feed(data) + decoder.flush()


def decode_in_pieces(data, sizes):
    decoder, epochs, at = Decoder(), [], 0
    while at < len(data):
        size = sizes()
        epochs += decoder.feed(data[at : at + size])
        at += size
    return epochs + decoder.flush(), decoder.frames, decoder.noise_bytes


def gga(clock, lat="4404.1306024", quality=4):
    return sentence(
        f"GNGGA,{clock},{lat},N,12118.8446777,W,{quality},12,0.5,1129.913,M,-21.350,M,1.5,0"
    )


def rmc(clock, day, status="A", mode="D"):
    return sentence(f"GNRMC,{clock},{status},4404.1306024,N,12118.8446777,W,0.0,,{day},,,{mode}")


@pytest.mark.parametrize(
    ("name", "counts"),
    [
        ("gpsd/ublox-f9p-hpnmea", {"nmea": 139}),
        ("gpsd/nmea-rtk", {"nmea": 244}),
        ("gpsd/ublox-zed-f9p-hp", {"ubx": 293}),
        ("gpsd/ublox-zed-f9p-rtk", {"ubx": 70}),
        ("gpsd/ublox-neo-m8p", {"ubx": 484}),
        ("gpsd/ublox-zed-f9r", {"nmea": 871, "ubx": 277, "rtcm3": 224}),
        ("gpsd/ublox-f9p-rtcm", {"ubx": 16, "rtcm3": 15}),
        ("pyubx2/pygpsdata-MIXED-RTCM3", {"nmea": 2, "ubx": 1, "rtcm3": 7}),
        ("pyubx2/pygpsdata-MIXED-RTCM3BADCRC", {"nmea": 2, "ubx": 1, "rtcm3": 6}),
        ("pyubx2/pygpsdata-NAV-ZED-X20P", {"ubx": 60}),
    ],
)
def test_every_good_frame_of_a_real_log_is_found(data, name, counts):
    decoder = Decoder()
    decoder.feed((data / "gnss" / f"{name}.log").read_bytes())
    assert {protocol: decoder.frames[protocol] for protocol in counts} == counts


def test_real_logs_decode_alike_in_any_chunking(data):
    rng = random.Random(1)
    logs = [path for path in (data / "gnss").glob("*/*") if path.suffix != ".txt"]
    assert len(logs) == 28
    for path in logs:
        log = path.read_bytes()[:40_000]
        whole = decode_in_pieces(log, lambda: 10**6)
        assert decode_in_pieces(log, lambda: rng.choice((1, 2, 3, 7, 64, 900))) == whole, path


PIECES = [
    nmea_epoch(NOON, 0, 0, 0),
    ubx_epoch(NOON + 1000, 0, 0, 0),
    ubx_frame(1, ord("%"), b"0123456789"),  # a header that reads like a comment line
    b"2026/09/11 12:00:20.000 30.000000011 110.000000022 500.0033" + fuzz.TAIL,
    fuzz.TPV % (b"", b"2026-09-11T12:00:03"),
    *fuzz.TOKENS,
    *(b"\xb5", b"\xb5b", b"\xd3", b"$GNGGA,12", b"2026/"),
]


@given(st.lists(st.sampled_from(PIECES) | st.binary(max_size=9), min_size=4, max_size=14))
def test_any_stream_decodes_alike_whole_and_byte_by_byte(pieces):
    stream = b"".join(pieces)
    assert decode_in_pieces(stream, lambda: 1) == decode_in_pieces(stream, lambda: 10**6)


@pytest.mark.parametrize(
    "name", ["nmea-rtk", "ublox-f9p-hpnmea", "ublox-zed-f9p-hp", "ublox-zed-f9p-rtk"]
)
def test_positions_agree_with_gpsd_and_with_its_json(data, name):
    lines = (data / "gnss/gpsd" / f"{name}.log.chk").read_bytes().splitlines(keepends=True)
    lines = [line for line in lines if line.startswith(b"{")]
    reports = {ms(r["time"]): r for r in map(json.loads, lines) if "altHAE" in r and "time" in r}
    ours = {epoch.time_ms: epoch for epoch in read_log(data / "gnss/gpsd" / f"{name}.log")}
    decoder = Decoder()
    from_json = {epoch.time_ms: epoch for epoch in decoder.feed(b"".join(lines)) + decoder.flush()}
    assert len(reports) >= len(ours) - 1
    assert decoder.noise_bytes == 0
    for time_ms, report in reports.items():
        for epoch in ours[time_ms], from_json[time_ms]:
            assert (epoch.lat, epoch.lon) == pytest.approx((report["lat"], report["lon"]), abs=1e-7)
            assert epoch.height == pytest.approx(report["altHAE"], abs=1e-3)
            assert (epoch.fix is Fix.FIXED) == (report.get("status") == 3)


def test_two_receivers_behind_gpsd_are_never_mixed():
    decoder = Decoder()
    reports = [
        fuzz.TPV % (b'"device":"/dev/ttyACM%d",' % (n % 2), b"2026-09-11T12:00:0%d" % n)
        for n in range(6)
    ]
    assert len(decoder.feed(b"".join(reports)) + decoder.flush()) == 1
    assert "two receivers" in decoder.refusal


def test_a_gga_before_its_rmc_gets_the_date_and_keeps_its_own_quality():
    (epoch,) = decode(gga("120000.00") + rmc("120000.00", "110926"))
    assert (epoch.time_ms, epoch.fix, epoch.correction_age_s) == (NOON, Fix.FIXED, 1.5)


def test_a_receiver_that_sends_only_rmc_gives_positions_without_height():
    (epoch,) = decode(rmc("120000.00", "110926", mode="R"))
    assert (epoch.fix, epoch.lat, epoch.height) == (Fix.FIXED, pytest.approx(44.068843373), None)


def test_the_date_carries_across_midnight_but_not_across_a_long_gap():
    log = rmc("235959.00", "311226") + gga("235959.00") + gga("000000.00") + gga("130000.00")
    times = [epoch.time_ms for epoch in decode(log)]
    assert times == [ms("2026-12-31T23:59:59"), ms("2027-01-01T00:00:00"), None]


def test_dates_from_a_receiver_without_a_fix_are_not_believed(data):
    epochs = list(read_log(data / "gnss/gpsd/gp-320fw-2019-04-07-coldboot.log"))
    assert Counter(epoch.fix for epoch in epochs) == {Fix.SINGLE: 2, Fix.NONE: 8}
    times = [epoch.time_ms for epoch in epochs if epoch.time_ms]
    assert times and all(0 < t - ms("2019-04-07T00:00:00") < 300_000 for t in times)


@pytest.mark.parametrize(
    ("clock", "received", "meant"),
    [
        ("235959", "2026-09-12T00:00:00.691", "2026-09-11T23:59:59"),
        ("000000", "2026-09-11T23:59:59.500", "2026-09-12T00:00:00"),
    ],
)
def test_a_time_of_day_received_around_midnight_gets_the_nearest_date(clock, received, meant):
    (epoch,) = decode(gga(clock))
    assert epoch.time_ms is None
    assert dated(epoch, ms(received)) == ms(meant)


def test_a_date_1024_weeks_behind_is_corrected():
    (epoch,) = decode(rmc("120000", "070503"))
    assert dated(epoch, ms("2022-12-21T11:00:00")) == ms("2022-12-21T12:00:00")


@pytest.mark.parametrize("now", ["1970-01-01", "1995-01-01", "2014-08-01", "2027-01-04"])
def test_a_wrong_system_clock_or_an_old_log_is_no_rollover(now):
    (epoch,) = decode(rmc("120000", "290714"))
    assert dated(epoch, ms(f"{now}T00:00:00")) == ms("2014-07-29T12:00:00")


def test_resolution_follows_the_decimals_and_ten_millimetres_survive():
    coarse, first, second = decode(
        gga("000001", "4404.13060") + gga("000002") + gga("000003", "4404.1306078")
    )
    assert (coarse.resolution_mm, first.resolution_mm) == pytest.approx((18.5, 0.185), rel=0.01)
    assert (second.lat - first.lat) * 111_114_000 == pytest.approx(10.0, abs=0.1)


@pytest.mark.parametrize("quality", [0, 6, 7, 8, ""])
def test_a_position_that_was_not_measured_is_left_out(quality):
    (epoch,) = decode(gga("120000", quality=quality))
    assert (epoch.fix, epoch.lat, epoch.height) == (Fix.NONE, None, None)


@given(st.permutations(range(4)))
def test_the_messages_of_an_epoch_merge_alike_in_any_order(order):
    binary = ubx_epoch(NOON, 12.3, -45.6, 7.8)
    messages = binary[:100], binary[100:144], binary[144:], gga("120000.00", "4404.13060")
    (epoch,) = decode(b"".join(messages[n] for n in order))
    assert (epoch.time_ms, epoch.fix, epoch.correction_age_s) == (NOON, Fix.FIXED, 1.5)
    assert (epoch.east, epoch.north, epoch.up) == pytest.approx((120.0123, -45.0456, 30.0078))
    assert (epoch.lat, epoch.height) == pytest.approx((30 - 45.6 / 110_861_000, 500.0078), abs=1e-9)
    assert epoch.resolution_mm == 0.1


def test_relposned_version_0_is_read_and_down_becomes_up():
    payload = struct.pack("<4xI3i3b13xI", 1000, 100, -200, 300, 5, -6, 7, 0b10111)
    (epoch,) = decode(ubx_frame(1, 0x3C, payload))
    assert (epoch.fix, epoch.east, epoch.north, epoch.up) == (Fix.FIXED, -2.0006, 1.0005, -3.0007)


def test_an_empty_relposned_is_no_position(data):
    epochs = list(read_log(data / "gnss/gpsd/ublox-neo-m8p.log"))
    assert [epoch.east for epoch in epochs] == [None] * 59


def test_an_epoch_is_only_as_good_as_its_worst_message():
    (epoch,) = decode(ubx_epoch(NOON, 0, 0, 0) + gga("120000.00", quality=5))
    assert epoch.fix is Fix.FLOAT


def test_a_repeated_epoch_counts_once():
    assert len(decode(nmea_epoch(NOON, 0, 0, 0) * 50)) == 1


def test_a_false_start_holds_back_nothing_once_the_line_is_quiet():
    decoder = Decoder()
    assert decoder.feed(b"\xb5\x62\x02\x15\xff\x0f" + nmea_epoch(NOON, 0, 0, 0)) == []
    assert [epoch.time_ms for epoch in decoder.pause()] == [NOON]
    assert decoder.noise_bytes == 6


def test_a_pause_inside_a_true_frame_loses_nothing():
    decoder, frame = Decoder(), ubx_epoch(NOON, 0, 0, 0)[:100]
    assert decoder.feed(frame[:50]) + decoder.pause() + decoder.feed(frame[50:]) == []
    assert [epoch.time_ms for epoch in decoder.pause()] == [NOON]


@pytest.mark.parametrize(
    "unit", [b"\xb5\x62\x01\x07\xff\x0f", b"\xd3\x03", b"$", b"#", b"1111 ", b'{"class":', b"\0"]
)
def test_a_flood_of_false_starts_is_cheap_and_the_next_epoch_is_read(unit):
    decoder, started = Decoder(), time.process_time()
    for _ in range(25):
        assert decoder.feed(unit * (4096 // len(unit))) == []
        assert decoder.pending_bytes <= fuzz.MOST_PENDING
    epochs = decoder.feed(ubx_epoch(NOON, 0, 0, 0)) + decoder.flush()
    assert [epoch.time_ms for epoch in epochs] == [NOON]
    assert time.process_time() - started < 3  # checking every false start would take far longer


@pytest.mark.parametrize("parser", fuzz.PARSERS)
def test_each_parser_resumes_after_mutated_input(parser):
    assert fuzz.fuzz(parser, 3000, seed=2) < 1


def row(position, when="2024/06/24 08:20:00.000"):
    return f"{when}  {position}".encode() + fuzz.TAIL


LLH = "35.134699011  136.977575483  104.8619"
FORMS = [
    ("llh", "latitude(deg)", LLH, (35.134699011, 136.977575483, 104.8619, None, None, None)),
    (
        "dms",
        "latitude(d'\")",
        "-0 30 36.00000  -105 08 42.00000  12.5000",
        (-0.51, -105.145, 12.5, None, None, None),
    ),
    ("enu", "e-baseline(m)", "1.2345 -6.7890 0.0120", (None, None, None, 1.2345, -6.789, 0.012)),
    # The worked example for method 9602 in IOGP's Guidance Note 7-2.
    (
        "xyz",
        "x-ecef(m)",
        "3771793.968 140253.342 5124304.349",
        (53 + 48 / 60 + 33.82 / 3600, 2 + 7 / 60 + 46.38 / 3600, 73.0, None, None, None),
    ),
]


@pytest.mark.parametrize(("form", "column", "position", "expected"), FORMS)
def test_each_rtklib_form_is_read_by_its_header_or_as_stated(form, column, position, expected):
    (epoch,) = decode(f"%  GPST  {column} ...\n".encode() + row(position))
    assert (epoch.lat, epoch.lon) == pytest.approx(expected[:2], abs=1e-8)
    assert (epoch.height, epoch.east, epoch.north, epoch.up) == pytest.approx(
        expected[2:], abs=1e-3
    )
    assert decode(row(position), form) == [epoch]


@pytest.mark.parametrize(("form", "position"), [(form[0], form[2]) for form in FORMS[1:]])
def test_another_form_without_a_header_is_refused_by_name(tmp_path, form, position):
    (tmp_path / "a.pos").write_bytes(row(position))
    with pytest.raises(ValueError, match=rf"a\.pos: .* look like the {form} form"):
        list(read_log(tmp_path / "a.pos"))


@pytest.mark.parametrize(
    ("clock", "when", "utc"),
    [
        ("GPST", "2014/07/29 13:47:40.000", "2014-07-29T13:47:24"),
        ("GPST", "2016/12/31 23:00:17", "2016-12-31T23:00:00"),
        ("GPST", "2017/01/01 00:00:16", "2016-12-31T23:59:59"),
        ("GPST", "2017/01/01 00:00:18", "2017-01-01T00:00:00"),
        ("GPST", "2137 422922.000", "2020-12-24T21:28:24"),
        ("UTC", "2024-06-24T08:20:00.25Z", "2024-06-24T08:20:00.250"),
        ("JST", "2024/06/24 08:20:00", "2024-06-23T23:20:00"),
    ],
)
def test_rtklib_times_become_utc(clock, when, utc):
    (epoch,) = decode(f"%  {clock}  latitude(deg)\n".encode() + row(LLH, when))
    assert epoch.time_ms == ms(utc)


@pytest.mark.parametrize(("separator", "point"), [(b",", b"."), (b"\t", b"."), (b";", b",")])
def test_rtklib_rows_may_use_other_separators(separator, point):
    day, *rest = row(LLH).replace(b".", point).split()
    assert decode(day + b" " + separator.join(rest)) == decode(row(LLH)) != []


def test_daily_solutions_at_one_time_of_day_are_separate_epochs():
    assert len(decode(row(LLH, "2024/06/24 12:00:00") + row(LLH, "2024/06/25 12:00:00"))) == 2


def test_an_rtklib_row_that_lost_bytes_is_noise():
    decoder = Decoder()
    assert decoder.feed(row(LLH.replace("011  136.9", ""))) + decoder.flush() == []
    assert decoder.noise_bytes > 0
