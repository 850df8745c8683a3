"""Whether a program keeps enough of what its float model computes."""

from collections.abc import Iterator

from lowercheck.config.plan import Policy
from lowercheck.policy.phrases import counted, listed, named
from lowercheck.results import Detail, Finding, LayerLoss, Quality, Result

# docs/quantization.md has the measurements that these rest on.
_FLOOR = 3.0  # dB
_DOUBTFUL = 10.0  # dB; above it, answers that differ are close calls
_LEAST_AGREEMENT = 0.25
_FEWEST_ANSWERS = 8


def quality_findings(result: Result, policy: Policy) -> Iterator[Finding]:
    """One finding, however many of the limits are missed."""
    quality = result.numerics.quality or Quality()
    limits = {
        "min_snr": (policy.min_snr, quality.snr, "signal to noise is {:.1f} dB"),
        "min_agreement": (policy.min_agreement, quality.agreement, agreement(quality)),
        "metric.min": (policy.min_metric, quality.metric, "the metric is {:.4g}"),
    }
    missed = []
    for key, (limit, value, figure) in limits.items():
        if limit is not None and value is None:
            yield _not_measured(key, result)
        elif limit is not None and value is not None and value < limit:
            missed.append(f"{figure.format(value)}, under the `{key}` of {limit:g}")
    noise = _why_under_the_floor(quality, policy)
    if noise and quality.is_realistic:
        yield _finding(quality, "quantisation leaves mostly noise", "mostly noise", [noise, *missed])
    elif missed:
        yield _finding(quality, "the program is too far from the float model", "low quality", missed)
    elif noise:
        keys = "`samples`" if result.program else "`quantize.calibration` and `samples`"
        advice = f"give it real data, under {keys}, to have that judged"
        message = f"quantisation leaves mostly noise {_data(quality)}; {advice}"
        yield Finding(level="note", kind="quality", message=message)
    elif quality.is_realistic:
        yield from (Finding(level="note", kind="range", message=text) for text in _ranges(quality))


def _why_under_the_floor(quality: Quality, policy: Policy) -> str | None:
    centred = quality.centred_snr
    if centred is None or not quality.quantized or policy.min_snr is not None:
        return None
    if centred < _FLOOR:
        return f"less its mean, an output has {centred:.1f} dB of signal to noise; the floor is {_FLOOR:g} dB"
    is_judged = quality.has_scores and quality.answers >= _FEWEST_ANSWERS and policy.min_agreement is None
    if is_judged and centred < _DOUBTFUL and quality.agreeing < _LEAST_AGREEMENT * quality.answers:
        return f"{agreement(quality)}; the floor is {_LEAST_AGREEMENT:.0%}"
    return None


def agreement(quality: Quality) -> str:
    return f"the top class agrees in {quality.agreeing:,} of {quality.answers:,}"


def against_float_model(quality: Quality) -> str:
    figures = [
        "" if quality.snr is None else f"{quality.output} has {quality.snr:.1f} dB of signal to noise",
        agreement(quality) if quality.has_scores else "",
    ]
    return f"{_data(quality)}, {listed(filter(None, figures)) or 'no output can be measured'}"


def worst_layers(quality: Quality) -> str:
    return listed(map(_layer, quality.layers))


def _finding(quality: Quality, title: str, brief: str, missed: list[str]) -> Finding:
    ranges = list(_ranges(quality))
    fix = "Calibrate on data like the model's real inputs, prepared in the same way."
    if not ranges:
        fix += " If it is so already, try wider activations, or leave the worst layers in float."
    if not quality.on_samples:
        fix += " If the example inputs are not typical, add `samples`."
    why = [Detail("why", text) for text in missed]
    details = {
        "measured": against_float_model(quality),
        "loses most": worst_layers(quality),
        "fix": fix if quality.quantized else "",
    }
    return Finding(
        level="error",
        kind="quality",
        message=title,
        brief={brief: 0},
        why=[*why, *(Detail("range", text) for text in ranges)],
        details=[Detail(label, text) for label, text in details.items() if text],
    )


def _not_measured(key: str, result: Result) -> Finding:
    numerics = result.numerics
    if result.did_not_finish:
        return Finding(level="note", kind="quality", message=f"`{key}` was not checked: the pair did not run")
    why = "the model has no output of that kind"
    if not (numerics.quality and numerics.quality.calls):
        why = numerics.reason or "the model came quantised, so there is no float model to compare with"
    message = f"`{key}` could not be checked: {why}"
    return Finding(level="error", kind="quality", message=message, brief={"quality not measured": 0})


def _ranges(quality: Quality) -> Iterator[str]:
    for one in quality.stray_inputs:
        seen, known = (f"{low:.3g} to {high:.3g}" for low, high in (one.seen, one.calibrated))
        is_within = one.calibrated[1] - one.calibrated[0] > 2 * max(map(abs, one.seen))
        how = "a small part of" if is_within else "far outside"
        yield f"{one.name} goes from {seen}, {how} its calibrated range of {known}"


def _layer(loss: LayerLoss) -> str:
    if loss.op == "input":
        return f"the input ({loss.share:.0%})"
    line = f" at {named(f'{loss.file}:{loss.line}')}" if loss.line and not loss.module else ""
    return f"{named(loss.module or loss.op)}{line} ({loss.share:.0%})"


def _data(quality: Quality) -> str:
    return f"over {counted(quality.calls, 'sample')}" if quality.on_samples else "on the example inputs"
