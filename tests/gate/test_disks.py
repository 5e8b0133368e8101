"""A temporary folder that fills at a chosen point. Each run gets a small disk of its own for it."""

import pytest

from support.commands import command_target, property_entry
from support.harnesses import c_target
from support.project import FUZZGATE

pytestmark = pytest.mark.needs("unshare")

# `$SMALL` is set only where the small disk is mounted.
FILL = '{ [ -z "$SMALL" ] || cat /dev/zero >> "$SMALL/filler" 2>&-; }'
FILL_IN_C = """
    #include <fcntl.h>
    FN void fill(int unlinked) {
      static char block[1 << 16];
      if (chdir(getenv("SMALL"))) abort();
      int fd = open("filler", O_WRONLY | O_CREAT, 0600);
      if (unlinked) unlink("filler");
      while (write(fd, block, sizeof block) > 0) {}
    }
"""


@pytest.fixture
def on_small_disk(project, tmp_path):
    """Runs fuzzgate, and expects the error that names the disk."""
    (small := tmp_path / "small").mkdir()
    mount = 'mount -t tmpfs -o size=16m none "$SMALL" && exec "$@"'
    program = ["unshare", "--map-root-user", "--mount", "sh", "-c", mount, "-", *FUZZGATE]

    def run(*arguments):
        env = {"SMALL": str(small), "TMPDIR": str(small)}
        result = project.run(*arguments, expect=3, env=env, program=program)
        assert str(small) in result.output and "is full" in result.output, result.output
        assert "Traceback" not in result.output
        return result

    return run


@pytest.mark.needs("clang")
@pytest.mark.parametrize("has_room_again", [0, 1])
def test_an_input_that_was_not_saved_whole_is_no_finding(project, on_small_disk, has_room_again):
    body = f"if (size > 1) fill({has_room_again}), abort();"
    project.catalog({"t": c_target(project, body, before=FILL_IN_C, steer=False)})
    result = on_small_disk("smoke", "--seconds", 30, "--seed", 1)
    assert (result.report["verdict"], result.findings) == ("error", [])
    assert not list(result.out.glob("findings/*"))


def test_a_build_that_does_not_say_why_it_failed_is_put_down_to_the_disk(project, on_small_disk):
    command_target(project, "true", build=FILL)
    assert "set TMPDIR" in on_small_disk("check").leg["error"]
    project.run("check", expect=0)


def test_a_campaign_can_resume_once_there_is_room(project, on_small_disk):
    project.catalog({"t": property_entry(project, f"{FILL} && count $2 10 0 0")})
    on_small_disk("campaign", "--seconds", 1, "--checked", 1, "--seeds", 1)
    standing = project.run("campaign", "--resume", "fuzz-out", expect=0).report["campaign"]
    assert standing["cut_off"] == ["t-0001"]


def test_bisect_blames_no_commit(project, on_small_disk):
    """The oldest has the bug too, but passes when it cannot write."""
    for script in (f"{FILL} && kill -SEGV $$; true", "kill -SEGV $$"):
        command_target(project, script)
        project.commit()
    finding = project.run("triage", "t", "a.sh", "--no-minimize", expect=1).finding
    assert on_small_disk("bisect", finding["id"]).stdout == ""


@pytest.mark.needs("clang")
def test_prune_drops_nothing(project, on_small_disk):
    body = "if (size == 2) fill(0);"
    project.catalog({"t": c_target(project, body, before=FILL_IN_C)})
    files = [project.write(f".fuzzgate/corpus/t/{size}", bytes(size)) for size in (1, 2, 3, 4)]
    on_small_disk("corpus", "prune")
    assert all(file.exists() for file in files)
