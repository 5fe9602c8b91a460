from contextlib import closing

import pytest

from agent.outbox import Outbox
from agent.store import rows, writer
from agent.store.schema import read_store, set_aside
from agent.store.spare import SIZE, Spare


@pytest.mark.parametrize("torn", [0, 1, 20])
def test_a_write_of_the_spare_copy_that_is_cut_short_leaves_the_one_before(tmp_path, torn):
    database = tmp_path / "station.db"
    Spare(database).write(b"orange", [])
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    Spare(database).write(b"red, for reasons that are longer", [])
    assert Spare(database).read().standing.startswith(b"red")
    assert [path.stat().st_size for path in tmp_path.iterdir()] == [SIZE, SIZE]
    (changed,) = (path for path in before if path.read_bytes() != before[path])
    changed.write_bytes(changed.read_bytes()[:torn] + bytes(SIZE - torn))
    assert Spare(database).read().standing == b"orange"


def test_only_the_latest_two_damaged_databases_are_kept(tmp_path):
    for _ in range(11):
        for suffix in ("", "-wal"):
            (tmp_path / f"station.db{suffix}").touch()
        set_aside(tmp_path / "station.db")
    names = sorted(path.name.removeprefix("station.db.damaged-") for path in tmp_path.iterdir())
    assert names == ["10", "10-wal", "11", "11-wal"]


def test_damage_that_cannot_be_moved_away_is_reported_once(tmp_path, monkeypatch):
    def read_only(_):
        raise OSError("Read-only file system")

    monkeypatch.setattr(writer, "set_aside", read_only)
    (tmp_path / "station.db").write_bytes(b"junk" * 256)
    said = []
    store = writer.Writer(tmp_path / "station.db", 1, Outbox(), lambda key, _: said.append(key))
    for _ in range(3):
        store.turn()
    assert said == ["damage", "store"]


def test_a_database_that_is_still_being_created_reads_as_empty(tmp_path):
    (tmp_path / "station.db").touch()
    with closing(read_store(tmp_path / "station.db")) as db:
        assert (rows.rows_after(db, 0, 1), rows.latest_events(db, ["alarm"])) == ([], [])
