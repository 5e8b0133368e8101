"""Applies the options, dictionary and seeds that a build leaves beside a program in `$OUT`."""

import glob
from pathlib import Path
from typing import Any

from fuzzgate.engines.build_systems.oss_fuzz import ASAN_OPTIONS
from fuzzgate.engines.libfuzzer import LibFuzzerTarget
from fuzzgate.engines.options import options_keys
from fuzzgate.model.catalog import LIMIT_KEYS


def keys_beside(out: Path, program: str) -> dict[str, Any]:
    file = out / f"{program}.options"
    keys = options_keys(file.read_text("utf-8-sig", errors="replace") if file.is_file() else "")
    if (out / (dictionary := keys.pop("dict", f"{program}.dict"))).is_file():
        keys["dict"] = f"$OUT/{dictionary}"
    if (out / (seeds := f"{program}_seed_corpus.zip")).is_file():
        keys["seeds"] = [f"$OUT/{glob.escape(seeds)}"]
    return keys


def with_companions(target: LibFuzzerTarget, out: Path, program: str) -> LibFuzzerTarget:
    """The catalog's own keys win. Of a flag or a sanitizer's option, the last one counts."""
    found = keys_beside(out, program)
    update = {k: found[k] for k in LIMIT_KEYS if k in found and k not in target.model_fields_set}
    update["dictionary"] = target.dictionary or found.get("dict")
    update["seeds"] = [*dict.fromkeys([*target.seeds, *found.get("seeds", [])])]
    update["args"] = args = [
        *(a for a in found.get("args", []) if a not in target.args),
        *target.args,
    ]
    # The flag alone would leave LeakSanitizer's own check at exit.
    leaks = [flag for flag in args if flag.startswith("-detect_leaks=")][-1:]
    layers = [
        {"ASAN_OPTIONS": ASAN_OPTIONS} if target.oss_fuzz else {},
        {"ASAN_OPTIONS": "detect_leaks=0"} if leaks == ["-detect_leaks=0"] else {},
        found.get("env", {}),
        target.env,
    ]
    env: dict[str, str] = {}
    for name, value in (pair for layer in layers for pair in layer.items()):
        env[name] = (
            f"{env[name]}:{value}" if name in env and name.endswith("SAN_OPTIONS") else value
        )
    return target.model_copy(update={**update, "env": env})
