"""Prints the frequent itemsets, or the association rules, of transaction files."""

import argparse
import csv
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from miner.itemsets.apriori import frequent_itemsets, item_counts
from miner.itemsets.associations import Association, association_rules
from miner.itemsets.transaction_files import pieces, read
from miner.mapper import Mapper
from rules.errors import BadInput


def arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("files", nargs="+", type=Path, metavar="FILE", help="lines of items, or a table; pooled")
    add("--min-support", type=_share, metavar="SHARE", help="default: 0.01, or 0 with --min-count")
    add("--min-count", type=_positive, metavar="N", help="the least number of transactions")
    add("--max-size", type=_positive, metavar="N", help="the most items in an itemset or rule")
    add("--min-confidence", type=_share, metavar="SHARE", help="print rules instead of itemsets")
    add("--consequent", action="append", metavar="ITEM", help="only rules for this; repeatable")
    add("--count", action="store_true", help="print only how many there are")
    add("--format", choices=["lines", "table"], help="default: by the file's name")
    add("--cluster", metavar="ADDRESS", help="read and count on this Dask scheduler's workers")


def run(args: argparse.Namespace) -> int:
    if args.consequent and args.min_confidence is None:
        raise BadInput("--consequent needs --min-confidence")
    sources = pieces(args.files, args.format)
    if args.cluster is None:
        _mine(args, [read(piece) for piece in sources], map)
        return 0
    from miner.workers import connect

    with connect(args.cluster) as workers:
        sources = [replace(piece, path=piece.path.resolve()) for piece in sources]
        _mine(args, workers.load(read, sources), workers.map)
    return 0


def _mine(args: argparse.Namespace, partitions: Sequence[Any], mapper: Mapper) -> None:
    total, items = item_counts(partitions, mapper)
    files = ", ".join(map(str, args.files))
    if not items:
        raise BadInput(f"{files}: there are no transactions")
    for name in args.consequent or ():
        if name not in items:
            from difflib import get_close_matches

            nearest = get_close_matches(name, items, n=1, cutoff=0)[0]
            raise BadInput(f"{files}: no transaction holds {name!r}; the nearest is {nearest!r}")
    print(f"{total:,} transactions, {len(items):,} distinct items", file=sys.stderr)
    default_support = 0.0 if args.min_count else 0.01
    search = {
        "min_support": default_support if args.min_support is None else args.min_support,
        "min_count": args.min_count or 1,
        "max_size": args.max_size,
        "mapper": mapper,
    }
    if args.min_confidence is None:
        itemsets = frequent_itemsets(partitions, **search)
        found, header = len(itemsets), "itemset,count,support"
        rows: Any = ((_braced(names), count, f"{count / total:.6g}") for names, count in itemsets)
    else:
        rules = association_rules(
            partitions, min_confidence=args.min_confidence, consequents=args.consequent, **search
        )
        found, header = len(rules), "antecedent,consequent,count,support,confidence,lift"
        rows = map(_rule_row, rules)
    print(found if args.count else header)
    if not args.count:
        csv.writer(sys.stdout, lineterminator="\n").writerows(rows)


def _rule_row(rule: Association) -> tuple[str | int, ...]:
    shares = (f"{share:.6g}" for share in (rule.support, rule.confidence, rule.lift))
    return _braced(rule.antecedent), _braced([rule.consequent]), rule.count, *shares


def _braced(items: Sequence[str]) -> str:
    """The brace also keeps a spreadsheet from taking an item for a formula, number or date."""
    return "{" + " & ".join(items) + "}"


def _share(text: str) -> float:
    try:
        share = float(text[:-1] + "e-2" if text.endswith("%") else text)
    except ValueError:
        share = -1
    if not 0 <= share <= 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a share such as 0.01 or 1%")
    return share


def _positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number of 1 or more")
    return int(text)
