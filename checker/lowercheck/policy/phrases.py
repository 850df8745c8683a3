"""Small pieces of wording. Names have backticks, which the formats that can show them as code do."""

from collections.abc import Iterable

from lowercheck.config.names import nearest
from lowercheck.results import Change, Result


def pair_name(result: Result | Change) -> str:
    return f"{result.model}/{result.target}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + ("" if count == 1 else "s")


def one_line(text: str, longest: int = 600) -> str:
    """At most about `longest` characters, with control and invisible characters spelt out."""
    if len(text) > longest:
        text = text[: longest - 1] + "…"
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in " ".join(text.split()))


def named(name: str) -> str:
    return "`" + one_line(name, 200).replace("`", "'") + "`"


def named_pass(name: str) -> str:
    """Where a pass is expected there may be a phrase, such as "TOSA serialisation"."""
    return one_line(name, 200).replace("`", "'") if " " in name else named(name)


def listed(items: Iterable[str], most: int = 4, rest: str = "more") -> str:
    """`a, b and c`, or `a, b, c and 5 more`, without repeats."""
    names = list(dict.fromkeys(items))
    if len(names) > most:
        names[most - 1 :] = [f"{len(names) - most + 1:,} {rest}"]
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def tally(counts: dict[str, int], most: int = 4) -> str:
    """Operators with their counts, the most frequent first."""
    ranked = sorted(counts.items(), key=lambda item: (-item[1], item[0]))
    return listed((times(op, count) for op, count in ranked), most, "other kinds")


def times(op: str, count: int) -> str:
    return named(op) if count == 1 else f"{count:,} {named(op)}"


def size(count: float) -> str:
    for unit, scale in (("GB", 10**9), ("MB", 10**6), ("kB", 10**3)):
        if count >= scale:
            return f"{count / scale:.1f} {unit}"
    return f"{count} B"


def at_line(file: str, line: int | None) -> str:
    return f"{file}:{line}" if line else file


def operator_in(op: str, module: str) -> str:
    return f"{op} in {module}" if module else op


def calls_of(count: int, op: str, module: str) -> str:
    return f"{counted(count, 'call')} of {operator_in(op, module)}"


def accepted_calls(count: int, what: str, by: str) -> str:
    return f"{counted(count, 'call')} of {what}, by {'the baseline' if by == 'baseline' else '`allow`'}"


def known_failure_phrase(reason: str) -> str:
    return f"a known failure: {reason}"


def nearest_hint(name: str, names: Iterable[str]) -> str:
    """A clause to append to a message, or nothing when no name is near."""
    by_stem = {_stem(candidate): candidate for candidate in sorted(names) if candidate != name}
    guess = nearest(_stem(name), by_stem)
    return f"; did you mean {by_stem[guess]}?" if guess else ""


def _stem(name: str) -> str:
    """Without the parts that most names share, which would make any two look alike."""
    return name.removeprefix("aten.").removesuffix(".default").removesuffix(".Tensor").removesuffix("Pass")


def no_kernel(op: str) -> str:
    return (
        f"{op} cannot be accepted: it has no CPU kernel, so the program would not load; "
        "if you link one yourself, list the operator under `kernels`"
    )
