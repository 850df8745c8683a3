import pytest

pytestmark = pytest.mark.every_release


def test_a_warning_about_a_start_value_stands_where_no_run_settles_it(function):
    result = function("self.state.add_(x).tanh()", "targets: xnnpack\nnumerics: false")
    (warning,) = result.numerics.warnings
    assert warning.kind == "lost-start-value"
    assert "meaningless initial state" in warning.reason
