"""JVM harnesses, run by Jazzer."""

import re

from pydantic import Field

from fuzzgate.engines.libfuzzer.flags import LibFuzzerFamilyTarget
from fuzzgate.model.catalog import Text, Texts

_REFUSED = {
    **dict.fromkeys(["target_class", "autofuzz"], "use the `class` key"),
    **dict.fromkeys(["keep_going", "dedup", "ignore"], "use the `ignore` key, or a quarantine"),
    **dict.fromkeys(["max_duration", "max_executions"], "use the `smoke_seconds` key"),
    **dict.fromkeys(["jvm_args", "additional_jvm_args"], "set JDK_JAVA_OPTIONS in `env`"),
    **dict.fromkeys(["hooks", "instrument_only", "help", "version"], "leave it out"),
    "cp": "use the `classpath` key",
    "reproducer_path": "use `--out`",
}


class JazzerTarget(LibFuzzerFamilyTarget):
    class_name: Text = Field(alias="class", description="The class with `fuzzerTestOneInput`.")
    classpath: Texts = Field(
        ["$OUT"], description="Folders, jars, globs, and `@FILE` for a file with a class path."
    )

    @classmethod
    def check_flag(cls, flag: str) -> None:
        """Jazzer's own flags take two dashes. It refuses those that it does not know."""
        own = re.match(r"--(\w+)", flag)
        if not own:
            super().check_flag(flag)
        elif own[1] in _REFUSED:
            raise ValueError(f"fuzzgate does not pass on --{own[1]}: {_REFUSED[own[1]]}")


TARGET_TYPE = JazzerTarget
