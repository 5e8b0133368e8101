"""JVM harnesses, run by Jazzer."""

import re
from pathlib import Path, PurePosixPath

from pydantic import Field

from fuzzgate.engines.jazzer.layout import source_root
from fuzzgate.engines.libfuzzer.flags import LibFuzzerFamilyTarget
from fuzzgate.model.catalog import Text, Texts

_REFUSED = {
    **dict.fromkeys(["target_class", "autofuzz"], "use the `class` key"),
    **dict.fromkeys(["keep_going", "dedup", "ignore"], "use the `ignore` key, or a quarantine"),
    **dict.fromkeys(["max_duration", "max_executions"], "use the `smoke_seconds` key"),
    **dict.fromkeys(["jvm_args", "additional_jvm_args"], "set JDK_JAVA_OPTIONS in `env`"),
    **dict.fromkeys(["hooks", "instrument_only", "help", "version"], "leave it out"),
    "fuzz": "use `fuzzgate replay`",
    "cp": "use the `classpath` key",
    "reproducer_path": "use `--out`",
}


class JazzerTarget(LibFuzzerFamilyTarget):
    path_keys = (*LibFuzzerFamilyTarget.path_keys, "harness")

    class_name: Text = Field(alias="class", description="The harness's full class name.")
    method: Text | None = Field(
        None, description="Its `@FuzzTest` method. Without this, `fuzzerTestOneInput` is fuzzed."
    )
    harness: Text | None = Field(
        None, description="Its source file. Without `build`, its Maven or Gradle project is built."
    )
    classpath: Texts = Field(
        ["$OUT"], description="Folders, jars, globs, and `@FILE` for a file with a class path."
    )

    @property
    def sources(self) -> PurePosixPath | None:
        """The folder in which the harness's packages start."""
        package = self.class_name.rpartition(".")[0]
        return source_root(PurePosixPath(self.harness), package) if self.harness else None

    @property
    def inputs_resource(self) -> PurePosixPath:
        """Where Jazzer looks on the class path for the inputs of a `@FuzzTest`."""
        *package, name = self.class_name.split(".")
        return PurePosixPath(*package, f"{name.rpartition('$')[2]}Inputs", self.method or "")

    def inputs_folder(self, root: Path) -> Path:
        usual = root / self.dir / "src/test/resources" / self.inputs_resource
        beside = self.sources and root / self.sources.parent / "resources" / self.inputs_resource
        return beside if beside and beside.parent.is_dir() else usual

    def native_corpus(self, name: str, root: Path) -> Path | None:
        return self.inputs_folder(root) if self.method else None

    @classmethod
    def check_flag(cls, flag: str) -> None:
        """Jazzer's own flags take two dashes. It refuses those that it does not know."""
        own = re.match(r"--(\w+)", flag)
        if not own:
            super().check_flag(flag)
        elif own[1] in _REFUSED:
            raise ValueError(f"fuzzgate does not pass on --{own[1]}: {_REFUSED[own[1]]}")


TARGET_TYPE = JazzerTarget
