"""Mines a station's archive and proposes the result. Only a person sends it to the station.

The hub runs this module as a process of its own, and passes on the line that it prints.
"""

import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import msgspec

from agent.records import load_records
from agent.site_file import live_logic, load_setup, parse_setup
from miner.backtest import backtest
from miner.hub.folders import Folder
from miner.hub.hindsight import Hindsight, compare
from miner.mining import Options, mine, targets
from miner.report.summary import mining_lines, score_grid
from miner.saving import save
from miner.slopes import Slope, read_slope
from rules.errors import BadInput
from rules.model import Model
from rules.times import DAY, iso

LEARN_FROM = 0.7  # the share of the record before the backtest's split


def propose(folder: Folder) -> Model:
    """Writes the model and its review into the folder."""
    slope = read_slope(folder.site_file)
    wired = load_setup(folder.site_file, with_model=False).site.wired
    kinds = {name: kind for name, kind in slope.kinds.items() if name in wired}
    slope = replace(slope, kinds=kinds, readings={name: slope.readings[name] for name in kinds})
    mined = mine(slope)
    review = [*mining_lines(mined), "", *_backtests(slope), *effect(folder, mined.model).lines()]
    save(folder.review, "".join(f"{line}\n" for line in review).encode())
    save(folder.proposal, mined.model.encode())
    return mined.model


def effect(folder: Folder, model: Model) -> Hindsight:
    """Against the model in force. Raises BadInput if the station could not use this one."""
    old = load_setup(folder.site_file)
    model.rules_for({name: sensor.kind for name, sensor in old.site.wired.items()})
    new = parse_setup(old.content, old.path, model)
    return compare(live_logic(old), live_logic(new), load_records(old))


def earlier(folder: Folder, version: str | None = None) -> Model:
    """Default: the one before the model in force. A time without one is a model without rules."""
    had = [each or Model(name=folder.name, rules=()) for each in (None, *folder.models())]
    before = [each for each in had if each.version != had[-1].version]
    if not before:
        raise BadInput(f"{folder.name} has had no other model")
    if not (found := [each for each in before if version in (None, each.version)]):
        versions = ", ".join(dict.fromkeys(each.version for each in before))
        raise BadInput(f"{folder.name} has had no model {version} before; it had {versions}")
    return found[-1]


def _backtests(slope: Slope) -> Iterator[str]:
    for target in targets([slope], Options()):
        times = slope.readings[target].time.tolist() if target else slope.events
        name = target or "the landslides"
        try:
            if not times:
                raise BadInput("nothing is on record")
            split = (min(times) + round((max(times) - min(times)) * LEARN_FROM)) // DAY * DAY
            alone = replace(slope, events=None) if target else slope
            tested = backtest(alone, split, Options(target=target))
            yield f"Backtest of {name}, learnt before {iso(split)}. {score_grid(tested)}\n"
        except BadInput as error:
            yield f"No backtest of {name}: {error}\n"


def _news(folder: Folder) -> str:
    """Nothing where there is nothing for a person to decide."""
    try:
        model, now = propose(folder), load_setup(folder.site_file).model
    except BadInput as error:
        print(f"{folder.name} was not mined: {error}", file=sys.stderr)
        return ""
    if _gist(model) == _gist(now):
        return ""
    summary = next(line for line in folder.review.read_text().splitlines() if line[:5] == "Past ")
    return f"Model {model.version} is proposed for {folder.name}: {summary}"


def _gist(model: Model | None) -> bytes:
    rules = [(rule.level, rule.when) for rule in model.rules] if model else []
    return msgspec.json.encode((rules, model.labels if model and rules else {}))


if __name__ == "__main__":
    print(_news(Folder(sys.argv[1], Path(sys.argv[2]))))
