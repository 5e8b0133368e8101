"""An OSS-Fuzz `.options` file as catalog keys."""

import configparser
import re
from contextlib import suppress
from typing import Any

from fuzzgate.engines.libfuzzer.flags import LibFuzzerFamilyTarget
from fuzzgate.model.catalog import LIMIT_KEYS, Target

_SANITIZER_SECTIONS = ("asan", "lsan", "msan", "ubsan")
# For libFuzzer, 0 is no limit. A hang must still end, so it gets libFuzzer's own default.
_UNLIMITED = {"timeout": 1200, "rss_limit_mb": 2**20}


def options_keys(text: str) -> dict[str, Any]:
    """Without the flags that fuzzgate sets itself. `dict` is as the file writes it."""
    options = configparser.ConfigParser(strict=False, interpolation=None)
    options.optionxform = str  # type: ignore[assignment,method-assign]
    with suppress(configparser.Error):
        # Indented, a line would continue the one before it.
        options.read_string(re.sub(r"(?m)^[ \t]+", "", text))
    keys: dict[str, Any] = {}
    flags = []
    for name, value in options.items("libfuzzer") if "libfuzzer" in options else []:
        if name in LIMIT_KEYS:
            is_number = re.fullmatch(r"\d{1,9}", value)
            if limit := is_number and (int(value) or _UNLIMITED.get(name)):
                keys[name] = limit
        elif name == "dict":
            keys["dict"] = value
        else:
            with suppress(ValueError):
                LibFuzzerFamilyTarget.check_flag(f"-{name}={value}")
                flags.append(f"-{name}={value}")
    # libFuzzer's limit for one allocation follows the one for all.
    if keys.get("rss_limit_mb", 0) > Target.model_fields["malloc_limit_mb"].default:
        keys.setdefault("malloc_limit_mb", keys["rss_limit_mb"])
    env = dict(options.items("env")) if "env" in options else {}
    for section in (section for section in _SANITIZER_SECTIONS if section in options):
        env[f"{section.upper()}_OPTIONS"] = ":".join(map("=".join, options.items(section)))
    return keys | ({"args": flags} if flags else {}) | ({"env": env} if env else {})
