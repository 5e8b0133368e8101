"""Writes the JSON Schemas and the catalog's reference from their models, and the workflows."""

import json
from collections.abc import Container, Iterator
from pathlib import Path
from typing import Any, get_args

from pydantic import BaseModel
from pydantic.json_schema import models_json_schema
from pydantic_core import to_jsonable_python

from fuzzgate.adopt.generated import reusable_workflows, workflows
from fuzzgate.adopt.workflows import Request, settings_for
from fuzzgate.engines import ENGINES, target_type
from fuzzgate.model.base import NAME_PATTERN
from fuzzgate.model.campaign import Checkpoint
from fuzzgate.model.catalog import Settings, Target
from fuzzgate.model.record import Record
from fuzzgate.model.report import Report

ROOT = Path(__file__).resolve().parents[1]
DOCS = ROOT / "docs"
DIALECT = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
MARK = "<!-- Written by `ci/nox -s generate` from here on. -->\n"
TARGET_TYPES: dict[str, type[Target]] = {name: target_type(name) for name in ENGINES}


def catalog_schema() -> dict[str, Any]:
    """A target may take any key from `defaults`, so the schema requires none of it."""
    models = [(model, "validation") for model in (Settings, *TARGET_TYPES.values())]
    definitions = models_json_schema(models)[1]["$defs"]
    keys: dict[str, Any] = {}
    for model in TARGET_TYPES.values():
        keys = definitions.pop(model.__name__)["properties"] | keys
    keys["engine"] = {**keys["engine"], "enum": list(ENGINES)}
    definitions["Target"] = {
        "type": "object",
        "properties": keys,
        "additionalProperties": False,
    }
    for properties in (definition.get("properties", {}) for definition in definitions.values()):
        properties |= {name: as_yaml_spells_it(key) for name, key in properties.items()}
    schema, target = definitions.pop("Settings"), {"$ref": "#/$defs/Target"}
    targets = {"propertyNames": {"pattern": NAME_PATTERN}, "additionalProperties": target}
    schema["properties"] |= {"defaults": target, "targets": {"type": "object", **targets}}
    return schema | {
        "title": "fuzz/targets.yml",
        "description": "fuzzgate's catalog.",
        "required": ["targets"],
        "patternProperties": {r"^(x-|\.|_)": {}},
        "$defs": definitions,
    }


def as_yaml_spells_it(key: dict[str, Any]) -> dict[str, Any]:
    """A list of one may lack its brackets, and a variable's value its quotes."""
    if key.get("items", {}).get("type") == "string":
        return {**key, "type": ["array", "string"]}
    if "patternProperties" in key:
        return {"type": "object", "description": key["description"]}
    return key


def rows(model: type[BaseModel], prefix: str = "", skip: Container[str] = ()) -> Iterator[str]:
    for name, field in model.model_fields.items():
        if name in skip:
            continue
        key = prefix + (field.alias or name)
        default = "required" if field.is_required() else spelled(field.default)
        yield f"| `{key}` | {default} | {field.description or ''} |"
        for inner in nested_models(field.annotation):
            is_named = getattr(field.annotation, "__origin__", None) is dict
            yield from rows(inner, f"{key}.NAME." if is_named else f"{key}.")


def nested_models(annotation: object) -> Iterator[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for argument in get_args(annotation):
        yield from nested_models(argument)


def spelled(default: object) -> str:
    value = to_jsonable_python(default, fallback=lambda _: None)
    if value in (None, "", [], {}):
        return ""
    return "`" + json.dumps(value).replace('"', "") + "`"


def table(title: str, lines: Iterator[str], note: str = "") -> str:
    return "\n".join([f"\n{title}\n{note}", "| Key | Default | Meaning |", "|---|---|---|", *lines])


def reference() -> str:
    sections = [table("## Keys of every target", rows(Target))]
    for name, model in TARGET_TYPES.items():
        sanitizers = ", ".join(f"`{sanitizer}`" for sanitizer in model.known_sanitizers)
        note = f"\nSanitizers, the default first: {sanitizers}. See [{name}](engines/{name}.md).\n"
        sections.append(table(f"## `engine: {name}`", rows(model, skip=Target.model_fields), note))
    return "\n".join([*sections, table("## Top-level keys", rows(Settings))]) + "\n"


def generated() -> dict[Path, str]:
    schemas = {
        "catalog": catalog_schema(),
        "campaign": Checkpoint.model_json_schema(),
        "record": Record.model_json_schema(),
        "report": Report.model_json_schema(),
    }
    files = {
        DOCS / f"schemas/{name}.schema.json": json.dumps(DIALECT | schema, indent=2) + "\n"
        for name, schema in schemas.items()
    }
    own = workflows(settings_for(ROOT, Request(".", "main", force=True)))
    files |= {ROOT / path: text for path, text in (own | reusable_workflows()).items()}
    introduction = (DOCS / "catalog.md").read_text().partition(MARK)[0]
    return files | {DOCS / "catalog.md": introduction + MARK + reference()}


if __name__ == "__main__":
    for path, text in generated().items():
        path.parent.mkdir(exist_ok=True)
        path.write_text(text)
