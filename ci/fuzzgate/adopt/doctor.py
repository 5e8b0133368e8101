"""Says what a repository or a machine lacks, and how to mend it."""

import shutil
from collections.abc import Iterator
from pathlib import Path

from fuzzgate.adopt.audit import Audit, Remark
from fuzzgate.engines.abilities import Advises
from fuzzgate.engines.builds import builder_of, engine_of, harness_of
from fuzzgate.model.catalog import Leg
from fuzzgate.model.errors import ToolError
from fuzzgate.model.words import counted
from fuzzgate.reports.text import telling_lines
from fuzzgate.runs.context import Run
from fuzzgate.store.corpus import seeds_of
from fuzzgate.system import descendants
from fuzzgate.system.checkout import CATALOG
from fuzzgate.system.machine import find_tool

_NO_CHILDREN = (
    "this kernel does not list a process's children, so fuzzgate can neither count their memory "
    "nor end a daemon that a target starts. Use a kernel with CONFIG_PROC_CHILDREN."
)


def examine(run: Run) -> Iterator[Remark]:
    yield Remark("ok", CATALOG, counted(len(run.catalog.targets), "target"))
    engines = ((engine_of(leg), leg.target) for leg in run.legs)
    advice = (a for e, target in engines if isinstance(e, Advises) for a in e.advice(target))
    yield from (Remark("warning", "this machine", text) for text in dict.fromkeys(advice))
    if not descendants.can_list():
        yield Remark("warning", "this machine", _NO_CHILDREN)
    yield from _examine_producers(run)
    audit = Audit(run)
    for name in dict.fromkeys(leg.target_name for leg in run.legs):
        seeds: set[Path] = set()
        legs = [leg for leg in run.legs if leg.target_name == name]
        builds = [remark for leg in legs for remark in _examine_leg(run, leg, seeds)]
        yield from builds
        yield from audit.of(name, seeds if all(r.level == "ok" for r in builds) else None)


def _examine_producers(run: Run) -> Iterator[Remark]:
    """Warnings: the fuzzing goes on without them, and `setup` may install what CI needs."""
    for name, producer in run.catalog.settings.producers.items():
        if not producer.agent:
            continue
        program = producer.agent.program
        if not shutil.which(run.checkout.root / program if "/" in program else program):
            text = f"{program} not found. Install Claude Code, or correct the `program` key."
            yield Remark("warning", f"producer {name}", text)


def _examine_leg(run: Run, leg: Leg, all_seeds: set[Path]) -> Iterator[Remark]:
    """Builds it, and adds its seeds to `all_seeds`."""
    toolchain = engine_of(leg).toolchain(leg.target)
    if missing := [program for program in toolchain.programs if not find_tool(program)]:
        packages = " ".join(toolchain.debian_packages)
        steps = filter(
            None, [packages and f"sudo apt-get install {packages}", toolchain.script.strip()]
        )
        yield Remark(
            "problem", leg.name, f"{', '.join(missing)} not found. Install with: {'; '.join(steps)}"
        )
        return
    builder = builder_of(run.workspace, leg)
    try:
        harness = harness_of(builder)
        seeds = seeds_of(builder)
    except ToolError as error:
        yield Remark("problem", leg.name, f"{error}\n{telling_lines(error.log, 15)}".rstrip())
        return
    finally:
        builder.cleanup.close()
    yield Remark(
        "ok", leg.name, f"builds ({harness.facts.toolchain}), with {counted(len(seeds), 'seed')}"
    )
    all_seeds.update(seeds)
