"""Times the mining algorithms beside their peers, checks that results agree, and prints Markdown.

    python benchmarks/mining.py [sites] [fimi] [pipeline] [study] [memory]

Times are CPU seconds, the least of --repeats runs, unless a column says otherwise. The peers are
installed in an environment of their own under --work.
"""

import argparse
import gzip
import json
import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

os.environ.update(OPENBLAS_NUM_THREADS="1", OMP_NUM_THREADS="1")  # idle threads spin and count

import numpy as np

from miner.clustering import exact_kmeans
from miner.itemsets.apriori import MEMORY_LIMIT_BYTES, frequent_itemsets, least_count
from miner.itemsets.associations import association_rules
from miner.itemsets.transaction_files import Piece, pieces, read
from miner.itemsets.transactions import from_codes

HERE = Path(__file__).resolve().parent
PEERS = ["pyfim==6.28", "mlxtend==0.25.0", "scikit-learn==1.9.1"]
FIMI = {"chess": 0.9, "mushroom": 0.4, "retail": 0.01, "T10I4D100K": 0.01}
FEATURES = 11
LABELS = [[str(3 * feature + code) for code in range(3)] for feature in range(FEATURES)]
SUPPORT = 0.01


def simulated_site(rows):
    """Hourly features: seven rain sums, two water levels and two velocities."""
    random = np.random.default_rng(0)

    def decayed(series, hours):
        return np.convolve(series, np.exp(-np.arange(5 * hours) / hours))[:rows]

    storms = decayed((random.random(rows) < 0.012) * random.gamma(1, 2.5, rows), 6)
    rain = np.round(storms * random.gamma(1, 1, rows) * 5) / 5
    total = np.cumsum(rain)
    sums = [total - np.pad(total, (hours, 0))[:rows] for hours in (3, 6, 12, 24, 72, 168, 720)]
    ground, river = decayed(rain, 120) / 50, decayed(rain, 18) / 20
    speeds = [gain * np.maximum(ground - 0.7, 0) ** 2 for gain in (15, 40)]
    measured = [x + random.normal(0, 0.05, rows) for x in (ground, river)]
    measured += [x + random.normal(0, 1, rows) for x in speeds]
    return np.array([*sums, *measured]).round(2).T


def labelled(features):
    return np.column_stack([exact_kmeans(column).codes(column) for column in features.T])


def site_file(args, rows):
    codes, path = labelled(simulated_site(rows)), args.work / f"site-{rows}.dat"
    np.savetxt(path, codes + 3 * np.arange(FEATURES), fmt="%d")
    return codes, path


def timed(function, repeats):
    seconds = []
    for _ in range(repeats):
        start = time.process_time()
        result = function()
        seconds.append(time.process_time() - start)
    return min(seconds), result


def process(*words, stderr=subprocess.DEVNULL):
    """Runs a command to its end: CPU seconds, exit code, output."""
    child = subprocess.Popen(map(str, words), stdout=subprocess.PIPE, stderr=stderr)
    output = child.stdout.read()
    _, status, usage = os.wait4(child.pid, 0)
    child.returncode = os.waitstatus_to_exitcode(status)
    return usage.ru_utime + usage.ru_stime, child.returncode, output


def peer(args, *words):
    python = args.work / "bin" / "python"
    if not (args.work / "installed").exists():
        subprocess.run([sys.executable, "-m", "venv", args.work], check=True)
        subprocess.run([python, "-m", "pip", "install", "-q", *PEERS], check=True)
        (args.work / "installed").touch()
    seconds, code, output = process(python, HERE / "mining_peers.py", *words, stderr=None)
    assert code == 0, f"the peer failed: {words}"
    return seconds, json.loads(output)


def check_equal(ours, theirs):
    """pyfim leaves out itemsets that are in every transaction, so those are not compared."""

    def comparable(found):
        return {frozenset(items): count for items, count in found if count < ours.transactions}

    assert comparable(ours) == comparable(theirs), "the itemsets differ"


def command_seconds(args, path, support, ours):
    words = "-m", "slopewatch", "itemsets", path, "--min-support", support, "--count"
    runs = [process(sys.executable, *words) for _ in range(args.repeats)]
    assert all(int(output) == len(ours) for _, _, output in runs)
    return min(seconds for seconds, _, _ in runs)


def peer_seconds(args, name, path, ours, repeats):
    """From file to answer, and for counting alone."""
    check_equal(ours, peer(args, name, path, ours.min_count, "list")[1]["itemsets"])
    runs = [peer(args, name, path, ours.min_count) for _ in range(repeats)]
    return min(whole for whole, _ in runs), min(result["seconds"] for _, result in runs)


