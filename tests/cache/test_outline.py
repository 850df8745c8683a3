import pytest

from lowercheck.cache.outline import WatchedFunctions, outline

SOURCE = """
import functools
SIZE = 1
def called(x=2):
    def inner(): return 3
    return 4
def idle(x=5):
    return 6
def generator():
    yield 7
class Outer:
    class Inner:
        def method(self): return 8
        def unused(self): return 9
    @property
    def both(self): return 10
    @both.setter
    def both(self, value): return 11
called(), generator(), Outer.Inner().method(), Outer().both
"""


@pytest.fixture(scope="module")
def idle():
    code = compile(SOURCE, "m.py", "exec")
    functions = WatchedFunctions(code)
    exec(code, {})
    return functions.idle()


def test_the_functions_that_never_ran(idle):
    assert idle == {"idle", "Outer.Inner.unused"}


@pytest.mark.parametrize("number", range(1, 12))
def test_only_the_body_of_an_idle_function_may_change(idle, number):
    edited = SOURCE.replace(str(number), "0", 1).encode()
    assert (outline(edited, idle) == outline(SOURCE.encode(), idle)) == (number in (6, 9))


def test_comments_and_layout_do_not_count(idle):
    edited = b"\xef\xbb\xbf# hello\r\n" + SOURCE.replace("SIZE = 1", "SIZE = (\n1)  # one").encode()
    assert outline(edited, idle) == outline(SOURCE.encode(), idle)
