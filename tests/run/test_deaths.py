from lowercheck.results import Fault, Numerics
from lowercheck.run.deaths import fail_check, is_repeatable, last_words
from lowercheck.run.process import Died

LOG = "loaded\nError: no shader\nFatal Python error: Aborted\n\nStack (most recent call first):\n error.py"


def test_wrong_numbers_outlive_a_later_abort():
    wrong = Fault(kind="numbers", title="wrong")
    numerics = Numerics(status="mismatch", reason="too large", faults=[wrong])
    fail_check(numerics, Died("SIGABRT", "it died"), LOG)
    assert (numerics.status, numerics.reason, numerics.faults[0]) == ("mismatch", "too large", wrong)
    assert (numerics.faults[1].kind, numerics.faults[1].reason) == ("abort", "it died. Error: no shader")


def test_a_death_that_load_may_have_caused_does_not_last():
    assert is_repeatable(Died("SIGABRT", ""), LOG)
    assert not is_repeatable(Died("SIGABRT", ""), "terminate called after throwing 'std::bad_alloc'")
    assert not any(is_repeatable(Died(kind, ""), LOG) for kind in ("Timeout", "Killed", "SIGBUS", "Exit"))


def test_a_native_stack_does_not_crowd_out_the_message():
    frames = "".join(f"frame #{number}: c10::Error::Error()\n" for number in range(30))
    assert last_words(f"  what():  index out of range\n{frames}") == "what():  index out of range"
