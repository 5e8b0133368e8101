"""The workflows' settings: the inputs of the reusable form, and constants of the inline form."""

import re
from collections.abc import Sequence
from typing import Any, Self

from pydantic import Field

from fuzzgate.adopt.pins import call_in
from fuzzgate.model.base import Written
from fuzzgate.model.errors import UsageError
from fuzzgate.store.document import Document

INLINE_RECORD = re.compile(r"(?m)^# with: (.*)\n")
"""The line in which an inline workflow keeps them."""
_OF_THE_REUSABLE_FORM = ("seconds", "source")


class Inputs(Written):
    runner: str = Field(
        "ubuntu-24.04", pattern=r"^\w[\w.-]*$", description="The label of the runners."
    )
    python: str = Field(
        "",
        pattern=r"^(3\.(1[1-9]|[2-9]\d)(\.\d+)?)?$",
        description="The Python version, 3.11 or later. By default, what the project requires.",
    )
    lfs: bool = Field(False, description="Whether to check out Git LFS files.")
    submodules: bool = Field(True, description="Whether to check out submodules, recursively.")
    max_parallel: int | None = Field(
        None, ge=1, le=256, alias="max-parallel", description="The most jobs that fuzz at one time."
    )
    retention_days: int = Field(
        90, ge=1, le=90, alias="retention-days", description="The most days to keep an artifact."
    )

    @classmethod
    def recorded(cls, workflow: str, path: str) -> Self:
        """From a caller's `with`, or an inline workflow's record of it."""
        if record := INLINE_RECORD.search(workflow):
            blank_lines = "\n" * workflow.count("\n", 0, record.start())
            document = Document.parse(blank_lines + record[1], path)
            return document.validate(cls, document.mapping((), document.data))
        document = Document.parse(workflow, path)
        name, job = calling_job(document, workflow)
        place = ("jobs", name, "with")
        given = document.mapping(place, job.get("with"))
        return document.validate(
            cls, {k: v for k, v in given.items() if k not in _OF_THE_REUSABLE_FORM}, place
        )

    def changed(self, assignments: Sequence[str]) -> Self:
        """By `init --with KEY=VALUE`. With no value, a key gets its default again."""
        given = self.chosen
        for key, equals, value in (assignment.partition("=") for assignment in assignments):
            if not equals:
                raise UsageError(f"--with takes KEY=VALUE, and `{key}` has no `=`.")
            given[key] = value
        defaults = type(self)().model_dump(by_alias=True)
        given = {k: defaults.get(k) if value == "" else value for k, value in given.items()}
        try:
            return Document("--with").validate(type(self), given)
        except UsageError as error:
            raise UsageError(str(error).replace("--with:1:", "--with")) from None

    @property
    def chosen(self) -> dict[str, object]:
        """The others follow fuzzgate's defaults, from one version to the next."""
        return self.model_dump(by_alias=True, exclude_defaults=True)


def calling_job(caller: Document, text: str) -> tuple[str, dict[str, Any]]:
    """Its id and its keys."""
    if not (call := call_in(text)):
        return "", {}
    jobs = caller.mapping(("jobs",), caller.mapping((), caller.data).get("jobs"))
    for name, job in jobs.items():
        if caller.mapping(("jobs", name), job).get("uses") == "".join(call.group(2, 3, 4)):
            return name, job
    return "", {}
