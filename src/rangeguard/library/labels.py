"""Checks of the labels: wrong ones, two for one type, and types that look alike."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator

import numpy as np

from rangeguard.core.profiles import Array
from rangeguard.core.wording import counted, percent
from rangeguard.library.findings import Finding
from rangeguard.library.likeness import Likeness
from rangeguard.library.rows import Rows

# On the vehicles, 1 good row in 1,000 has a margin above 0.3, and none has one above 0.6. Once
# labels are known to be wrong, a lower margin lists 19 in 20 of them, beside 1 good row in 300.
LISTED_MARGIN, SUSPECT_MARGIN, CERTAIN_MARGIN = 0.2, 0.3, 0.8
# A sound library has up to this many suspects for each recording that only just misses being one.
CHANCE_SUSPECTS = 0.12
# Where more recordings than this only just miss, as among ships, no single one is certain.
DISTINCT_NEAR_MISSES = 0.15
# The sum of two types' shares taken for each other, less its standard error. The sum is near 1
# for one type under two names, and 0.4 for the simulated cargo ships and tankers.
ALIKE, THE_SAME = 0.2, 0.55
# How far from guessing to perfect the labels must at least be predictable.
LEAST_SKILL = 0.2


def spellings(rows: Rows) -> list[list[str]]:
    """The groups of names that differ only in case, spaces and punctuation; commonest first."""
    groups = defaultdict(list)
    for name, _ in Counter(rows.labels.tolist()).most_common():
        # Digits keep their grouping, since 1.12 and 11.2 are two things.
        parts = re.findall(r"\d+|[^\W\d_]|[+#]", name.casefold())
        groups[tuple(parts) or name].append(name)
    return [names for names in groups.values() if len(names) > 1]


def spelt_twice(rows: Rows, names: list[str]) -> Finding:
    usual, *others = names
    return Finding(
        "two-names",
        True,
        f"{' and '.join(map(repr, names))} differ only in spelling; as two types, each would be "
        "the other's rival, and fewer unknowns would be caught",
        f"label these rows {usual!r} or, if the types do differ, give them clearly different names",
        rows.where(np.isin(rows.labels, others))[0],
        names,
    )


def label_findings(rows: Rows) -> Iterator[Finding]:
    likeness = Likeness.of(rows.data.profiles, rows.types, rows.recordings)
    rivals, margins = likeness.margins(np.ones(len(rows), bool))
    if unrelated := _unrelated(rows, margins):
        yield unrelated
        return
    leads = _by_recording(rows, margins)
    # A slight lead means less where types lie very far apart, or where good rows often have one.
    low, middle = np.quantile(leads, [0.25, 0.5])
    scale = max(1.0, -middle / 2, (middle + 2.5 * (middle - low)) / SUSPECT_MARGIN)
    is_suspect = leads > SUSPECT_MARGIN * scale
    is_twin = np.zeros(len(rows), bool)
    for pair, is_same, finding in _confusions(rows, rivals, margins > 0):
        is_twin |= is_same & np.isin(rows.types, pair) & np.isin(rivals, pair)
        yield finding
    if (is_suspect := is_suspect & ~is_twin).any():
        # Wrong labels also make their neighbours look wrong, so judge again without them.
        rivals, margins = likeness.margins(~is_suspect)
        first, second = np.where(is_twin, 0, [leads, _by_recording(rows, margins)]) / scale
        yield from _mislabelled(rows, rivals, second, _exceeds_chance(rows, first))


def _by_recording(rows: Rows, margins: Array) -> Array:
    means = np.bincount(rows.recordings, margins) / np.bincount(rows.recordings)
    return np.asarray(means[rows.recordings])


def _unrelated(rows: Rows, margins: Array) -> Finding | None:
    is_judged = margins != 0
    if len(rows.names) < 3 or len(np.unique(rows.recordings[is_judged])) < 100:
        return None
    right = float(np.mean(margins[is_judged] < 0))
    chance = sum((len(each) / len(rows)) ** 2 for each in rows.by_type)
    if right > chance + LEAST_SKILL * (1 - chance):
        return None
    return Finding(
        "indistinguishable",
        True,
        f"no type can be told from the others: {percent(right)} of the profiles look most like "
        f"their own, and guessing gives {percent(chance)}",
        "check with `rangeguard inspect` that the labels are types, in the order of the profiles",
        *rows.where(is_judged),
    )


def _confusions(
    rows: Rows, rivals: Array, is_taken: Array
) -> Iterator[tuple[list[int], bool, Finding]]:
    """Each pair of types whose profiles are often taken for each other."""
    taken = Counter(zip(rows.types[is_taken].tolist(), rivals[is_taken].tolist(), strict=True))
    recordings = [len(np.unique(rows.recordings[each])) for each in rows.by_type]
    for a, b in sorted({(min(pair), max(pair)) for pair in taken}):
        shares = np.array([taken[a, b] / len(rows.by_type[a]), taken[b, a] / len(rows.by_type[b])])
        error = np.sqrt(1 / recordings[a] + 1 / recordings[b]) / 2
        if shares.sum() - error < ALIKE:
            continue
        is_same = bool(shares.sum() - error > THE_SAME)
        first, second = names = [rows.names[a], rows.names[b]]
        evidence = (
            f"{percent(shares[0])} of {first!r} looks more like {second!r}, "
            f"and {percent(shares[1])} the other way"
        )
        members = np.concatenate([rows.by_type[a], rows.by_type[b]])
        confused = members[is_taken[members] & np.isin(rivals[members], [a, b])]
        kind, verdict, remedy = (
            ("indistinguishable", "are one type, or cannot be told apart", "give them one name")
            if is_same
            else ("look-alikes", "look alike", "decide by track, or accept wrong type names")
        )
        message = f"{first!r} and {second!r} {verdict}: {evidence}"
        remedy += "; to tell them apart, record more passes, finer cells or another polarisation"
        yield (
            [a, b],
            is_same,
            Finding(kind, is_same, message, remedy, rows.where(confused)[0], names),
        )


def _exceeds_chance(rows: Rows, margins: Array) -> bool:
    """Whether a sound library would hardly have so many suspects, or so clear a one."""
    margins = margins[np.unique(rows.recordings, return_index=True)[1]]
    suspects = int(np.sum(margins > SUSPECT_MARGIN))
    near_misses = int(np.sum(margins > 0)) - suspects
    expected = CHANCE_SUSPECTS * near_misses + 1
    is_distinct = near_misses < DISTINCT_NEAR_MISSES * len(margins)
    is_certain = is_distinct and margins.max() > CERTAIN_MARGIN
    return bool(is_certain or suspects > expected + 3 * np.sqrt(expected))


def _mislabelled(rows: Rows, rivals: Array, margins: Array, is_fault: bool) -> Iterator[Finding]:
    is_suspect = margins > (LISTED_MARGIN if is_fault else SUSPECT_MARGIN)
    if not is_suspect.any():
        return
    looks_like = np.array(rows.names)[_commonest(rows.recordings[is_suspect], rivals[is_suspect])]
    worst = int(np.argmax(margins[is_suspect]))
    example = (
        f"most of all row {rows.numbers[is_suspect][worst]}, labelled "
        f"{str(rows.labels[is_suspect][worst])!r} but like {str(looks_like[worst])!r}"
    )
    yield Finding(
        "mislabelled",
        is_fault,
        f"another type fits {counted(int(is_suspect.sum()), 'profile')} clearly better, {example}"
        + ("" if is_fault else "; so few can be chance"),
        "check these rows against the trial's log, then correct or remove them",
        *rows.where(is_suspect),
        {"looks_like": looks_like.tolist()},
    )


def _commonest(groups: Array, values: Array) -> list[int]:
    """For each entry, the commonest value in its group."""
    counts = Counter(zip(groups.tolist(), values.tolist(), strict=True))
    winners = dict(pair for pair, _ in reversed(counts.most_common()))
    return [winners[group] for group in groups.tolist()]
