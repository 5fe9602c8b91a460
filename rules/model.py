"""The model: labels and rules from the miner, as versioned JSON that a person can read."""

import re
from collections.abc import Mapping
from hashlib import sha256
from typing import Annotated, Any, Literal

import msgspec

from rules.conditions import Condition, Rule
from rules.errors import BadInput
from rules.features import Feature
from rules.labels import Classes
from rules.readings import Kind

FORMAT = 1
MAX_BYTES = 1_000_000


class MinedRule(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    name: str
    level: Literal["yellow", "orange"]  # a model never calls for red
    when: Annotated[tuple[str, ...], msgspec.Meta(min_length=1, max_length=32)]
    then: str = ""  # what followed in the data, for the reader
    support: float | None = None
    confidence: float | None = None
    lift: float | None = None
    evidence: dict[str, Any] = {}  # whatever else the miner counted; the station ignores it


class Model(msgspec.Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    format: int = FORMAT
    name: str
    about: dict[str, Any] = {}  # data span, settings and scores; the station ignores it
    labels: dict[str, Classes] = {}
    rules: Annotated[tuple[MinedRule, ...], msgspec.Meta(max_length=1000)]

    @property
    def version(self) -> str:
        """Follows the content, however the file is laid out."""
        return sha256(msgspec.json.encode(self, order="sorted")).hexdigest()[:8]

    def classes(self) -> dict[Feature, Classes]:
        return {Feature.parse(name): classes for name, classes in self.labels.items()}

    def rules_for(self, kinds: Mapping[str, Kind]) -> tuple[Rule, ...]:
        """Its rules, provided that a site with these sensors can compute all that they need."""
        classes, source = self.classes(), f"model {self.name} {self.version}"
        rules = []
        for mined in self.rules:
            try:
                when = tuple(Condition.parse(text, classes) for text in mined.when)
                for condition in when:
                    condition.require_sensor(kinds)
            except BadInput as error:
                raise BadInput(f"rule '{mined.name}': {error}") from None
            rules.append(Rule(mined.name, mined.level, when, source))
        return tuple(rules)

    def encode(self) -> bytes:
        return msgspec.json.format(msgspec.json.encode(self), indent=2) + b"\n"


class _Header(msgspec.Struct):
    format: int


def decode_model(content: bytes) -> Model:
    if len(content) > MAX_BYTES:
        raise BadInput(f"a model is at most {MAX_BYTES:,} bytes")
    try:
        text = content.decode("utf-8-sig")
        found = msgspec.json.decode(text, type=_Header).format
        if found != FORMAT:
            raise BadInput(f"model format {found} is unknown; this Slopewatch reads {FORMAT}")
        return msgspec.json.decode(text, type=Model)
    except UnicodeDecodeError:
        raise BadInput("not UTF-8 text; save it as UTF-8") from None
    except (msgspec.DecodeError, RecursionError) as error:
        byte = re.search(r"\(byte (\d+)\)", str(error))
        line = f"line {len(content[: int(byte[1]) + 1].splitlines())}: " if byte else ""
        raise BadInput(f"{line}not a model: {error}") from None
