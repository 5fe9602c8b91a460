"""One station takes neither the disk nor the writer's time from the rest."""

from queue import SimpleQueue
from types import SimpleNamespace

import pytest

from agent.messages import encode_rows
from miner.hub import archive_writer
from miner.hub.archive import open_archive
from miner.hub.folders import Folder
from tests.miner.hub.centre import archived, event
from tests.miner.hub.test_archive import taken


@pytest.fixture
def folders(tmp_path):
    both = [Folder(name, tmp_path / name) for name in ("loud", "quiet")]
    for folder in both:
        open_archive(folder.database).close()
        folder.site_file.touch()
    return both


def test_an_archive_stops_growing_while_others_and_answers_still_have_room(folders, monkeypatch):
    def usage(_):
        used = sum(folder.database.stat().st_size for folder in folders)
        return SimpleNamespace(free=archive_writer.RESERVE_BYTES + room - used)

    def put(folder, leaf, payload):
        writer.put(folder, leaf, payload)
        return news.get(timeout=30)

    (loud, quiet), room, news = folders, 1_000_000, SimpleQueue()
    monkeypatch.setattr(archive_writer.shutil, "disk_usage", usage)
    writer = archive_writer.ArchiveWriter(lambda *_: None, news.put)
    writer.start()
    batches = [encode_rows(taken(1, n + 1, n + 1000)) for n in range(0, 20_000, 1000)]
    told = [put(loud, "readings", batch) for batch in batches]
    assert "too full to archive loud" in told[-1].trouble
    assert 0.4 * room < loud.database.stat().st_size < 0.6 * room
    assert put(loud, "result", event("loud", "result", 1).body.encode()).events
    assert (put(quiet, "readings", batches[0]).trouble, archived(quiet)) == ("", 1000)
    room *= 100
    assert put(loud, "readings", batches[-1]).trouble == ""
    writer.stop()


def test_a_station_whose_every_message_is_urgent_does_not_starve_another(folders):
    (loud, quiet), served = folders, SimpleQueue()
    answer = event("loud", "result", 1, padding="x" * 100_000).body.encode()

    def tell(news):
        served.put(news.station)
        writer.put(loud, "result", answer)

    writer = archive_writer.ArchiveWriter(lambda *_: None, tell)
    writer.put(quiet, "readings", encode_rows(taken(1, 1, 5)))
    for _ in range(400):
        writer.put(loud, "result", answer)
    assert writer.waiting_bytes < 1_000_000
    writer.start()
    assert [served.get(timeout=30) for _ in range(2)] == ["loud", "quiet"]
    writer.stop()
