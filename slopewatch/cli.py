"""Finds the subcommand, imports it only then, and turns errors into exit codes."""

import argparse
import io
import os
import sys
from collections.abc import Sequence
from importlib import import_module

from rules.errors import BadInput

# name: (module in slopewatch.commands, summary)
COMMANDS = {
    "demo": ("demo", "watch a simulated storm pass through a real station"),
    "init": ("init", "write a site file, from a template or from data files"),
    "check": ("check", "validate a site file"),
    "run": ("run", "run the station"),
    "doctor": ("doctor", "test the wiring, and say what to change"),
    "simulate": ("simulate", "try a site file on simulated devices"),
    "off": ("off", "switch a stopped station's siren and lights off"),
    "status": ("status", "show the level, its reasons and the sensors' health"),
    "raise": ("act", "raise the alarm, as when a patrol has seen cracks"),
    "ack": ("act", "say that a person has seen the alarm"),
    "silence": ("act", "stop the siren for a while"),
    "clear": ("act", "end the alarm and release a barrier"),
    "drill": ("act", "sound the drill pattern"),
    "maintenance": ("act", "mask sensors for a while"),
    "rezero": ("act", "carry on after a sensor was moved or replaced"),
    "incident": ("incident", "print what the station knew and did"),
    "decode": ("decode", "print a GNSS receiver log as CSV"),
    "readings": ("readings", "print a site's readings as CSV"),
    "features": ("features", "print a site's features as CSV"),
    "replay": ("replay", "pass a site's history through the station's logic"),
    "mine": ("mine", "find centroids and rules in a site's history"),
    "backtest": ("backtest", "score warning methods on years that they have not seen"),
    "itemsets": ("itemsets", "find frequent itemsets and rules in a transaction file"),
    "hub": ("hub", "archive stations, forward their alarms and serve the fleet page"),
    "enroll": ("enroll", "make keys, a station's first site file and the broker's access rules"),
    "push": ("push", "send signed settings to stations"),
    "promote": ("promote", "send a proposed model to its station, or roll one back"),
}

# The extra that brings each optional import.
EXTRAS = {
    "amqtt": "demo",
    "apprise": "miner",
    "ckwrap": "miner",
    "distributed": "cluster",
    "fastexcel": "miner",
    "flask": "miner",
    "jinja2": "miner",
    "matplotlib": "miner",
    "polars": "miner",
    "prometheus_client": "miner",
    "tqdm": "miner",
    "waitress": "miner",
}


def main(argv: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if argv is None else argv)
    # No job here gains from threaded BLAS, whose idle threads cost a gateway memory and time.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    try:
        args = parse(words)
        return int(args.run(args))
    except BadInput as error:
        return _refuse(str(error))
    except BrokenPipeError:  # the reader, such as `head`, has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except OSError as error:
        return _refuse(f"{error.filename}: {error.strerror}" if error.filename else str(error))
    except ModuleNotFoundError as error:
        extra = EXTRAS.get((error.name or "").partition(".")[0])
        if extra is None:
            raise
        return _refuse(
            f"this needs the '{extra}' extra; in the Slopewatch checkout, run: "
            f"pip install '.[{extra}]'"
        )
    except KeyboardInterrupt:
        return 130


def parse(words: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="slopewatch", description="A landslide early-warning station."
    )
    parser.add_argument("--version", action="store_true", help="print the version")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND")
    for name, (module_name, summary) in COMMANDS.items():
        subparser = commands.add_parser(name, help=summary, description=summary)
        if words[:1] == [name]:
            module = import_module(f"slopewatch.commands.{module_name}")
            subparser.set_defaults(command=name, run=module.run)
            module.arguments(subparser)
    args = parser.parse_args(words)
    if args.version:
        print("slopewatch", import_module("importlib.metadata").version("slopewatch"))
        parser.exit()
    if args.command is None:
        parser.exit(2, parser.format_help())
    return args


def _refuse(message: str) -> int:
    print(f"slopewatch: {message}", file=sys.stderr)
    return 2
