"""The bodies of the signed messages that a station accepts, and its answer to them."""

from typing import Annotated, Literal

import msgspec

from agent.commands import Command
from rules.model import Model

MAX_BYTES = 1_200_000  # of any message to a station

Serial = Annotated[int, msgspec.Meta(ge=1, lt=2**53)]
Range = tuple[str, int, int]  # a run in hex, and the first and last `seq` of an unbroken stretch
Ranges = Annotated[tuple[Range, ...], msgspec.Meta(max_length=1000)]
Outcome = Literal["refused", "trial", "applied", "reverted"]


class ModelUpdate(msgspec.Struct, frozen=True):
    """Retained on `model`. Signed by the hub or an operator."""

    serial: Serial
    model: Model


class SettingsUpdate(msgspec.Struct, frozen=True):
    """Retained on `config`. Signed by an operator."""

    serial: Serial
    content: str  # a whole site file
    rotate: bool = False  # it is meant to change `keys`


class RemoteCommand(msgspec.Struct, frozen=True):
    """On `command`, never retained. Signed by an operator, or for `ack` by the hub.

    `ack`, `silence` and `clear` must name their alarm.
    """

    id: Annotated[str, msgspec.Meta(min_length=8, max_length=64)]  # random; it works once
    token: str  # from the station's latest `state`
    command: Command


class Receipt(msgspec.Struct, frozen=True, omit_defaults=True):
    """On `receipt`. Signed by the hub. It says one of two things.

    With `alarm` and `level`: a notification channel has accepted that alarm.

    Without: these readings and events are on the hub's disk. The station sends again what it had
    sent and does not find here, so the ranges must cover all that has arrived since the last such
    receipt, repeats included.
    """

    alarm: str = ""
    level: str = ""
    readings: Ranges = ()
    events: Ranges = ()


class Result(msgspec.Struct, frozen=True):
    """The fields of the event that a station publishes on `result`."""

    about: str  # model, config, command or receipt
    reference: str  # the serial or the command's id; empty if the message could not be trusted
    outcome: Outcome
    summary: str
