"""coverage.py, put on the harness's import path so that it need not be installed there."""

import json
import re
from importlib.util import find_spec
from pathlib import Path

from fuzzgate.engines.atheris.harness import AtherisHarness
from fuzzgate.engines.builds import harness_of
from fuzzgate.engines.coverage import Function, InputsOf, Measurement, output_of
from fuzzgate.engines.workspace import Builder
from fuzzgate.model.errors import ToolError
from fuzzgate.system import process
from fuzzgate.system.files import link_numbered

_LAUNCHER = Path(__file__).parent / "launcher" / "measure.py"
_MODULE = re.compile(r"[\w .-]+\.py")


def measure(builder: Builder, inputs_of: InputsOf) -> Measurement:
    harness, inputs = harness_of(builder), inputs_of(builder)
    assert isinstance(harness, AtherisHarness)
    measurement = Measurement("coverage.py")
    passing = measurement.passing(harness, inputs, builder.leg.target.timeout)
    library = find_spec("coverage")
    if library is None or library.origin is None:
        raise ToolError("coverage.py is missing. Install fuzzgate again, with its dependencies.")
    with builder.scratch() as scratch:
        link_numbered(passing, scratch / "inputs")
        (scratch / "library").mkdir()
        (scratch / "library" / "coverage").symlink_to(Path(library.origin).parent)
        names = {Path(file).name for file in builder.checkout.sources.files}
        (scratch / "names").write_text("/".join(filter(_MODULE.fullmatch, names)))
        python, _, script = harness.argv
        argv = [python, _LAUNCHER, scratch, script, *harness.own_args]
        with harness.isolation.around(process.Command(argv, builder.cwd, harness.env)) as isolated:
            output_of(builder, argv, cwd=isolated.cwd, env=isolated.env)
        if not (scratch / "report").exists():
            raise ToolError(
                "the harness ended before its coverage was saved. Try `fuzzgate replay`."
            )
        files = json.loads((scratch / "report").read_bytes())["files"]
    for name, found in files.items():
        file = measurement.files[str(builder.cwd / name)]
        file.hits.update(dict.fromkeys(found["missing_lines"], 0))
        file.hits.update(found["executed_lines"])
        for function, body in found["functions"].items():
            if function and (lines := body["executed_lines"] + body["missing_lines"]):
                ran = int(bool(body["executed_lines"]))
                file.functions.append(Function(function, min(lines), max(lines), ran))
    return measurement
