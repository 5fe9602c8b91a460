from contextlib import closing
from itertools import chain

from hypothesis import given
from hypothesis import strategies as st

from agent.store import rows
from agent.store.rows import Row
from miner.hub import archive
from rules.readings import Reading
from tests.miner.hub.centre import event

T = 1_800_000_000_000


def taken(run, first, last, time=T):
    return [Row(run, n, "E", Reading(time + n, n / 4, 1000)) for n in range(first, last + 1)]


def fresh(folder):
    for old in folder.glob("*"):
        old.unlink()
    db = archive.open_archive(folder / "station.db")
    db.execute("PRAGMA synchronous = OFF")
    return closing(db)


@given(st.lists(st.integers(1, 3), min_size=1, max_size=5), st.randoms(use_true_random=False))
def test_batches_in_any_order_and_repeated_are_read_as_taken(tmp_path, lengths, random):
    runs = [1000 - 7 * n for n, length in enumerate(lengths) for _ in range(length)]
    batches = [taken(run, 5 * n + 1, 5 * n + 5) for n, run in enumerate(runs)]
    events = [event("s", "start", n % 3 + 1, T + n, run=n // 3) for n in range(len(batches))]
    arrivals = list(zip(batches, events, strict=True)) * 2
    random.shuffle(arrivals)
    with fresh(tmp_path) as db:
        new = [e for batch, one in arrivals for e in archive.add(db, batch, [one], 1)[0]]
        assert rows.rows_after(db, 0, 999) == list(chain(*batches))
        assert rows.events_between(db, 0, 2 * T) == events == sorted(new)
        assert len(archive.receipt(db, 0).readings) == len(lengths)


def test_a_new_card_or_a_power_cut_repeats_seq_and_still_comes_after(tmp_path):
    history = [taken(1, 1, 9), taken(2, 8, 12, T + 100), taken(3, 1, 4, T + 200)]
    with fresh(tmp_path) as db:
        for batch in history:
            archive.add(db, batch, [], 1)
        assert rows.rows_after(db, 0, 99) == list(chain(*history))


def test_a_clock_that_went_back_between_runs_does_not_reorder_them(tmp_path):
    earlier, later = taken(1, 1, 5), taken(2, 6, 9, T - 10**9)
    for order in ((earlier, later), (later, earlier)):
        with fresh(tmp_path) as db:
            for batch in order:
                archive.add(db, batch, [], 1)
            assert rows.rows_after(db, 0, 99) == earlier + later


def test_a_receipt_shows_a_gap_until_it_is_filled(tmp_path):
    with fresh(tmp_path) as db:
        gaps = [archive.add(db, taken(10, *span), [], 1)[1] for span in ((1, 3), (4, 5), (8, 9))]
        assert gaps == [True, False, True]
        assert sorted(each[1:] for each in archive.receipt(db, 0).readings) == [(1, 5), (8, 9)]
        archive.add(db, taken(10, 5, 7), [], 2)
        assert archive.receipt(db, 0).readings == (("00000000000a", 1, 9),)


def test_a_receipt_leaves_out_old_runs_unless_they_came_again(tmp_path):
    with fresh(tmp_path) as db:
        for run in range(1, 31):
            archive.add(db, taken(run, run, run), [], run)
        archive.add(db, taken(2, 2, 2), [], 50)
        firsts = [first for _, first, _ in archive.receipt(db, 40).readings]
        assert (2 in firsts, 1 in firsts, len(firsts)) == (True, False, archive.LATEST_RANGES)


def test_late_runs_are_taken_a_few_at_a_time_and_only_those_are_receipted(tmp_path, monkeypatch):
    late = [row for run in range(9, 0, -1) for row in taken(run, run, run)]
    with fresh(tmp_path) as db:
        archive.add(db, taken(10, 10, 109), [], 1)
        monkeypatch.setattr(archive, "MAX_CHANGES", 300)
        assert archive.add(db, late, [], 2) == ([], True)
        assert len(archive.receipt(db, 0).readings) == len(rows.rows_after(db, 0, 999)) - 99 < 10
        for _ in range(9):
            archive.add(db, late, [], 3)
        assert rows.rows_after(db, 0, 999) == late[::-1] + taken(10, 10, 109)
