"""Gathers the evidence on a day's tracks, before any label is looked at.

Only what people have vouched for gives evidence: the library, and earlier answers. What an earlier
adaptation adopted by itself does not, or one wrong track would bring in its like on the next day,
and those theirs.
"""

import hashlib
from dataclasses import dataclass, replace

import numpy as np

from rangeguard.calibration.calibrator import Calibrator
from rangeguard.core.decisions import JUDGED
from rangeguard.core.errors import RangeguardError
from rangeguard.core.profiles import Array, Profiles
from rangeguard.core.sampling import numbered, rows_by_type, type_numbers
from rangeguard.detectors import detector_class
from rangeguard.field.beliefs import Evidence, Impressions
from rangeguard.field.labels import ANY_FRIEND
from rangeguard.field.links import Links
from rangeguard.field.radar import joined_library
from rangeguard.model.conversion import at_library_elevations
from rangeguard.model.fielding import Fit
from rangeguard.model.fitting import fit_method
from rangeguard.model.holdings import ADAPTATION, PROBE, Holdings
from rangeguard.model.record import Model
from rangeguard.validation.copies import originals
from rangeguard.validation.table import SCORES, Scores

# A larger day keeps the middle of each track. More profiles would not fit among the templates.
MOST_ROWS, FEWEST_PER_TRACK = 16_000, 16
REMEMBERED_TRACKS = 300
# The first profile of a new recording may copy the last of the library's; more are no accident.
STRAY_COPIES = 0.005


@dataclass(frozen=True, eq=False)
class Survey:
    """Tracks are numbered from 0: first the day's, then those answered on earlier days."""

    library: Holdings
    """The model's, without any earlier verdict on the day's tracks, and then the day's rows."""
    day: Profiles
    """The day's rows, as the radar gave them."""
    tracks: Array
    """The track of each of those."""
    seen: Array
    """Those rows as the method sees them."""
    names: Array
    """Of the day's tracks."""
    unjudged: list[str]
    """The tracks that are left out, as too faint, empty, damaged or copies of others."""
    earlier_labels: Array
    """What each track was said to be on an earlier day, if anything."""
    evidence: Evidence


def can_survey(model: Model) -> bool:
    """Whether its method can be fitted again at once, and can score without one of its types."""
    return model.library is not None and detector_class(model.settings.method).cross_validates


def surveyed(model: Model, field: Profiles) -> Survey:
    """The model is that for the field's geometry, and keeps its library."""
    day = _sampled(field)
    bare = Holdings.of(day.replace(labels=None, categories=None), PROBE, ADAPTATION)
    library = joined_library(model, bare)
    is_new = np.arange(len(library)) >= len(library) - len(day)
    is_kept, labels = _without_repeats(library, is_new, field.source)
    day = day[is_kept[is_new]]
    library, is_new, labels = library[is_kept], is_new[is_kept], labels[is_kept]

    vouched = library[(library.adaptations == "") & (library.roles != PROBE)]
    fit = fit_method(replace(model.settings, self_test=True), vouched, None, model)
    rows = np.r_[np.flatnonzero(is_new), _remembered(library)]
    data = at_library_elevations(library, library.is_field).rows[rows]
    scores = fit.scorer.run(data, *SCORES, "seen")
    is_usable = _usable(scores, fit.draft.calibrator, numbered(data.columns["tracks"]))
    if not (is_judged := is_usable[: len(day)]).any():
        raise RangeguardError(
            f"{field.source}: no track can be judged, as all are too faint, empty or damaged; "
            "see the reasons that `score` gives, and bring clearer ones"
        )
    data, labels = data[is_usable], labels[rows[is_usable]]
    scores = {name: values[is_usable] for name, values in scores.items()}
    tracks = numbered(data.columns["tracks"])

    earlier_labels = np.full(tracks.max() + 1, "", labels.dtype)
    earlier_labels[tracks[labels != ""]] = labels[labels != ""]
    day, count = day[is_judged], int(is_judged.sum())
    names = day.columns["tracks"][np.unique(tracks[:count], return_index=True)[1]]
    return Survey(
        library=library[np.r_[np.ones((~is_new).sum(), dtype=bool), is_judged]],
        day=day,
        tracks=tracks[:count],
        seen=scores["seen"][:count],
        names=names,
        unjudged=np.setdiff1d(field.columns["tracks"], names).tolist(),
        earlier_labels=earlier_labels,
        evidence=_evidence(fit, vouched.known, data, scores, tracks),
    )


