from argparse import ArgumentParser, Namespace
from pathlib import Path

from agent.site_file import load_model
from miner.hub import orders, proposals
from miner.hub.folders import Folder, require_enrolled
from miner.hub.hub_file import load_hub_file
from miner.hub.incoming import plain
from rules.errors import BadInput
from rules.model import Model
from rules.times import SECOND, parse_duration
from slopewatch.commands.push import agreed, sending_arguments


def arguments(parser: ArgumentParser) -> None:
    parser.add_argument("hub", type=Path, help="the hub file")
    parser.add_argument("station", help="default: it gets the model that the hub last proposed")
    add = parser.add_mutually_exclusive_group().add_argument
    add("--mine", action="store_true", help="mine its archive now")
    add("--model", type=Path, metavar="FILE", help="a model from `slopewatch mine`")
    add("--rollback", nargs="?", const="", metavar="VERSION", help="default: the one before")
    sending_arguments(parser, "1m")


def run(args: Namespace) -> int:
    """Exits with 1 unless the station has the model."""
    hub, patience_s = load_hub_file(args.hub), parse_duration(args.wait) / SECOND
    folder = require_enrolled(hub, args.station)
    model = _chosen(folder, args)
    if args.dry_run:
        return 0
    orders.require_running(hub)
    if not agreed(args, f"Send model {model.version} to {folder.name}?"):
        return 1
    sent = orders.send_model(hub, folder.name, model)
    result = orders.outcome(sent, patience_s * orders.seen_at(hub, folder.name).present)
    waits = "no answer yet; the model waits for it at the broker"
    print(f"{folder.name}: {result.summary if result else waits}")
    return 0 if result and result.outcome == "applied" else 1


def _chosen(folder: Folder, args: Namespace) -> Model:
    """Prints what a person needs in order to judge it."""
    if args.mine:
        model = proposals.propose(folder)
        print(folder.review.read_text(), end="", flush=True)
        return model
    if args.model or args.rollback is not None:
        model = (
            load_model(args.model)
            if args.model
            else proposals.earlier(folder, args.rollback or None)
        )
        print(f"{folder.name}: model {model.version}, with {len(model.rules)} rules")
        for rule in model.rules[:20]:
            print(plain(f"  {rule.name} ({rule.level}): {' and '.join(rule.when)}"))
    elif folder.proposal.exists():
        model = load_model(folder.proposal)
        # The archive and the settings may have moved on, so the last part is worked out afresh.
        print(folder.review.read_text().partition("\nPast warnings")[0])
    else:
        raise BadInput(f"no model has been proposed for {folder.name} yet; add --mine")
    print(*proposals.effect(folder, model).lines(), sep="\n", flush=True)
    return model
