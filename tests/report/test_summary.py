import pytest
from tests.report.samples import crashed, report, result

from lowercheck.report.summary import figures, measurements, unchecked, verdict
from lowercheck.results import Numerics, Shard

STOPPED = "after FuseClampPass, et_vk.conv.default cannot run on the CPU (RuntimeError: overflow)"


@pytest.mark.parametrize(
    ("numerics", "sentence"),
    [
        (Numerics(reason="it timed out"), "numbers of `detector/vulkan`: it timed out"),
        (Numerics(), "numbers of `detector/vulkan`: no reason was recorded"),
        (
            Numerics(status="partial", evidence="ran", reason="x is random"),
            "some numbers of `detector/vulkan`: x is random",
        ),
        (
            Numerics(status="match", evidence="graph"),
            "a real run of `detector/vulkan`: only the rewritten graph was compared with the model",
        ),
    ],
)
def test_numbers_that_were_not_checked(numerics, sentence):
    assert unchecked(report(result(numerics=numerics), result(model="fine"))) == [sentence]


def test_the_whole_reason_is_among_the_measurements():
    assert STOPPED in "".join(measurements(result(numerics=Numerics(status="partial", reason=STOPPED))))


def test_pairs_that_were_left_out_come_first_and_one_reason_is_given_once():
    assert unchecked(report(crashed(model="a"), crashed(model="b"), not_checked=["c/vulkan"])) == [
        "1 registered pair that this run left out: `c/vulkan`",
        "numbers of `a/vulkan` and `b/vulkan`: the model did not lower",
    ]


def test_a_shard_does_not_speak_for_the_run():
    assert (
        verdict(report(result(), shard=Shard(index=2, count=3, plan=""))) == "1 pair passed, in shard 2 of 3"
    )


def test_only_all_is_a_hundred_percent():
    assert figures(result(delegated_ops=1999, total_ops=2000)).delegated == "99% of 2,000"
