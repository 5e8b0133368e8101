"""How a property-test target is built, and what it needs."""

from fuzzgate.engines.plain.engine import PlainEngine
from fuzzgate.engines.property import PropertyTarget
from fuzzgate.engines.property.harness import PropertyHarness
from fuzzgate.engines.protocol import Harness
from fuzzgate.engines.workspace import Builder


class PropertyEngine(PlainEngine[PropertyTarget]):
    def build(self, builder: Builder, target: PropertyTarget) -> Harness:
        return PropertyHarness(builder, target)


ENGINE = PropertyEngine()
