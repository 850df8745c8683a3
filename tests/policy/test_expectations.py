import pytest
from tests.policy.builders import crashed, fact, judged, messages

from lowercheck.config.plan import Expect
from lowercheck.results import Crash, PassRun, Rewrite


@pytest.mark.parametrize(
    ("name", "ending"),
    [
        ("rms_norm", None),
        ("FusePatternsPass", None),
        ("rms_*", None),
        ("rmsnorm", "did you mean rms_norm?"),
        ("IdlePass", "it ran but changed nothing"),
        ("FoldScalePass", "did not happen"),
    ],
)
def test_expect(name, ending):
    rewrites = [Rewrite(name="rms_norm", kind="pattern", inside="FusePatternsPass")]
    result = judged(
        fact(rewrites=rewrites, passes=[PassRun(name="IdlePass", stage="edge")]), expect=(Expect(name=name),)
    )
    assert result.status == ("fail" if ending else "pass")
    assert all(message.endswith(ending) for message in messages(result))


def test_expect_is_unchecked_only_when_lowering_was_cut_short():
    at_emit = fact(error=Crash(stage="emit", type="KeyError", message=""))
    assert [finding.level for finding in judged(crashed(), expect=(Expect(name="x"),)).findings] == ["note"]
    assert [finding.level for finding in judged(at_emit, expect=(Expect(name="x"),)).findings] == ["error"]


def test_expect_counts_matches_and_not_operators():
    fused = fact(rewrites=[Rewrite(name="rms_norm", removed={"mul": 8, "rsqrt": 4}, added={"rms_norm": 4})])
    assert judged(fused, expect=(Expect(name="rms_norm", count=4),)).status == "pass"
    (message,) = messages(judged(fused, expect=(Expect(name="rms_*", count=8),)))
    assert message.endswith("happened 4 times, not 8")
