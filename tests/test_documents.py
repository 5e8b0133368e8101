"""The manual and the schemas say what the code does."""

import json
import re
import runpy
import textwrap

import jsonschema
import pytest
from ruamel.yaml import YAML

from fuzzgate.cli import COMMANDS, fuzzgate
from fuzzgate.store.catalog import parse_catalog
from support.harnesses import python_target
from support.project import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
CATALOGS = [ROOT / "fuzz/targets.yml", *sorted(ROOT.glob("fuzz/examples/*/fuzz/targets.yml"))]


def validate(document, name):
    schema = json.loads((ROOT / f"docs/schemas/{name}.schema.json").read_text())
    jsonschema.validate(json.loads(json.dumps(document, default=str)), schema)


def test_generated_files_are_current():
    generated = runpy.run_path(str(ROOT / "ci/generate.py"))["generated"]()
    stale = [path.name for path, text in generated.items() if path.read_text() != text]
    assert not stale, "run `ci/nox -s generate`"


@pytest.mark.parametrize("path", CATALOGS, ids=lambda path: path.parents[1].name)
def test_our_catalogs_fit_the_schema(path):
    catalog = YAML(typ="safe").load(path)
    validate(catalog, "catalog")
    with pytest.raises(jsonschema.ValidationError):
        validate(catalog | {"defaults": {"timout": 1}}, "catalog")


def test_a_real_report_and_record_fit_their_schemas(project):
    project.catalog({"t": python_target(project, "assert not data")})
    result = project.smoke(expect=1)
    validate(result.report, "report")
    project.run("quarantine", "add", result.finding["id"], "--reason", "later", expect=0)
    validate(
        YAML(typ="safe").load(project.read(f"fuzz/findings/{result.finding['id']}.yml")), "record"
    )


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_pages_links_catalogs_and_commands_are_real(page):
    text = page.read_text()
    for link in links_of(text):
        path, _, anchor = link.partition("#")
        linked = page.parent / path if path else page
        assert linked.exists(), link
        assert not anchor or anchor in anchors_of(linked.read_text()), link
    for example in catalogs_of(text):
        assert parse_catalog(example).legs
    for line in commands_of(text):
        command = fuzzgate
        for word in line.split():
            if subcommands := getattr(command, "commands", None):
                command = subcommands[word.split("\\|")[0].split("|")[0]]
        flags = {flag for option in command.params for flag in option.opts + option.secondary_opts}
        assert set(re.findall(r"(?<![\w-])--[a-z][a-z0-9-]*", line)) <= flags | {"--help"}, line


def test_the_readme_links_every_page():
    linked = {ROOT / link.partition("#")[0] for link in links_of(PAGES[0].read_text())}
    assert [page.name for page in PAGES[1:] if page not in linked] == []


def test_the_pages_have_links_catalogs_and_commands_to_check():
    for find in (links_of, catalogs_of, commands_of):
        assert sum(len(find(page.read_text())) for page in PAGES) >= 5, find.__name__


def links_of(text):
    return re.findall(r"\]\((?!https?:)([^)]+)", text)


def anchors_of(text):
    """As GitHub makes them from headings."""
    headings = re.findall(r"(?m)^#+ (.*)", text)
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def catalogs_of(text):
    examples = map(textwrap.dedent, re.findall(r"```yaml\n(.*?)```", text, re.DOTALL))
    return [example for example in examples if re.search(r"(?m)^targets:", example)]


def commands_of(text):
    return re.findall(r"(?m)(?:^(?:\$ )?|`)fuzzgate ([a-z][^`\n]*)", "\n".join(code_of(text)))


def code_of(text):
    return re.findall(r"```(?:sh|bash)\n(.*?)```", text, re.DOTALL) + re.findall(r"`[^`\n]+`", text)


def test_the_list_of_commands_says_what_each_command_says():
    said = {n: "" if c.hidden else c.get_short_help_str(100) for n, c in fuzzgate.commands.items()}
    assert said == {name: line for name, (_, line) in COMMANDS.items()}


def test_every_command_is_in_the_manual():
    manual = (ROOT / "docs/commands.md").read_text()
    assert [name for name in fuzzgate.commands if not re.search(rf"`{name}\b", manual)] == []
