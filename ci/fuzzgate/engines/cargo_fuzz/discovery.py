"""Finds cargo-fuzz harnesses."""

from pathlib import PurePosixPath

from fuzzgate.engines.cargo_fuzz import CargoFuzzTarget
from fuzzgate.engines.cargo_fuzz.manifest import discover
from fuzzgate.engines.discovery import Discoverer, Discovery


def covers(name: str, target: CargoFuzzTarget, found: Discovery) -> bool:
    folder = PurePosixPath(str(found.keys.get("fuzz_dir", "fuzz")))
    wanted = folder, found.keys.get("bin", found.name)
    return (PurePosixPath(target.fuzz_dir), target.bin or name) == wanted


DISCOVERER = Discoverer(discover, covers, is_exact=True, keys_from_name={"bin": "{}"})
