import pytest
from hypothesis import given
from hypothesis import strategies as st
from tests.policy.builders import seeded

from lowercheck.compare.effects import effects_of
from lowercheck.compare.loosening import loosened
from lowercheck.compare.pairs import compare
from lowercheck.config.plan import Policy
from lowercheck.policy.quality import quality_findings
from lowercheck.results import Numerics, Quality, Report, Result


def measured(**figures):
    usual = {"quantized": True, "calls": 12, "on_samples": True, "is_realistic": True, "has_scores": True}
    usual |= {"snr": 28.0, "centred_snr": 15.0, "output": "output 0", "answers": 12, "agreeing": 11}
    numerics = Numerics(status="match", evidence="ran", quality=Quality(**usual | figures))
    return Result(model="m", target="t", status="pass", partitions=1, numerics=numerics)


def levels(result, **limits):
    return [finding.level for finding in quality_findings(result, Policy(**limits))]


def effects(base, head):
    sides = Report(results=[base]), Report(results=[head])
    changes = compare(*sides, label="base", source="saved", registered=["m/t"]).changes
    return [(one.trend, one.text) for change in changes for one in effects_of(change)]


def test_noise_fails_only_on_the_teams_own_data():
    assert levels(measured()) == []
    assert levels(measured(snr=8.1, centred_snr=-5.0)) == ["error"]
    assert levels(measured(centred_snr=-5.0, is_realistic=False)) == ["note"]


def test_wrong_answers_fail_only_where_the_signal_is_weak():
    assert levels(measured(centred_snr=4.0, agreeing=0)) == ["error"]
    assert levels(measured(centred_snr=4.0, agreeing=0), min_agreement=0) == []
    assert levels(measured(centred_snr=4.0, agreeing=0, answers=2)) == []
    assert levels(measured(centred_snr=30.0, agreeing=0)) == []


def test_ties_that_flip_in_a_clean_output_are_no_change():
    assert effects(measured(centred_snr=30.0), measured(centred_snr=30.0, agreeing=4)) == []


@pytest.mark.parametrize("limit", ["min_snr", "min_agreement", "min_metric"])
def test_a_limit_that_cannot_be_measured_fails(limit):
    unchecked = Result(model="m", target="t", numerics=Numerics(reason="the config turns the check off"))
    assert levels(unchecked, **{limit: 0.5}) == ["error"]


@seeded
@given(st.floats(-50, 100), st.floats(-50, 100))
def test_a_limit_is_the_least_that_passes(snr, limit):
    assert levels(measured(snr=snr, centred_snr=snr - 10), min_snr=limit) == ["error"] * (snr < limit)


def test_a_ruined_calibration_is_worse():
    assert effects(measured(), measured(snr=8.1, agreeing=0)) == [
        ("worse", "agreement with the float model: 92% → 0%"),
        ("worse", "signal to noise: 28.0 dB → 8.1 dB"),
    ]


def test_two_close_calls_and_a_decibel_are_chance():
    assert {trend for trend, _ in effects(measured(), measured(snr=27.0, agreeing=9))} == {"same"}


def test_figures_from_other_samples_only_need_a_look():
    harder = measured(snr=20.0, calls=24, answers=24, agreeing=22)
    assert effects(measured(), harder) == [("look", "signal to noise: 28.0 dB → 20.0 dB, on other samples")]


def test_an_added_softmax_only_needs_a_look():
    squashed = measured(snr=11.4, last_ops=["softmax"])
    assert effects(measured(), squashed) == [("look", "signal to noise: 28.0 dB → 11.4 dB, of other outputs")]


@pytest.mark.parametrize(("snr", "trend"), [(24.0, "same"), (20.0, "worse")])
def test_stand_in_data_has_a_wider_margin(snr, trend):
    assert effects(measured(is_realistic=False), measured(is_realistic=False, snr=snr))[0][0] == trend


def test_losing_the_float_model_needs_a_look():
    came_quantised = measured()
    came_quantised.numerics.quality = None
    assert effects(measured(), came_quantised) == [("look", "it is no longer compared with a float model")]


def test_a_limit_that_may_undercut_the_floor_is_a_loosening():
    assert loosened({}, {"min_snr": "-5.0"}) == ["a `min_snr` of -5, in place of the floor"]
    assert loosened({}, {"min_snr": "25.0"}) == []
