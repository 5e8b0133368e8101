"""What triage keeps of a reported hang when it has no time left to replay the input."""

from datetime import date

import pytest

from fuzzgate.engines import target_type
from fuzzgate.engines.builds import builder_of
from fuzzgate.engines.values import FailingInput
from fuzzgate.engines.workspace import Workspace
from fuzzgate.model.catalog import Leg
from fuzzgate.model.failure import TIMEOUT, Failure, Frame, Kind
from fuzzgate.system.checkout import Checkout
from fuzzgate.triage.hangs.shared import Cores, Loops
from fuzzgate.triage.matcher import Matcher
from fuzzgate.triage.pipeline import Triage
from fuzzgate.triage.values import FUZZER, Provenance

STACK = (Frame("spin", "lib.c", 3),)


@pytest.mark.parametrize(
    ("limit", "frames", "kept"),
    [(0.05, (), []), (0.99, (), []), (1, (), [b"input"]), (0.05, STACK, [b"input"])],
)
def test_only_a_stall_of_under_a_second_with_no_stack_is_dropped(tmp_path, limit, frames, kept):
    target = target_type("libfuzzer")(engine="libfuzzer", binary="never-run")
    (leg,) = Leg.all_of("t", target.model_copy(update={"triage_seconds": 0}))
    checkout = Checkout(tmp_path, tmp_path / ".fuzzgate")
    with Workspace(checkout) as workspace:
        matcher, saved = Matcher(checkout, {}, date.min), []
        triage = Triage(builder_of(workspace, leg), matcher, None, Loops(), Cores(1), saved.append)
        stopped = FailingInput(b"input", Failure(Kind.HANG, TIMEOUT, "", frames), "", timeout=limit)
        triage.take(stopped, Provenance("input", FUZZER), target.timeout)
        assert [bug.witness.data for bug in triage.bugs()] == kept
        assert [bug.witness.data for bug in saved] == kept
