"""Settles the factor from a column's numbers to millimetres."""

from agent.history import headers
from agent.history.tables import Table
from agent.site import MM_PER_UNIT, Sensor
from rules.errors import BadInput


def factor(sensor: Sensor, table: Table, column: int, *, coordinate: bool = False) -> float:
    """Levels keep their own unit. A plain name, with no sign of any unit, is in millimetres."""
    scale = 1.0 if sensor.port else sensor.scale or 1.0  # with a port, it is the register's
    if sensor.kind in ("level", "power"):
        return scale
    name = table.names[column]
    place, written = f"{table.path}: '{name}'", headers.length_unit(name)
    if sensor.kind != "rain" and headers.per(name):
        raise BadInput(f"{place} is a velocity; set `column` to a displacement")
    if sensor.mm_per_tip and not written and not (sensor.unit and sensor.port):
        return sensor.mm_per_tip * scale
    if sensor.unit and not (written and sensor.port):
        if written and written != sensor.unit.lower() and sensor.scale is None:
            raise BadInput(
                f"{place} is in {written}, but `unit` is {sensor.unit}; "
                "remove `unit`, or add `scale: 1` if the header is wrong"
            )
        return scale * sensor.to_mm
    if written and (written == "mm" or abs(scale) == 1):
        return scale * MM_PER_UNIT[written]
    if written or coordinate or headers.hints_at_a_unit(name):
        tips = ", or `mm_per_tip` if it counts tips" if sensor.kind == "rain" else ""
        raise BadInput(
            f"{place} may not be in millimetres; set `unit` to one of {', '.join(MM_PER_UNIT)} "
            f"(after `scale`, if it needs one){tips}"
        )
    return scale