def against(theirs, ours):
    return f"{theirs:.3f} ({theirs / ours:.1f}×)"


def mine_codes(codes):
    return frequent_itemsets([from_codes(codes, LABELS)], min_support=SUPPORT)


def sites(args):
    """Simulated sites at 1% support; counting alone starts from rows in memory"""
    yield "Rows", "Distinct", "Itemsets", "File to answer", "pyfim", "Counting alone", "pyfim"
    for rows in args.rows or (5196, 175_000, 1_024_000):
        codes, path = site_file(args, rows)
        alone, ours = timed(partial(mine_codes, codes), args.repeats)
        whole = command_seconds(args, path, SUPPORT, ours)
        their_whole, their_alone = peer_seconds(args, "pyfim", path, ours, args.repeats)
        sizes = rows, len(from_codes(codes, LABELS).weights), len(ours)
        yield *sizes, whole, against(their_whole, whole), alone, against(their_alone, alone)


def fimi(args):
    """The FIMI sets, uncompressed; counting alone starts from each library's parsed rows"""
    yield "Set", "File to answer", "mlxtend", "pyfim", "Counting alone", "mlxtend", "pyfim"
    for name, support in FIMI.items():
        path = args.work / f"{name}.dat"
        path.write_bytes(gzip.decompress((args.data / f"{name}.dat.gz").read_bytes()))
        search = partial(frequent_itemsets, [read(Piece(path))], min_support=support)
        alone, ours = timed(search, args.repeats)
        whole = command_seconds(args, path, support, ours)
        mlxtend = peer_seconds(args, "mlxtend", path, ours, 1)
        pyfim = peer_seconds(args, "pyfim", path, ours, args.repeats)
        from_file = whole, against(mlxtend[0], whole), against(pyfim[0], whole)
        yield name, *from_file, alone, against(mlxtend[1], alone), against(pyfim[1], alone)


def pipeline(args):
    """Clustering, then rules for fast movement at 0.1% support and 80% confidence"""
    yield "Rows", "Rules", "Slopewatch", "KMeans (10 starts) + mlxtend", "With 1 start"
    fast = LABELS[-1][-1]

    def mine(features):
        table = from_codes(labelled(features), LABELS)
        return association_rules([table], min_support=0.001, min_confidence=0.8, consequents=[fast])

    for rows in args.rows or (5196, 175_000):
        features, (_, path) = simulated_site(rows), site_file(args, rows)
        seconds, rules = timed(partial(mine, features), args.repeats)
        np.save(args.work / "features.npy", features)
        fits = [peer(args, "kmeans", args.work / "features.npy", n)[1] for n in (10, 1)]
        for column, error in zip(features.T, fits[0]["errors"], strict=True):
            assert exact_kmeans(column).squared_error <= error * (1 + 1e-9)
        # KMeans may stop short of the optimum, so mlxtend is given our labels.
        mined = peer(args, "mlxtend", path, least_count(0.001, rows), "list")[1]
        counts = {frozenset(items): count for items, count in mined["itemsets"]}
        assert {frozenset(rule.antecedent): rule.count for rule in rules} == {
            items - {fast}: count
            for items, count in counts.items()
            if fast in items and len(items) > 1 and count / counts[items - {fast}] >= 0.8
        }
        totals = (against(fit["seconds"] + mined["seconds"], seconds) for fit in fits)
        yield rows, len(rules), seconds, *totals


