"""Ed25519 signatures over a message's exact bytes, its station and its kind."""

from base64 import b64decode, b64encode
from typing import Literal

import msgspec
from nacl.exceptions import CryptoError
from nacl.signing import SigningKey, VerifyKey

from rules.errors import BadInput

Kind = Literal["model", "config", "command", "receipt"]


class Envelope(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    v: Literal[1]
    key: str  # the signer's public key
    signature: bytes
    body: msgspec.Raw


def public_key(key: SigningKey) -> str:
    """As the site file lists it."""
    return b64encode(bytes(key.verify_key)).decode()


def seal(key: SigningKey, station: str, kind: Kind, body: msgspec.Struct) -> bytes:
    content = msgspec.json.encode(body)
    signature = key.sign(_signed(station, kind, content)).signature
    return msgspec.json.encode(Envelope(1, public_key(key), signature, msgspec.Raw(content)))


def unseal(payload: bytes, station: str, kind: Kind) -> tuple[str, bytes]:
    """The signer's public key and the body. Whether that key is trusted is the caller's affair."""
    try:
        envelope = msgspec.json.decode(payload, type=Envelope)
    except (ValueError, RecursionError):
        raise BadInput("it is not a signed message") from None
    content = bytes(envelope.body)
    try:
        signer = VerifyKey(b64decode(envelope.key, validate=True))
        signer.verify(_signed(station, kind, content), envelope.signature)
    except (CryptoError, ValueError):
        raise BadInput(
            "its signature does not fit: it was altered, or signed for another station or topic"
        ) from None
    return envelope.key, content


def _signed(station: str, kind: Kind, content: bytes) -> bytes:
    # A station's name is printable, so it cannot hold the line break that ends it.
    return f"slopewatch 1\n{station}\n{kind}\n".encode() + content
