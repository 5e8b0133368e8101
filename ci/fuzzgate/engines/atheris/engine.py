"""How an Atheris target is built, and what it needs."""

from fuzzgate.engines.atheris import AtherisTarget
from fuzzgate.engines.atheris.coverage import measure
from fuzzgate.engines.atheris.environment import interpreter
from fuzzgate.engines.atheris.harness import AtherisHarness
from fuzzgate.engines.coverage import InputsOf, Measurement
from fuzzgate.engines.protocol import Engine, Harness
from fuzzgate.engines.values import BuildSettings
from fuzzgate.engines.workspace import Builder
from fuzzgate.model.catalog import Leg


class Atheris(Engine[AtherisTarget]):
    def build_settings(self, leg: Leg, target: AtherisTarget) -> BuildSettings:
        return BuildSettings(identity=(target.install, target.python))

    def build(self, builder: Builder, target: AtherisTarget) -> Harness:
        script = builder.file(target.harness, "harness")
        builder.require_base_program(script)
        return AtherisHarness(builder, interpreter(builder, target), script)

    def coverage(self, builder: Builder, target: AtherisTarget, inputs_of: InputsOf) -> Measurement:
        return measure(builder, inputs_of)


ENGINE = Atheris()
