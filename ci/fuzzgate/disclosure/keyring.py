"""Encryption to the maintainers' age key, for `disclosure: private`.

Anyone can seal, since the catalog has the public half. Only the key opens.
"""

import hmac
import re
import secrets
from collections.abc import Mapping
from pathlib import Path

import pyrage
from pydantic import ConfigDict, Field, ValidationError
from pyrage import IdentityError, RecipientError, x25519

from fuzzgate.model.base import InnerPath, Reported
from fuzzgate.model.errors import ToolError, UsageError

KEY_VARIABLE = "FUZZGATE_AGE_KEY"
SUFFIX = ".age"
SEALED_FILES_VERSION = 1

_HEADER = b"age-encryption.org/v1\n"


class SealedFiles(Reported):
    """Several files, sealed as one. Their names are inside, since they tell a finding's id."""

    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")

    version: int = Field(SEALED_FILES_VERSION, ge=1, le=SEALED_FILES_VERSION)
    files: dict[InnerPath, bytes]


class Keyring:
    def __init__(self, recipient: str, key_text: str = "") -> None:
        """`key_text` is a key file's content. It may hold earlier keys beside the current one."""

        keys = re.findall(r"AGE-SECRET-KEY-\w+", key_text)
        try:
            self._recipient = x25519.Recipient.from_str(recipient)
            self._identities = [x25519.Identity.from_str(key) for key in keys]
        except RecipientError:
            raise UsageError("`encrypt_to` is not an age public key. Copy it again.") from None
        except IdentityError:
            raise UsageError(f"{KEY_VARIABLE} is damaged. Copy the key again.") from None
        current = [str(key) for key in self._identities if str(key.to_public()) == recipient]
        if key_text.strip() and not current:
            raise UsageError(
                f"{KEY_VARIABLE} does not hold the key of `encrypt_to`. Set it to the key "
                "file's content, not to its path."
            )
        self.has_key = bool(current)
        self._salt = current[0].encode() if current else secrets.token_bytes()

    def alias(self, name: str) -> str:
        """A public stand-in for an id, which anyone could work out from a guess at the bug.

        With the key it is the same in every run; without, only in this one.
        """
        return hmac.new(self._salt, name.encode(), "sha256").hexdigest()[:12]

    def require_key(self, purpose: str) -> None:
        if not self.has_key:
            raise ToolError(
                f"disclosure is private, so {purpose} needs the maintainers' age key. "
                f"Set {KEY_VARIABLE}; for the nightly, add that secret and run `fuzzgate init`."
            )

    def seal(self, content: bytes) -> bytes:

        return bytes(pyrage.encrypt(content, [self._recipient]))

    def unseal(self, content: bytes, name: str) -> bytes:
        """What was never sealed is given back as it is."""

        if not content.startswith(_HEADER):
            return content
        self.require_key(f"reading {name}")
        try:
            return bytes(pyrage.decrypt(content, self._identities))
        except (pyrage.DecryptError, OSError) as error:
            raise _not_opened(name, error) from None

    def pack(self, files: Mapping[str, bytes]) -> bytes:
        return self.seal(SealedFiles(files=dict(files)).model_dump_json().encode())

    def unpack(self, sealed: bytes, name: str) -> dict[str, bytes]:
        try:
            return SealedFiles.model_validate_json(self.unseal(sealed, name)).files
        except ValidationError:
            raise ToolError(f"{name} holds nothing that this fuzzgate can read.") from None

    def seal_file(self, plain: Path, sealed: Path) -> None:
        """As a stream, for a file of any size."""

        with plain.open("rb") as source, sealed.open("wb") as sink:
            pyrage.encrypt_io(source, sink, [self._recipient])

    def unseal_file(self, sealed: Path, plain: Path) -> None:

        self.require_key(f"reading {sealed.name}")
        try:
            with sealed.open("rb") as source, plain.open("wb") as sink:
                pyrage.decrypt_io(source, sink, self._identities)
        except (pyrage.DecryptError, OSError) as error:
            raise _not_opened(sealed.name, error) from None


def is_sealed(file: Path) -> bool:
    with file.open("rb") as content:
        return content.read(len(_HEADER)) == _HEADER


def new_key() -> tuple[str, str]:
    """A key file's text, as `age-keygen` writes it, and its public half."""

    key = x25519.Identity.generate()
    return f"# public key: {key.to_public()}\n{key}\n", str(key.to_public())


def _not_opened(name: str, error: Exception) -> ToolError:
    return ToolError(
        f"{name} cannot be decrypted: {error}. If it was sealed to an earlier key, add that key "
        f"to {KEY_VARIABLE}."
    )
