import pytest
from tests.policy.builders import measured

from lowercheck.compare.effects import effects_of
from lowercheck.compare.pairs import compare
from lowercheck.results import Report


def effects(base, head):
    sides = Report(results=[base]), Report(results=[head])
    changes = compare(*sides, label="base", source="saved", registered=["m/t"]).changes
    return [(one.trend, one.text) for change in changes for one in effects_of(change)]


def test_ties_that_flip_in_a_clean_output_are_no_change():
    assert effects(measured(centred_snr=30.0), measured(centred_snr=30.0, agreeing=4)) == []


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
