import pytest
from hypothesis import given
from hypothesis import strategies as st
from tests.policy.builders import measured, seeded

from lowercheck.config.plan import Policy
from lowercheck.policy.quality import quality_findings
from lowercheck.results import Numerics, Result


def levels(result, **limits):
    return [finding.level for finding in quality_findings(result, Policy(**limits))]


def test_noise_fails_only_on_the_teams_own_data():
    assert levels(measured()) == []
    assert levels(measured(snr=8.1, centred_snr=-5.0)) == ["error"]
    assert levels(measured(centred_snr=-5.0, is_realistic=False)) == ["note"]


def test_wrong_answers_fail_only_where_the_signal_is_weak():
    assert levels(measured(centred_snr=4.0, agreeing=0)) == ["error"]
    assert levels(measured(centred_snr=4.0, agreeing=0), min_agreement=0) == []
    assert levels(measured(centred_snr=4.0, agreeing=0, answers=2)) == []
    assert levels(measured(centred_snr=30.0, agreeing=0)) == []


@pytest.mark.parametrize("limit", ["min_snr", "min_agreement", "min_metric"])
def test_a_limit_that_cannot_be_measured_fails(limit):
    unchecked = Result(model="m", target="t", numerics=Numerics(reason="the config turns the check off"))
    assert levels(unchecked, **{limit: 0.5}) == ["error"]


@seeded
@given(st.floats(-50, 100), st.floats(-50, 100))
def test_a_limit_is_the_least_that_passes(snr, limit):
    assert levels(measured(snr=snr, centred_snr=snr - 10), min_snr=limit) == ["error"] * (snr < limit)
