"""`fuzzgate init`: writes what is missing, updates what it wrote, and leaves the rest alone."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import chain, starmap
from pathlib import Path

from fuzzgate.adopt import cost, generated, workflows
from fuzzgate.adopt.actions import Action
from fuzzgate.adopt.catalog import provide_catalog
from fuzzgate.adopt.generated import Settings
from fuzzgate.adopt.gitignore import ignore_leftovers, make_committable
from fuzzgate.adopt.noxfile import provide_sessions
from fuzzgate.adopt.reachability import why_unreachable
from fuzzgate.adopt.source import ANY_SOURCE, Source
from fuzzgate.model.errors import UsageError
from fuzzgate.store.catalog import load_catalog
from fuzzgate.store.corpus import corpus_folder
from fuzzgate.store.reproducers import QUARANTINED, write_attributes
from fuzzgate.system import git
from fuzzgate.system.checkout import CATALOG, CORPUS, QUARANTINE, REGISTRY

_PUBLIC = (
    "disclosure is public: logs, artifacts, issues and commits show each bug before it is fixed. "
    "To keep bugs private until then, start with `fuzzgate keygen FILE`."
)
_PRIVATE = (
    "disclosure is private: the nightly needs the secrets FUZZGATE_AGE_KEY and "
    "FUZZGATE_TRACKER_TOKEN, in an environment `fuzz-private` for the default branch only. "
    "`gate.comment` and `bot.sarif` have no effect."
)


def adopt(
    root: Path, settings: Settings, *, force: bool, may_edit_noxfile: Callable[[], bool]
) -> Iterator[Action]:
    actions = chain(provide_catalog(root), _other_files(root, settings, force, may_edit_noxfile))
    files, check_before = [], workflows.required_check(root)
    for action in actions:
        files += [action.file] if action.file else []
        yield action
    yield from make_committable(root, [*files, *_folders_to_commit(root)])
    yield from _remarks(root, settings)
    check = workflows.required_check(root)
    if check_before in (None, check):
        yield Action("note", f"the check to require is `{check}`.")
    else:
        yield Action(
            "warning",
            f"the check to require is now `{check}`. Change the branch's protection rules when you "
            f"merge this: a rule for `{check_before}` would wait for ever.",
        )


def _other_files(
    root: Path, settings: Settings, force: bool, may_edit_noxfile: Callable[[], bool]
) -> Iterator[Action]:
    yield provide_sessions(root, settings.source, may_edit_noxfile)
    yield ignore_leftovers(root)
    yield from (Action("wrote", path) for path in write_attributes(root, [QUARANTINED]))
    yield from workflows.update(root, settings, force=force)


def _folders_to_commit(root: Path) -> list[str]:
    """Without a corpus that is there and ignored, which is a fuzzer's own output."""
    targets = load_catalog(root, check_paths=False).targets
    corpora = [corpus_folder(root, name, target) for name, target in targets.items()]
    ours = (f"{CORPUS}/{c.name}" for c in corpora if c.parent == root / CORPUS and not c.exists())
    return [f"{folder}/" for folder in (REGISTRY, QUARANTINE, *ours)]


def _remarks(root: Path, settings: Settings) -> Iterator[Action]:
    for path, text in generated.rivals(root).items():
        yield Action("note", f"{path} is not fuzzgate's, so it stays, and both will run.")
        if "fuzz-gate" in text:
            yield Action("warning", f"{path} may have a check `fuzz-gate` too. Rename that one.")
    yield Action("note", _PRIVATE if settings.private else _PUBLIC)
    yield from starmap(Action, cost.remarks(load_catalog(root, check_paths=False)))
    yield from _source_remarks(root, settings)
    if inside := git.ask(root, "rev-parse", "--show-prefix"):
        yield Action(
            "warning",
            f"GitHub runs no workflow of {inside}.github, only those at the repository's root. "
            f"Move the catalog to {CATALOG} there, and run init again.",
        )


def _source_remarks(root: Path, settings: Settings) -> Iterator[Action]:
    source = settings.source
    if reason := why_unreachable(source):
        advice = f"Run init again with a public source: --source {ANY_SOURCE}"
        yield Action("warning", f"GitHub's runners cannot reach {source.text}: {reason}. {advice}")
    elif "://" in source.text and not source.is_fixed:
        yield Action(
            "warning", f"{source.text} names no commit or hash, so it may change under you."
        )
    if settings.inline and source.on_github and source.is_fixed and not settings.private:
        yield Action("note", "`fuzzgate init --no-inline` moves to two short workflows.")
    with suppress(UsageError):
        installed = Source.installed(root)
        if not settings.inline and installed.on_github and not installed.is_same(source):
            step = f"fuzzgate init --source {installed.text}"
            yield Action("note", f"the workflows pin another fuzzgate. To pin this one: {step}")
