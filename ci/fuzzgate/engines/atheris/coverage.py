"""coverage.py, put on the harness's import path so that it need not be installed there."""

import json
import re
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from fuzzgate.engines.atheris.harness import AtherisHarness
from fuzzgate.engines.builds import harness_of
from fuzzgate.engines.coverage import Function, Measurement, Meter, measurement_of
from fuzzgate.engines.libfuzzer.program import STARTUP_SECONDS
from fuzzgate.engines.workspace import Builder
from fuzzgate.model.errors import ToolError
from fuzzgate.system import process, stop
from fuzzgate.system.files import link_numbered

_LAUNCHER = Path(__file__).parent / "launcher" / "measure.py"
_MODULE = re.compile(r"[\w .-]+\.py")
_TRACING_SLOWDOWN = 10


class PythonMeter(Meter):
    def __init__(self, builder: Builder) -> None:
        super().__init__(builder)
        harness = harness_of(builder)
        assert isinstance(harness, AtherisHarness)
        self._harness = harness

    def measure(self, inputs: Sequence[Path]) -> Measurement:
        passing = inputs
        try:
            files = self._trace(inputs, on_exception="stop", timeout=self.timeout)
        except ToolError:
            if stop.overdue():
                raise
            # Seldom: the corpus holds what passed. Atheris tells which inputs fail.
            passing = [o.input for o in self._harness.replay(inputs, self.timeout) if not o.failure]
            timeout = _TRACING_SLOWDOWN * self.timeout
            files = self._trace(passing, on_exception="go on", timeout=timeout) if passing else {}
        measurement = measurement_of("coverage.py", inputs, passing)
        for name, found in files.items():
            file = measurement.files[str(self.builder.cwd / name)]
            file.hits.update(dict.fromkeys(found["missing_lines"], 0))
            file.hits.update(found["executed_lines"])
            for function, body in found["functions"].items():
                if function and (lines := body["executed_lines"] + body["missing_lines"]):
                    ran = int(bool(body["executed_lines"]))
                    file.functions.append(Function(function, min(lines), max(lines), ran))
        return measurement

    def _trace(self, inputs: Sequence[Path], *, on_exception: str, timeout: int) -> dict[str, Any]:
        """coverage.py's report on each file."""
        builder, harness = self.builder, self._harness
        library = find_spec("coverage")
        if library is None or library.origin is None:
            raise ToolError(
                "coverage.py is missing. Install fuzzgate again, with its dependencies."
            )
        with builder.scratch() as scratch:
            link_numbered(inputs, scratch / "inputs")
            (scratch / "library").mkdir()
            (scratch / "library" / "coverage").symlink_to(Path(library.origin).parent)
            names = {Path(file).name for file in builder.checkout.sources.files}
            (scratch / "names").write_text("/".join(filter(_MODULE.fullmatch, names)))
            python, _, script = harness.argv
            ours: list[str | Path] = [_LAUNCHER, scratch, str(timeout), on_exception]
            command = process.Command(
                [python, *ours, script, *harness.own_args], builder.cwd, harness.env
            )
            with harness.isolation.around(command) as isolated:
                done = process.run(
                    isolated,
                    timeout=STARTUP_SECONDS + timeout * len(inputs),
                    memory_mb=harness.rss_limit_mb,
                )
            if not done.succeeded or not (scratch / "report").exists():
                raise ToolError(
                    f"the harness {done.ending} before its coverage was saved.", done.log
                )
            files: dict[str, Any] = json.loads((scratch / "report").read_bytes())["files"]
        return files
