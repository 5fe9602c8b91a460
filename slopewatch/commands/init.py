"""`slopewatch init [FILE…]`: a site file, from a template or from data files."""

import argparse
import sys
from pathlib import Path

from rules.errors import BadInput

TEMPLATE = """\
# Paths are relative to this file. `slopewatch check` finds mistakes in it.
station: my-slope
timezone: UTC                # for files with no zone, and for display
# data_dir: /var/lib/slopewatch

sensors:
  # A receiver. `azimuth` is the slide direction, in degrees from north.
  GP01: {kind: gnss, port: /dev/serial/by-id/YOUR-RECEIVER, baud: 115200}
  # A rain gauge on Modbus.
  RG01: {kind: rain, port: /dev/serial/by-id/YOUR-ADAPTER, profile: dfrobot-sen0575}
  # Any other Modbus sensor.
  # PZ01: {kind: level, port: "tcp://HOST:502", address: 2, register: 0, scale: 0.01, unit: m}
  # History in files. `slopewatch init FILE...` writes such lines for you.
  # EX01: {kind: displacement, file: "logs/*.csv", column: Extension, unit: cm}

# model: model.json          # from `slopewatch mine`

# Movement raises alarms without any rule. Rain needs a model, or rules that suit this slope.
# rules:
#   - {name: wet week, level: yellow, when: [RG01.rain_7d >= 130, RG01.rain_24h > 0]}

# Without a siren, nothing sounds.
# siren: {relay: waveshare, port: /dev/serial/by-id/YOUR-ADAPTER, address: 3}

# mqtt: {url: "mqtts://broker.example:8883"}
"""


def arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "files", nargs="*", type=Path, metavar="FILE", help="history files, or folders of them"
    )
    parser.add_argument("-o", "--output", type=Path, help="a new file, in place of standard output")


def run(args: argparse.Namespace) -> int:
    if args.output and args.output.exists():
        raise BadInput(f"{args.output} exists already; choose another name")
    text = TEMPLATE
    if args.files:
        from agent.history.proposal import propose  # needs the `miner` extra

        proposal = propose(args.files)
        print(*proposal.notes, sep="\n", file=sys.stderr)
        if not proposal.sensors:
            raise BadInput("found no sensor in these files; `slopewatch init` gives a template")
        text = proposal.text(args.output and args.output.parent)
    if args.output:
        with args.output.open("x", encoding="utf-8") as file:
            file.write(text)
        print(f"Wrote {args.output}.", file=sys.stderr)
    else:
        sys.stdout.write(text)
    return 0
