"""What to expect of a model, in sentences."""

from collections.abc import Iterator, Sequence

import numpy as np

from rangeguard.core.aspects import describe_arcs
from rangeguard.core.wording import counted, percent
from rangeguard.model.coverage import Coverage
from rangeguard.model.rates import type_rates
from rangeguard.model.record import Model

MOST_NAMED = 6


def outlook(model: Model, false_alarm: float) -> Iterator[str]:
    calibration = model.calibration
    low, high = map(percent, calibration.interval(false_alarm))
    yield (
        f"False alarms: {percent(false_alarm)} asked, 95% interval {low} to {high}, from "
        f"{len(calibration.novelty):,} held-out profiles in "
        f"{counted(calibration.unit_count, 'block')} ({calibration.kind})"
    )
    if calibration.set_aside:
        yield f"Set aside: another {percent(calibration.set_aside)}, which could not be judged"
    yield f"The rate covers {_covered(model)}"
    yield from _thin_types(model, false_alarm)
    yield from _catch(model, calibration.threshold(false_alarm))


def _covered(model: Model) -> str:
    last = model.provenance[-1]
    if last["action"] == "calibrate":
        return f"targets and conditions like those of {last['source']}"
    coverage = model.coverage
    if not coverage:
        return "the library's own individuals, aspects and elevations"
    families = [each.label for each in coverage if len(each.individuals) > 1]
    individuals = "the library's own individuals"
    if len(families) == len(coverage):
        individuals = "new individuals of these types"
    elif families:
        individuals += f" and new ones of {_named(families)}"
    elevations = [angle for each in coverage for angle in each.elevation_deg]
    heights = "its own elevations"
    if elevations:
        heights = (
            f"elevations {describe_arcs([(round(min(elevations), 1), round(max(elevations), 1))])}"
        )
    return f"{individuals}, at {_aspects(coverage)} and {heights}"


def _aspects(coverage: Sequence[Coverage]) -> str:
    """Those of the best covered type, and which types have clearly fewer."""
    widths = np.array([sum(end - start for start, end in each.aspect_deg) for each in coverage])
    if not widths.any():
        return "its own aspects"
    narrow = [each.label for each, w in zip(coverage, widths, strict=True) if w < 0.9 * max(widths)]
    fewer = f" (fewer for {_named(narrow)})" if narrow else ""
    return f"aspects {describe_arcs(coverage[int(widths.argmax())].aspect_deg)}{fewer}"


def _thin_types(model: Model, false_alarm: float) -> Iterator[str]:
    thin = [each for each in type_rates(model, false_alarm) if each.needed]
    for each in thin[:MOST_NAMED]:
        rate = "its false alarms cannot be measured"
        if each.false_alarms is not None:
            low, high = map(percent, each.interval)
            rate = f"{percent(each.false_alarms)} false alarms when held out ({low} to {high})"
        more = counted(each.needed, "more profile")
        yield f"Too thin: {each.label}, {rate}; it needs about {more}, from other passes"
    if len(thin) > MOST_NAMED:
        yield f"Too thin as well: {_named([each.label for each in thin[MOST_NAMED:]])}"


def _catch(model: Model, threshold: float) -> Iterator[str]:
    test = model.self_test
    if test is None:
        yield f"Expected catch: not known, since {_why_untested(model)}"
        return
    shares = test.catch_by_type(threshold)
    hardest = int(np.nanargmin(shares))
    yield (
        f"Expected catch: {percent(test.catch(threshold))} of unknown targets; as a stranger, "
        f"{model.types[hardest]} would be caught least ({percent(float(shares[hardest]))})"
    )
    noisy = test.by_noise(threshold)
    levels = [f"{each.caught:.0%} at {each.snr_db:g} dB" for each in noisy if each.set_aside <= 0.5]
    levels += [
        f"mostly set aside from {each.snr_db:g} dB down" for each in noisy if each.set_aside > 0.5
    ][:1]
    yield f"Catch by SNR (mean power over added noise): {', '.join(levels)}"


def _why_untested(model: Model) -> str:
    if len(model.types) < 2:
        return "a library of one type has no other to play the stranger"
    if "self_test" not in model.provenance[0]:
        return "the model was fitted before there was a self-test"
    if not model.is_self_tested:
        return "the self-test was left out"
    if "epochs" in model.parameters:
        return "a network would have to be trained again without each type"
    if model.provenance[-1]["action"] != "calibrate":
        return "the library is too small to fit without one of its types"
    return "the field differs too much from the library; `evaluate` on known and unknown targets"


def _named(names: Sequence[str]) -> str:
    more = f" and {len(names) - MOST_NAMED} more" if len(names) > MOST_NAMED else ""
    return ", ".join(names[:MOST_NAMED]) + more
