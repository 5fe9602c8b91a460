import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from agent.page.texts import load_texts
from agent.remote.ledger import in_force
from agent.site_file import cautions


def arguments(parser: ArgumentParser) -> None:
    parser.add_argument("site", type=Path, help="the site file")


def run(args: Namespace) -> int:
    setup = in_force(args.site)
    site = setup.site
    load_texts(site.page)
    print(f"Station {site.station} is valid.")
    for name, sensor in site.sensors.items():
        places = ", ".join(filter(None, (sensor.port, *sensor.file)))
        print(f"  sensor {name}: {sensor.kind}, from {places}")
    for name, output in site.relays.items():
        print(f"  output {name}: {output.relay} on {output.port}, from {output.level}")
    for rule in setup.logic.rules:
        print(f"  rule '{rule.name}' ({rule.source}), {rule.key}")
    if site.mqtt:
        print(f"  broker {site.mqtt.url}")
    for caution in cautions(setup):
        print(f"Caution: {caution}", file=sys.stderr)
    return 0
