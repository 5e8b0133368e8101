"""What may be seen in public. `disclosure_of` decides, and no other package asks again."""

import os

from fuzzgate.disclosure.keyring import KEY_VARIABLE, Keyring
from fuzzgate.disclosure.private import PrivateDisclosure
from fuzzgate.disclosure.public import Disclosure
from fuzzgate.model.catalog import Settings

__all__ = ["Disclosure", "disclosure_of"]


def disclosure_of(settings: Settings) -> Disclosure:
    if settings.disclosure == "public":
        return Disclosure()
    assert settings.encrypt_to
    return PrivateDisclosure(Keyring(settings.encrypt_to, os.environ.get(KEY_VARIABLE, "")))
