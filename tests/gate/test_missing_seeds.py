"""A seed that the checkout has only in name is an error, and never "0 seeds"."""

import os

import pytest

from support.commands import command_target
from support.project import Project

POINTER = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'4d' * 32}\nsize 12345\n"


@pytest.fixture
def seedless(project):
    command_target(project, "cat", seeds=())
    (project.root / "corpus/t").mkdir(parents=True)
    return project


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda seed: seed.symlink_to("../gone"), "is a link to ../gone, which does not exist"),
        (lambda seed: seed.symlink_to(seed.name), "is a link to seed"),
        (lambda seed: seed.write_text(POINTER), "is a Git LFS pointer"),
        (lambda seed: seed.write_text(POINTER, newline="\r\n"), "is a Git LFS pointer"),
        (os.mkfifo, "is not a regular file"),
        # Opens, and fails to be read, also for root.
        (lambda seed: seed.symlink_to("/proc/self/mem"), "cannot be read"),
    ],
)
def test_a_seed_without_its_content_is_named(seedless, make, words):
    make(seedless.root / "corpus/t/seed")
    assert f"the seed corpus/t/seed {words}" in seedless.run("replay", expect=3).leg["error"]


def test_a_corpus_behind_a_dangling_link_is_named(project):
    command_target(project, "cat", seeds=())
    (project.root / "corpus").symlink_to("elsewhere")
    assert "corpus is a link to elsewhere" in project.run("replay", expect=3).leg["error"]


@pytest.mark.parametrize(("seed", "keys"), [("corpus/t/a", {}), ("data/a.x", {"seeds": "d*/*.x"})])
def test_a_seed_outside_a_sparse_checkout_is_named(project, seed, keys):
    project.catalog({"t": {"engine": "command", "commands": ["cat"], **keys}})
    project.write(seed, b"a")
    project.commit()
    project.git("sparse-checkout", "set", "fuzz")
    error = project.run("replay", expect=3).leg["error"]
    assert f"the seed {seed} is tracked" in error
    project.git(*error.split("`")[1].split()[1:])
    assert project.run("replay", expect=0).leg["replayed"] == 1


def test_seeds_in_a_submodule_that_is_not_checked_out_are_named(project, tmp_path):
    seeds = Project(tmp_path / "seeds")
    seeds.write("t/a", b"a")
    seeds.commit()
    command_target(project, "cat", seeds=())
    project.git("-c", "protocol.file.allow=always", "submodule", "add", seeds.root, "corpus")
    project.commit()
    assert project.run("replay", expect=0).leg["replayed"] == 1
    project.git("submodule", "deinit", "corpus")
    assert "the submodule corpus" in project.run("replay", expect=3).leg["error"]
