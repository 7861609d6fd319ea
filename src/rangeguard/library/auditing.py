"""Runs every check on a library. A row that one check faults is kept from the later ones."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from rangeguard.core.errors import RangeguardError
from rangeguard.core.profiles import MAX_CELLS, MIN_CELLS, Array, Profiles, as_profiles
from rangeguard.core.wording import counted
from rangeguard.graph import compile_rule
from rangeguard.library import coverage, labels, reception
from rangeguard.library.findings import Audit, Finding
from rangeguard.library.rows import Rows
from rangeguard.rejector import Data, Rejector
from rangeguard.signal.front import Front
from rangeguard.validation.copies import originals

LINGERING_ROWS = 16


def audit(library: Data | Rejector) -> Audit:
    """Find what is wrong with a library, before or after `fit`.

    Parameters
    ----------
    library : Profiles, an array (n, cells), or a fitted Rejector that holds its library
        Labels, tracks and aspects each allow more checks.

    Examples
    --------
    >>> for finding in audit(read("known.mat")).faults:
    ...     print(finding.kind, finding.rows, finding.remedy)
    """
    data = _profiles_of(library)
    findings = sorted(_findings(data), key=lambda each: not each.is_fault)
    types = [] if data.labels is None else np.unique(data.labels).tolist()
    unchecked = []
    if len(types) < 2:
        unchecked.append("labels and noise floors, which need two labelled types or more")
    if not _has_aspects(data):
        unchecked.append("gaps in aspect, which need aspect angles")
    return Audit(data.source, len(data), types, findings, unchecked)


def _profiles_of(library: Data | Rejector) -> Profiles:
    if isinstance(library, Rejector):
        if holdings := library.model_.library:
            return holdings.known.replace(source="the model's library")
        raise RangeguardError(
            f"a {library.method} model does not hold its library; audit the files it was fitted on"
        )
    data = as_profiles(library)
    if not MIN_CELLS <= data.cells <= MAX_CELLS:
        raise RangeguardError(
            f"{data.source}: has {data.cells} cells per profile and {MIN_CELLS} to {MAX_CELLS} "
            "are supported; check the orientation with `rangeguard inspect`"
        )
    return data


def _findings(data: Profiles) -> Iterator[Finding]:
    rows = Rows(data, np.arange(len(data)))
    yield from (found := list(_bad_rows(rows)))
    if not len(left := _unnamed(rows, found)):
        return
    rows = rows[left]
    front = Front.fit(rows.data.profiles, trusted=False)
    yield from reception.receiver_effects(rows, front.receiver)
    program = compile_rule(front.rule, front.shape)
    amplitudes, reasons = program.run(rows.data.profiles, "amplitude", "reason")
    undone = Rows(rows.data.replace(profiles=amplitudes), rows.numbers)
    yield from (found := list(reception.unusable_windows(undone, reasons)))
    if not len(left := _unnamed(rows, found)):
        return
    # A copy may be shifted, and the floor is evened by where each cell lies in the window.
    kept = rows.data.replace(profiles=rows.data.profiles[..., front.receiver.sources])
    yield from (copies := list(_near_copies(Rows(kept, rows.numbers)[left])))
    rows = undone[_unnamed(rows, found + copies)]

    for names in labels.spellings(rows):
        yield labels.spelt_twice(rows, names)
        respelt = np.where(np.isin(rows.labels, names), names[0], rows.labels)
        rows = Rows(rows.data.replace(labels=respelt), rows.numbers)
    if len(rows.names) > max(10, len(rows) / 2):
        raise RangeguardError(
            f"{data.source}: its labels name fewer than 2 profiles each, so they are not types; "
            "choose others with --labels, or give --labels none"
        )
    if len(rows.names) > 1:
        yield from labels.label_findings(rows)
        yield from coverage.noise_floors(rows)
    yield from coverage.thin_types(rows)
    if _has_aspects(rows.data):
        yield from coverage.aspect_gaps(rows)


def _unnamed(rows: Rows, findings: list[Finding]) -> Array:
    return np.flatnonzero(~np.isin(rows.numbers, [row for each in findings for row in each.rows]))


def _bad_rows(rows: Rows) -> Iterator[Finding]:
    profiles = rows.data.profiles.reshape(len(rows), -1)
    is_flat = profiles.min(axis=1) == profiles.max(axis=1)
    causes = dict.fromkeys(np.flatnonzero(is_flat).tolist(), "has one value in every cell")
    by_cause = defaultdict(list)
    for row, cause in (causes | rows.data.bad_rows()).items():
        by_cause[cause].append(row)
    for cause, bad in sorted(by_cause.items(), key=lambda item: min(item[1])):
        subject = "one profile" if len(bad) == 1 else f"each of {len(bad):,} profiles"
        yield Finding(
            "no-target" if is_flat[bad].all() else "corrupt",
            True,
            f"{subject} {cause}",
            "repair or remove these rows",
            *rows.where(np.array(bad)),
        )


def _near_copies(rows: Rows) -> Iterator[Finding]:
    first = originals(rows.data.profiles)
    if not len(copies := np.flatnonzero(first != np.arange(len(rows)))):
        return
    relabelled = rows.labels[copies] != rows.labels[first[copies]]
    copy_of = rows.numbers[first[copies]].tolist()
    # A target that hardly turns gives the same echo a few times, though seldom to the last bit.
    profiles = rows.data.profiles
    is_exact = (profiles[copies] == profiles[first[copies]]).reshape(len(copies), -1).all(axis=1)
    is_near = copies - first[copies] <= LINGERING_ROWS
    is_lingering = bool(is_near.all() and not relabelled.any() and is_exact.mean() < 0.5)
    yield Finding(
        "near-copies",
        not is_lingering,
        f"an earlier row recurs, up to gain, shift and rounding, in {counted(len(copies), 'row')}, "
        f"as row {copy_of[0]} does in row {rows.numbers[copies[0]]}"
        + (f"; the label differs in {relabelled.sum():,}" if relabelled.any() else ""),
        "none if the target hardly turned between these pulses"
        if is_lingering
        else "remove these rows, which add nothing; one recording may have been exported twice",
        *rows.where(copies),
        {"copy_of": copy_of},
    )


def _has_aspects(data: Profiles) -> bool:
    return data.aspect_deg is not None and bool(np.isfinite(data.aspect_deg).any())
