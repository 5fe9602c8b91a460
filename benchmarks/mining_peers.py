"""The peers' side of mining.py, run in their own environment. Prints one JSON object.

Each job imports its own libraries, so that no peer's process pays for loading another.
"""

import json
import sys
import time
from pathlib import Path


def transactions(path):
    with Path(path).open() as file:
        return [line.split() for line in file]


def pyfim(rows, min_count):
    import fim

    start = time.process_time()
    found = fim.fpgrowth(rows, supp=-min_count, zmin=1, report="a")
    return time.process_time() - start, found


def mlxtend(rows, min_count):
    import pandas
    from mlxtend.frequent_patterns import fpgrowth
    from mlxtend.preprocessing import TransactionEncoder

    encoder = TransactionEncoder().fit(rows)
    if len(encoder.columns_) > 1000:  # a dense table of the retail set takes gigabytes
        flags = encoder.transform(rows, sparse=True)
        table = pandas.DataFrame.sparse.from_spmatrix(flags, columns=encoder.columns_)
    else:
        table = pandas.DataFrame(encoder.transform(rows), columns=encoder.columns_)
    start = time.process_time()
    found = fpgrowth(table, min_support=(min_count - 0.5) / len(rows), use_colnames=True)
    counts = (found["support"] * len(rows)).round().astype(int).tolist()
    return time.process_time() - start, list(zip(found["itemsets"], counts, strict=True))


def kmeans(path, starts):
    import numpy as np
    from sklearn.cluster import KMeans

    columns = np.load(path).T
    start = time.process_time()
    fits = [KMeans(3, n_init=starts, random_state=0).fit(column[:, None]) for column in columns]
    return {"seconds": time.process_time() - start, "errors": [fit.inertia_ for fit in fits]}


def main(job, path, number, report="count"):
    if job == "kmeans":
        return kmeans(path, int(number))
    seconds, found = {"pyfim": pyfim, "mlxtend": mlxtend}[job](transactions(path), int(number))
    listed = [(list(items), count) for items, count in found] if report == "list" else None
    return {"seconds": seconds, "count": len(found), "itemsets": listed}


if __name__ == "__main__":
    print(json.dumps(main(*sys.argv[1:])))
