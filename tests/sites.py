"""Site files for the public records. Each function takes the `data` folder and gives the text."""

import json

from agent.records import load_records
from agent.site_file import load_setup

KABASAN_START = "2003-11-14T00:00:00Z"  # the files give no clock time
ACHOMA_START = "2020-03-18T00:00:00Z"  # so that day 92 is the failure, on 18 June


def site(station, sensors, timezone="UTC"):
    lines = [f"  {name}: {json.dumps(keys, default=str)}\n" for name, keys in sensors.items()]
    return f"station: {station}\ntimezone: {timezone}\nsensors:\n{''.join(lines)}"


def load(text, folder):
    """Save a site file in `folder`, and give its setup and its readings by sensor."""
    path = folder / "site.yaml"
    path.write_text(text)
    setup = load_setup(path)
    return setup, load_records(setup).readings


CLEVELAND_COLUMNS = {
    "rain": ("rain", "CCmiddle_*.csv", "mid_precipitation_mm_mid_R"),
    "toe": ("displacement", "CCtoe_daily_2001_2017.csv", "toe_extensometerC_cm_toe_E5_C"),
    "middle": ("displacement", "CCmiddle_daily_2002_2018.csv", "mid_E2_B"),
    "toe_E3": ("displacement", "CCtoe_daily_1997_2001.csv", "toe_E3"),
    "toe_E4_A": ("displacement", "CCtoe_daily_1997_2001.csv", "toe_E4_A"),
    "toe_E4_B": ("displacement", "CCtoe_daily_1997_2001.csv", "toe_E4_B"),
    "toe_E5_A": ("displacement", "CCtoe_daily_2001_2017.csv", "toe_E5_A"),
    "toe_E5_B": ("displacement", "CCtoe_daily_2001_2017.csv", "toe_E5_B"),
    "mid_E1": ("displacement", "CCmiddle_daily_1997_2002.csv", "mid_E1"),
    "mid_E2_A": ("displacement", "CCmiddle_daily_1997_2002.csv", "mid_E2_A"),
    "upp_E6": ("displacement", "CCupper_daily_1998_1999.csv", "upp_E6"),
    "upp_E7": ("displacement", "CCupper_daily_1998_1999.csv", "upp_E7"),
    "mid_P1": ("level", "CCmiddle_*.csv", "mid_P1"),
    "mid_P2": ("level", "CCmiddle_*.csv", "mid_P2"),
}


def cleveland_corral(data, names=("rain", "toe", "middle")):
    """Days are left in UTC, so that each reading bears its row's date."""
    sensors = {}
    for name in names:
        kind, file, column = CLEVELAND_COLUMNS[name]
        sensors[name] = {"kind": kind, "file": data / "slopes/cleveland_corral" / file}
        sensors[name] |= {"column": column} | ({"cumulative": True} if kind == "rain" else {})
    return site("cleveland-corral", sensors)


def kabasan(data, period="complete"):
    file = data / f"slopes/kabasan/Japan_exp_{period}_period_data.csv"
    keys = {"kind": "displacement", "file": file, "start": KABASAN_START}
    return site("kabasan", {f"ext{n}": keys | {"column": f"Ext.{n}_corr_(m)"} for n in (3, 4, 5)})


def qili(data):
    file = data / "slopes/qili/data.xlsx"
    sensors = {
        "rain": {"kind": "rain", "file": file, "column": "RL (mm/d)", "missing": 6.42},
        "groundwater": {"kind": "level", "file": file, "column": "GL (m)", "unit": "m"},
        "gnss": {"kind": "gnss", "file": file, "column": "SD (mm)"},
    }
    return site("qili", sensors)


def achoma(data):
    keys = {"kind": "displacement", "file": data / "slopes/achoma/timeseries_clean.csv"}
    keys |= {"start": ACHOMA_START, "elapsed": "d", "scale": 100, "unit": "m"}
    return site("achoma", {"slide": keys})


def bowdoin(data, year=2014):
    file = data / f"slopes/bowdoin/B14BH1_{year}_15min.dat"
    return site("bowdoin", {"stake": {"kind": "gnss", "file": file}})


def toa5(data):
    keys = {"kind": "rain", "file": data / "rain/toa5/*/*.dat", "column": "Rain_mm_Tot"}
    return site("vasi", {"rain": keys}, "Africa/Johannesburg")


def hobo(data, file="20200416_A03_PRCP.csv"):
    keys = {"kind": "rain", "file": data / "rain/hobo" / file, "mm_per_tip": 0.254}
    return site("utah", {"rain": keys})


def jma(data):
    file = data / "rain/jma/JMA_precipitation_Fukushima_2011.csv"
    keys = {"kind": "rain", "file": file, "column": "Precipitation_mm"}
    return site("fukushima", {"rain": keys}, "Asia/Tokyo")