def every_subset(partition):
    """AprioriMR's mapper and combiner. It too gets distinct rows and numpy, for a fair race.

    A subset's key has one digit in base 4 for each feature: 0 for absent, or 1 + its code.
    """
    items = np.array(partition.items, int)[partition.members].reshape(-1, FEATURES)
    keys = np.zeros((len(items), 1), np.int64)
    for digits in ((items % 3 + 1) * 4 ** (items // 3)).T:
        keys = np.hstack([keys, keys + digits[:, None]])
    counts = np.bincount(keys.ravel(), np.repeat(partition.weights, keys.shape[1]))
    present = np.flatnonzero(counts)
    return present, counts[present]


def apriori_mr(partitions, mapper):
    totals = np.zeros(4**FEATURES)
    for keys, counts in mapper(every_subset, partitions):
        totals[keys] += counts
    frequent = np.flatnonzero(totals >= least_count(SUPPORT, int(totals[0])))[1:]
    return frequent, totals[frequent]


def decoded(key):
    digits = (key // 4**feature % 4 for feature in range(FEATURES))
    return [labels[digit - 1] for labels, digit in zip(LABELS, digits, strict=True) if digit]


def on_workers(workers, path, search):
    """Wall seconds, CPU seconds of client, scheduler and workers together, and the result."""

    def clocks():
        cpu = time.process_time() + sum(workers.client.run(time.process_time).values())
        return np.array([time.perf_counter(), cpu])

    start, blocks = clocks(), pieces([path], block_bytes=path.stat().st_size // 4 + 1)
    result = search(workers.load(read, blocks), mapper=workers.map)
    return *(clocks() - start), result


def study(args):
    """The Three Parallel Rivers comparison, on Dask with four partitions: wall / CPU seconds"""
    from distributed import LocalCluster

    from miner.workers import connect

    yield "Rows", "Workers", "IAprioriMR", "AprioriMR", "pyfim FP-Growth, one process (CPU)"
    searches = partial(frequent_itemsets, min_support=SUPPORT), apriori_mr
    loopback = {"host": "127.0.0.1", "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}
    for rows in args.rows or (32_000, 256_000, 1_024_000, 4_096_000):
        codes, path = site_file(args, rows)
        expected = mine_codes(codes)
        library, _ = peer_seconds(args, "pyfim", path, expected, 1)
        for count in (1, 2):
            options = {"n_workers": count, "threads_per_worker": 1, "dashboard_address": None}
            with (
                LocalCluster(**options, **loopback) as cluster,
                connect(cluster.scheduler_address) as workers,
            ):
                runs = [
                    [on_workers(workers, path, search) for _ in range(args.repeats)]
                    for search in searches
                ]
            levelwise, at_once = (min(each, key=lambda run: run[0]) for each in runs)
            check_equal(expected, levelwise[2])
            keys, counts = at_once[2]
            check_equal(expected, zip(map(decoded, keys.tolist()), counts, strict=True))
            cells = (f"{wall:.2f} / {cpu:.2f}" for wall, cpu, _ in (levelwise, at_once))
            yield rows, count, *cells, library


def memory(args):
    """Searches that are too large, or nearly so"""
    yield "Set", "Options", "Outcome", "Seconds", f"Peak MiB (limit {MEMORY_LIMIT_BYTES >> 20})"
    # The child reports its own peak: what the kernel tells a parent includes the parent's.
    script = (
        "import sys, slopewatch.cli; code = slopewatch.cli.main(); "
        "print(open('/proc/self/status').read().split('VmHWM:')[1].split()[0]); sys.exit(code)"
    )
    for name, options in [
        ("chess", "--min-support 0.47"),
        ("chess", "--min-support 0.01"),
        ("mushroom", "--min-support 0.001"),
        ("retail", "--min-support 0.0004"),
        ("retail", "--min-count 2"),
        ("chess", "--min-support 0.47 --min-confidence 0.5"),
    ]:
        words = "itemsets", args.data / f"{name}.dat.gz", "--count", *options.split()
        seconds, code, output = process(sys.executable, "-c", script, *words)
        *found, peak_kib = map(int, output.split())
        outcome = {0: found and found[0], 2: "refused with advice"}[code]
        yield name, f"`{options}`", outcome, seconds, peak_kib >> 10


def main():
    parts = {part.__name__: part for part in (sites, fimi, pipeline, study, memory)}
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("parts", nargs="*", help=f"of {', '.join(parts)}; default: all")
    parser.add_argument("--rows", type=int, nargs="+", help="sizes of the simulated sites")
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--data", type=Path, default=HERE.parents[1] / "shared/data/itemsets")
    work = Path(tempfile.gettempdir(), "slopewatch-mining-peers")
    parser.add_argument("--work", type=Path, default=work)
    args = parser.parse_args()
    if unknown := set(args.parts) - set(parts):
        parser.error(f"there is no part {unknown.pop()!r}")
    args.work.mkdir(parents=True, exist_ok=True)
    formats = {int: ",", float: ".3f"}
    for name in args.parts or parts:
        print(f"\n{parts[name].__doc__}:\n")
        for number, row in enumerate(parts[name](args)):
            cells = (format(cell, formats.get(type(cell), "")) for cell in row)
            print("|", " | ".join(cells), "|", flush=True)
            if number == 0:
                print("|---" * len(row) + "|")


if __name__ == "__main__":
    main()
