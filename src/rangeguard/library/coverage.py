"""Checks of what was recorded: how much of each type, from where, and in what noise."""

from collections.abc import Iterator
from itertools import compress, pairwise

import numpy as np

from rangeguard.core.aspects import GAP_STEPS
from rangeguard.core.profiles import Array
from rangeguard.core.sampling import evenly
from rangeguard.core.text import listing
from rangeguard.core.wording import counted, percent
from rangeguard.library.findings import Finding
from rangeguard.library.rows import Rows
from rangeguard.metrics import auc

# A false-alarm rate of 5% cannot even be measured on fewer.
FEWEST_PROFILES = 20
# The fewest that a type needs, and the number from which being outnumbered is no fault.
THIN_LIMITS = {"usable profile": (FEWEST_PROFILES, 100), "track": (1, 10)}
THIN_SHARE = 1 / 5

# A library that leaves out this much of the circle was meant to cover a sector.
UNMEANT_ARC_DEG = 150.0
# A gap is this wide, or this share of a narrow sector.
GAP_DEG, GAP_SHARE = 25.0, 1 / 3
NARROWEST_GAP_DEG = 5.0

FLOOR_QUANTILE, SAMPLE_ROWS = 0.15, 500
# Below this, a floor is the target's own sidelobes, and the methods ignore it.
LOWEST_FLOOR_DB = -30.0
SMOOTHEST_STEP_DB = 1.0
# Among the vehicles, whose clutter is equal, the echoes' strength alone gives an AUC of up to 0.95.
HINT_AUC, GIVEAWAY_AUC = 0.85, 0.97
LEAST_STEP_DB = 4.0


def thin_types(rows: Rows) -> Iterator[Finding]:
    """The types with few profiles, or with far fewer profiles or tracks than is usual here."""
    sizes = {"usable profile": [len(each) for each in rows.by_type]}
    if (tracks := rows.data.tracks) is not None and (tracks != "").all():
        sizes["track"] = [len(np.unique(tracks[each])) for each in rows.by_type]
    usual = {unit: sorted(counts)[len(counts) // 2] for unit, counts in sizes.items()}
    for at, members in enumerate(rows.by_type):
        for unit, counts in sizes.items():
            fewest, plenty = THIN_LIMITS[unit]
            enough = max(fewest, round(THIN_SHARE * usual[unit]))
            if (count := counts[at]) >= enough:
                continue
            beside = f" beside a usual {usual[unit]:,}" if count < usual[unit] else ""
            yield Finding(
                "thin-type",
                count < plenty,
                f"{_subject([rows.names[at]])} has {counted(count, unit)}{beside}, so it may be "
                "rejected more often than asked",
                f"record at least {enough - count:,} more, on separate passes, or remove the type",
                *rows.where(members),
            )
            break


def aspect_gaps(rows: Rows) -> Iterator[Finding]:
    """The arcs that a type lacks, within the sector or circle that the library covers."""
    aspects = rows.data.columns["aspect_deg"]
    angles = np.unique(aspects[np.isfinite(aspects)] % 360)
    steps = np.diff(angles, append=angles[0] + 360)
    is_sector = steps.max() >= UNMEANT_ARC_DEG
    origin = angles[(steps.argmax() + 1) % len(angles)] if is_sector else 0.0
    width = 360 - steps.max() if is_sector else 360.0
    least = np.clip(GAP_SHARE * width, NARROWEST_GAP_DEG, GAP_DEG)

    gaps = []
    for members in rows.by_type:
        members = members[np.isfinite(aspects[members])]
        places, firsts = np.unique((aspects[members] % 360 - origin) % 360, return_index=True)
        if not len(places):
            continue
        borders = members[firsts]
        if is_sector:
            places, borders = np.r_[0, places, width], np.r_[borders[0], borders, borders[-1]]
        else:
            places, borders = np.r_[places, places[0] + 360], np.r_[borders, borders[0]]
        steps = np.diff(places)
        for at in np.flatnonzero(steps > max(least, GAP_STEPS * np.median(steps))):
            start, end = origin + places[at : at + 2]
            gaps.append((start, end, borders[at : at + 2]))
    while gaps:
        # Types that lack about the same arc share a finding.
        is_same = np.abs(np.array([gap[:2] for gap in gaps]) - gaps[0][:2]).max(1) < least / 2
        starts, ends, bordering = zip(*compress(gaps, is_same), strict=True)
        yield _gap(rows, max(starts), min(ends), np.unique(bordering))
        gaps = list(compress(gaps, ~is_same))


def _gap(rows: Rows, start: float, end: float, borders: Array) -> Finding:
    numbers, types = rows.where(borders)
    arc = [round(start % 360, 1), round(end % 360, 1) or 360.0]
    way = f"from {arc[0]:g}{' through 360' * bool(arc[1] < arc[0])} to {arc[1]:g} degrees"
    return Finding(
        "aspect-gap",
        True,
        f"no profile of {_subject(types)} has an aspect {way}, so known targets seen there will "
        "often be rejected; the rows named border the gap",
        f"record passes {way}, and `enroll` them",
        numbers,
        types,
        {"aspect_deg": [float(angle) for angle in arc]},
    )


def noise_floors(rows: Rows) -> Iterator[Finding]:
    """Each step in the types' floors that is so clear that the floor alone tells them apart."""
    groups = [each for each in rows.by_type if len(each) >= FEWEST_PROFILES]
    floors = [_floor(rows.data.profiles[each]) for each in groups]
    for measure, words in enumerate([("lower", "higher"), ("smoother", "rougher")]):
        values = [each[measure] for each in floors]
        medians = np.array([np.median(each) for each in values])
        order = np.argsort(medians)
        for at, (quiet, noisy) in enumerate(pairwise(order), 1):
            both = np.r_[values[quiet], values[noisy]]
            separation = auc(both, np.arange(len(both)) >= len(values[quiet]))
            step = medians[noisy] - medians[quiet]
            if separation < HINT_AUC or step < LEAST_STEP_DB:
                continue
            is_above = 2 * at >= len(order)
            fewer = order[at:] if is_above else order[:at]
            numbers, types = rows.where(np.concatenate([groups[each] for each in fewer]))
            yield Finding(
                "noise-floor",
                separation >= GIVEAWAY_AUC,
                f"the noise floor of {_subject(types)} is {step:.0f} dB {words[is_above]} than any "
                f"other type's, and alone tells them apart with an AUC of {percent(separation)}; "
                "a model may learn the recording and not the target",
                "record every type at the same signal-to-noise ratios, or add noise to the cleaner",
                numbers,
                types,
            )


def is_free_of_noise(profiles: Array) -> bool:
    return bool(np.median(_floor(profiles)[0]) < LOWEST_FLOOR_DB + 6)


def _floor(profiles: Array) -> Array:
    """(2, sample), in dB: the weak cells over the mean power, and the usual step between cells."""
    profiles = profiles[evenly(len(profiles), SAMPLE_ROWS)]
    power = profiles.astype(float).reshape(len(profiles), -1) ** 2
    power = power / power.mean(axis=1, keepdims=True) + 10 ** (LOWEST_FLOOR_DB / 10)
    height = 10 * np.log10(np.quantile(power, FLOOR_QUANTILE, axis=1))
    steps = np.median(np.abs(np.diff(10 * np.log10(power))), axis=1)
    return np.array([height, 20 * np.log10(np.maximum(steps, SMOOTHEST_STEP_DB))])


def _subject(types: list[str]) -> str:
    return listing([repr(name) for name in types if name]) or "the library"
