"""Judges what a polled sensor reads, and has a gauge's bucket tipped."""

from collections.abc import Iterator

from agent.doctor.findings import Finding, Visit
from agent.ports import Devices

TIPS = 5


def check_instrument(name: str, devices: Devices, visit: Visit) -> Iterator[Finding]:
    sensor = devices.port.instruments[name].sensor
    (sample,) = devices.read((name,))
    value = sample.value / (1 if sensor.kind == "rain" else sensor.to_mm)
    units = {"rain": "mm in all", "power": "V", "displacement": sensor.unit or "mm"}
    reads = f"reads {value:g} {units.get(sensor.kind, sensor.unit or '')}".rstrip()
    if sample.warning:
        yield Finding("fix", name, f"{reads}; {sample.warning}")
    elif sensor.kind == "power" and value < sensor.low_volts:
        yield Finding("fix", name, f"{reads}, below `low_volts`; check the battery and `scale`")
    elif sensor.travel and not min(sensor.travel) <= value <= max(sensor.travel):
        yield Finding("fix", name, f"{reads}, outside its `travel`; check `scale` and `type`")
    else:
        yield Finding("ok", name, reads)
    if sensor.kind == "rain":
        yield _check_tips(name, sample.value, devices, visit)


def _check_tips(name: str, before_mm: float, devices: Devices, visit: Visit) -> Finding:
    tip_mm = devices.port.instruments[name].mm_per_tip
    task = f"Tip the bucket of {name} {TIPS} times, slowly" if tip_mm else f"Wet {name} well"
    if not visit.ask or visit.ask(f"{task}, then press Enter (or s to skip): "):
        return Finding("note", name, "was not seen to count; on a terminal, you are asked to help")
    rise_mm = devices.read((name,))[0].value - before_mm
    if rise_mm <= 0:
        return Finding("fix", name, "counted nothing; check its switch, cable and `register`")
    if tip_mm and abs(rise_mm / tip_mm - TIPS) > 0.5:
        return Finding(
            "fix",
            name,
            f"counted {rise_mm:.4g} mm, where {TIPS} tips are {TIPS * tip_mm:.4g} mm; "
            "check `mm_per_tip`, `scale` and `word_order`",
        )
    return Finding("ok", name, f"counted {rise_mm:.4g} mm")
