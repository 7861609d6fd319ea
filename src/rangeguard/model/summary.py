"""What to expect of a model, in sentences."""

from collections.abc import Iterator, Sequence

import numpy as np

from rangeguard.core.aspects import describe_arcs
from rangeguard.core.wording import counted, percent
from rangeguard.model.coverage import Coverage
from rangeguard.model.record import Model

MOST_NAMED = 6


def headline(model: Model) -> Iterator[str]:
    """What an engineer needs first. `summary` has the rest."""
    held, catch = model.calibrator.conformal, model.expected_catch
    low, high = map(percent, held.interval(model.false_alarm))
    asked = percent(model.false_alarm, exact=True)
    if not (model.is_drawn and model.unpromised):
        yield f"Pfa  {asked} of known targets are rejected (95% interval {low} to {high})"
    yield from _drawn_types(model)
    if catch is None:
        yield f"Pd   not known, since {_why_untested(model)}"
    else:
        yield f"Pd   {catch:.0%} of unknown targets should be caught; {_hardest(model)}"
    yield from _thin_types(model)
    if not held.is_from_field and not model.is_drawn:
        yield "Both hold only for targets like the library's. At a new site, Pfa can pass 50%."


def catch_change(before: Model, after: Model) -> str | None:
    """What a change to the library costs, on the strangers that both self-tests met."""
    if before.expected_catch is None or after.expected_catch is None:
        return None
    old, new = (
        np.nanmean(each.forecast.catch_by_type[np.isin(each.types, other.types)])
        for each, other in ((before, after), (after, before))
    )
    return f"Pd of other strangers: {old:.0%} before, {new:.0%} after"


def summary(model: Model) -> Iterator[str]:
    held = model.calibrator.conformal
    yield from _drawn_types(model)
    if model.is_drawn and model.unpromised:
        yield from _catch(model)
        return
    low, high = map(percent, held.interval(model.false_alarm))
    yield (
        f"False alarms: {percent(model.false_alarm)} asked, 95% interval {low} to {high}, from "
        f"{len(held.novelty):,} held-out profiles in "
        f"{counted(held.group_count, 'block')} ({model.calibrator.kind})"
    )
    if share := model.forecast.set_aside:
        yield f"Set aside: another {percent(share)}, which could not be judged"
    yield f"The rate covers {_covered(model)}"
    yield from _thin_types(model)
    yield from _catch(model)


def _drawn_types(model: Model) -> Iterator[str]:
    drawn = [each.label for each in model.coverage if each.is_drawn]
    if model.unpromised:
        yield (
            f"No rate is promised for {'any type' if model.is_drawn else _named(drawn)}: real "
            "targets differ from a solver's, and most may be rejected until `adapt` has seen some"
        )
    elif drawn and not model.is_drawn:
        yield f"Only drawn: {_named(drawn)}, allowed the gap to real targets that the others show"


def _covered(model: Model) -> str:
    if model.calibrator.conformal.is_from_field:
        return "targets and conditions like those of its field profiles"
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


def _thin_types(model: Model) -> Iterator[str]:
    thin = [each for each in model.type_rates if each.needed]
    for each in thin[:MOST_NAMED]:
        rate = "its false alarms cannot be measured"
        if each.false_alarms is not None:
            low, high = map(percent, each.interval)
            rate = f"{percent(each.false_alarms)} false alarms when held out ({low} to {high})"
        more = counted(each.needed, "more profile")
        yield f"Too thin: {each.label}, {rate}; it needs about {more}, from other passes"
    if len(thin) > MOST_NAMED:
        yield f"Too thin as well: {_named([each.label for each in thin[MOST_NAMED:]])}"


def _catch(model: Model) -> Iterator[str]:
    if (catch := model.expected_catch) is None:
        yield f"Expected catch: not known, since {_why_untested(model)}"
        return
    yield f"Expected catch: {percent(catch)} of unknown targets; {_hardest(model)}"
    noisy = model.forecast.by_noise
    levels = [f"{each.caught:.0%} at {each.snr_db:g} dB" for each in noisy if each.set_aside <= 0.5]
    levels += [
        f"mostly set aside from {each.snr_db:g} dB down" for each in noisy if each.set_aside > 0.5
    ][:1]
    yield f"Catch by SNR (mean power over added noise): {', '.join(levels)}"


def _hardest(model: Model) -> str:
    shares = model.forecast.catch_by_type
    hardest = int(np.nanargmin(shares))
    return f"as a stranger, {model.types[hardest]} would be caught least ({shares[hardest]:.0%})"


def _why_untested(model: Model) -> str:
    if len(model.types) < 2:
        return "a library of one type has no other to play the stranger"
    if model.is_drawn:
        return "a solver made the whole library; `adapt`, or `evaluate` on real targets"
    if not model.settings.self_test:
        return "the self-test was left out"
    if model.forecast.strangers.any():
        return (
            "the field differs too much from the library; `evaluate` on known and unknown targets"
        )
    if model.history:
        return "a network would have to be trained again without each type"
    return "the library is too small to fit without one of its types, or an early release fitted it"


def _named(names: Sequence[str]) -> str:
    more = f" and {len(names) - MOST_NAMED} more" if len(names) > MOST_NAMED else ""
    return ", ".join(names[:MOST_NAMED]) + more
