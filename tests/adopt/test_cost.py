"""The estimate that `init` and `doctor` print."""

import json

import pytest

from fuzzgate.adopt import cost
from fuzzgate.store.catalog import load_catalog, parse_catalog
from support.harnesses import c_target


def catalog(count, build="make {}", **top):
    targets = {f"t{n}": {"engine": "libfuzzer", "build": build.format(n)} for n in range(count)}
    return parse_catalog(json.dumps({"targets": targets, **top}))


def warnings(catalog):
    return [text for level, text in cost.remarks(catalog) if level == "warning"]


def test_each_job_is_rounded_up_by_itself():
    # A leg's job has 130 s beside its fuzzing.
    estimate = cost.estimate(catalog(3, defaults={"shards": 2}))
    assert estimate.gate_minutes == 2 + 3 * 4
    assert estimate.night_minutes == 4 + 3 * (2 * 63 + 3)
    assert estimate.month_minutes == 40 * 14 + 31 * 391


def test_the_comment_and_the_upload_are_a_job_each():
    plain = cost.estimate(catalog(1))
    opted = cost.estimate(catalog(1, gate={"comment": True}, bot={"sarif": True}))
    assert opted.month_minutes == plain.month_minutes + 40 + 31


def test_targets_of_one_build_pay_for_it_once():
    assert cost.estimate(catalog(4, build="make")).gate_minutes == 2 + 5


@pytest.mark.parametrize("build", ["make", "make {}"])
@pytest.mark.parametrize("count", [1, 2, 5, 9])
def test_the_advised_budget_fits_the_free_plan(count, build):
    minutes = cost.free_night_minutes(catalog(count, build))
    (warning,) = warnings(catalog(count, build))
    assert f"Set `nightly: {{minutes: {minutes}}}`" in warning
    assert warnings(catalog(count, build, nightly={"minutes": minutes})) == []


def test_a_gate_that_alone_is_too_dear_is_named():
    (warning,) = warnings(catalog(12, nightly={"minutes": 15}, storage_mb=400))
    assert "The gate takes most" in warning


def test_storage_is_bounded_except_for_the_last_copies():
    assert "Set `storage_mb: 400`" in warnings(catalog(20))[1]
    assert cost.estimate(catalog(20, storage_mb=400)).storage_mb == 400
    assert "The corpora alone" in warnings(catalog(90, storage_mb=400))[1]


def test_init_writes_a_budget_that_fits_and_doctor_warns_without_it(project, init):
    c_target(project, "sink = size;")
    said = init("--source", f"git+https://example.invalid/fuzzgate@{'a' * 40}")
    settings = load_catalog(project.root).settings
    assert (settings.nightly.minutes, settings.storage_mb) == (50, 400)
    assert "6 minutes for each pull request's run and 50 for each night, so 1,790 a month" in said
    assert "43 MB of artifacts" in said and "over the Free plan" not in said
    project.catalog({"t": {"engine": "command", "commands": ["true"]}})
    assert "warning  cost: that is over the Free plan" in project.run("doctor", expect=0).stdout