def _evidence(fit: Fit, known: Profiles, data: Profiles, scores: Scores, tracks: Array) -> Evidence:
    calibrator, types = fit.draft.calibrator, len(fit.draft.types)
    own, decoys = _impressions(scores, calibrator, tracks, types), None
    if types > 1:
        # Any row of a type stands for it, when the type is to be left out.
        rows = np.unique(type_numbers(known), return_index=True)[1][own.votes.argmax(axis=1)]
        without = fit.learnt.score(data.profiles, rows[tracks], as_strangers=True)
        decoys = _impressions(without, calibrator, tracks, types)
    return Evidence.of(Links.of(scores["seen"], tracks), own, decoys)


def fingerprint(field: Profiles) -> str:
    """The same for two days that give the same survey."""
    digest = hashlib.sha256(f"{field.digest()} {field.shape} {field.facts}".encode())
    for name in sorted(field.columns.keys() - {"labels"}):
        digest.update(name.encode() + field.columns[name].tobytes())
    return digest.hexdigest()


def _sampled(field: Profiles) -> Profiles:
    """Track after track. Each keeps a run of successive rows, since the track test needs those."""
    tracks = rows_by_type(numbered(field.columns["tracks"]))
    most = max(MOST_ROWS // len(tracks), FEWEST_PER_TRACK)
    runs = [rows[max(len(rows) - most, 0) // 2 :][:most] for rows in tracks]
    return field[np.concatenate(runs)]


def _without_repeats(library: Holdings, is_new: Array, source: str) -> tuple[Array, Array]:
    """Which rows to keep, and each row's earlier answer.

    A track that comes again replaces its earlier self, and inherits its answer.
    """
    firsts, tracks = originals(library.rows.profiles), library.rows.columns["tracks"]
    labels = library.rows.columns.get("labels", np.full(len(library), ""))
    # A library without names for its types leaves an answered friend's label blank.
    labels = np.where(library.is_answered, np.where(labels == "", ANY_FRIEND[0], labels), "")
    is_earlier = library.is_field & ~is_new
    if (copies := (is_new & ~library.is_field[firsts]).sum()) > STRAY_COPIES * is_new.sum():
        raise RangeguardError(
            f"{source}: {copies:,} of its profiles are in the library (up to gain, shift and "
            "rounding), which would set the threshold far too low; adapt on other recordings"
        )
    comes_again = is_new & is_earlier[firsts]
    is_replaced = is_earlier & np.isin(tracks, tracks[firsts[comes_again]])
    # The first of the day's copies of a replaced row takes its place.
    is_first = np.zeros(len(library), dtype=bool)
    is_first[np.flatnonzero(is_new)[np.unique(firsts[is_new], return_index=True)[1]]] = True
    is_kept = np.where(is_new, is_first & library.is_field[firsts], ~is_replaced)
    return is_kept, np.where(comes_again, labels[firsts], labels)


def _remembered(library: Holdings) -> Array:
    """The rows of the latest answered tracks."""
    rows = np.flatnonzero(library.is_answered)
    ages = numbered(library.rows.columns["tracks"][rows[::-1]])[::-1]
    return rows[ages < REMEMBERED_TRACKS]


def _usable(scores: Scores, calibrator: Calibrator, tracks: Array) -> Array:
    """The rows with a target, in tracks that are mostly clear. A faint stranger looks friendly."""
    has_target = (scores["reason"] == JUDGED) & np.isfinite(scores["novelty"])
    tells = np.bincount(
        tracks, has_target & (scores["clarity"] >= calibrator.limits.mean(dtype=float))
    )
    return np.asarray(has_target & (2 * tells >= np.bincount(tracks))[tracks])


def _impressions(scores: Scores, calibrator: Calibrator, tracks: Array, types: int) -> Impressions:
    closest, sizes = scores["shortlist"][:, 0], np.bincount(tracks)
    novelty = calibrator.allowances.apply(scores["novelty"], closest, scores["clarity"])
    votes = np.bincount(tracks * types + closest, minlength=len(sizes) * types)
    return Impressions(
        np.bincount(tracks, novelty) / sizes, votes.reshape(-1, types) / sizes[:, None]
    )
