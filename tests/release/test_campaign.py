"""A campaign that the release paused after its first batch."""

import json
import sys

import pytest

from release import stored

# A campaign refuses any other version of fuzzgate, so that would hide a change of its format.
SAME_VERSION = "import fuzzgate; fuzzgate.__version__ = '0.1.0'; import fuzzgate.__main__"


@pytest.fixture
def resume(project):
    stored.copy("campaign", project.root)
    program = [sys.executable, "-c", SAME_VERSION]
    return lambda expect: project.run(
        "campaign", "--resume", "evidence", program=program, expect=expect
    )


def test_it_resumes_and_keeps_its_batch(project, resume):
    (first,) = json.loads(project.read("evidence/campaign.json"))["batches"]
    resume(expect=0)
    checkpoint = json.loads(project.read("evidence/campaign.json"))
    assert checkpoint["state"] == "passed"
    assert stored.narrowed(checkpoint["batches"][0], first) == first


@pytest.mark.parametrize(
    ("file", "old", "new", "refusal"),
    [
        ("evidence/campaign.json", '"seed": 1,', '"seed": 2,', "campaign.json was altered"),
        ("evidence/batches/count-0001/report.json", "683", "684", "altered report.json"),
        ("count.sh", "wc -c", "wc -l", "count.sh has changed"),
    ],
)
def test_its_hashes_are_still_verified(project, resume, file, old, new, refusal):
    project.edit(file, old, new)
    assert refusal in resume(expect=2).stderr
