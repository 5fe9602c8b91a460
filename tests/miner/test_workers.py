import os
import signal

import numpy as np
import pytest
from distributed import LocalCluster

from miner.clustering import exact_kmeans
from miner.itemsets.apriori import frequent_itemsets
from miner.itemsets.associations import association_rules
from miner.itemsets.transaction_files import pieces, read
from miner.workers import connect
from rules.errors import BadInput
from tests.rig import free_port


def local_cluster(workers):
    return LocalCluster(
        n_workers=workers,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},  # its health pages, on a free port
    )


@pytest.fixture(scope="module")
def address():
    with local_cluster(2) as cluster:
        yield cluster.scheduler_address


@pytest.fixture
def baskets(tmp_path):
    flags = np.random.default_rng(0).random((3000, 12)) < 0.5
    path = tmp_path / "baskets.dat"
    path.write_text("".join(" ".join(map(str, np.flatnonzero(row))) + "\n" for row in flags))
    return path


def test_workers_give_the_rules_of_one_process(address, baskets):
    search = {"min_support": 0.05, "min_confidence": 0.5, "consequents": ["3", "7"]}
    alone = association_rules([read(piece) for piece in pieces([baskets])], **search)
    with connect(address) as workers:
        partitions = workers.load(read, pieces([baskets], block_bytes=10_000))
        assert association_rules(partitions, mapper=workers.map, **search) == alone != []


def test_sites_run_side_by_side_in_other_processes_and_return_in_order(address):
    sites = [np.random.default_rng(seed).random(100) for seed in range(6)]
    with connect(address) as workers:
        assert list(workers.map(exact_kmeans, sites)) == list(map(exact_kmeans, sites))
        assert os.getpid() not in workers.map(lambda _: os.getpid(), range(4))


def test_the_command_prints_the_same_on_a_cluster(address, baskets, cli, monkeypatch):
    monkeypatch.chdir(baskets.parent)
    words = "itemsets", baskets.name, baskets.name, "--min-support", 0.1
    code, out, _ = cli(*words, "--cluster", address)
    assert (code, out) == (0, cli(*words)[1])


def test_bad_input_on_a_worker_is_reported_as_at_home(address, tmp_path, cli):
    (tmp_path / "a.dat").write_bytes(b"\xff")
    code, _, err = cli("itemsets", tmp_path / "a.dat", "--cluster", address)
    assert code == 2
    assert "a.dat: this is not UTF-8" in err


def test_a_worker_killed_between_rounds_changes_nothing(address, baskets):
    alone = frequent_itemsets([read(piece) for piece in pieces([baskets])], min_support=0.02)
    rounds = []
    with connect(address) as workers:
        partitions = workers.load(read, pieces([baskets], block_bytes=5000))

        def mapper(function, partitions):
            rounds.append(function)
            if len(rounds) == 3:
                holder = workers.client.who_has(partitions)[partitions[0].key][0]
                os.kill(workers.client.run(os.getpid)[holder], signal.SIGKILL)
            return workers.map(function, partitions)

        found = frequent_itemsets(partitions, min_support=0.02, mapper=mapper)
    assert len(rounds) > 3
    assert list(found) == list(alone)


def test_a_scheduler_that_does_not_answer_is_named():
    address = f"tcp://127.0.0.1:{free_port()}"
    with pytest.raises(BadInput, match="no Dask scheduler"), connect(address, timeout_s=0.5):
        pass


def test_a_scheduler_without_workers_is_not_waited_on_for_ever():
    with (
        local_cluster(0) as cluster,
        pytest.raises(BadInput, match="no workers"),
        connect(cluster.scheduler_address, timeout_s=3),
    ):
        pass
