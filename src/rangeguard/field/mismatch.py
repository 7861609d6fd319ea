"""Names what makes field data unlike the library, where the front end cannot undo it."""

from collections.abc import Callable

import numpy as np

from rangeguard.core.aspects import describe_arcs
from rangeguard.core.decisions import CORRUPT, NO_TARGET, UNSEEN_ASPECT
from rangeguard.core.profiles import Array, Profiles
from rangeguard.core.sampling import evenly
from rangeguard.core.wording import percent
from rangeguard.model.record import Model
from rangeguard.signal.traits import mismatches, other_units
from rangeguard.signal.window import centre_cell

SAMPLE_ROWS, SEARCHED_ROWS = 96, 32
LEAST_ROWS = 20
STRETCHES = np.geomspace(0.5, 2, 17)
FINE_STRETCHES = np.geomspace(1 / 1.045, 1.045, 7)
# Known targets have a mean p-value of 0.5. Above the first figure nothing is amiss, and a change
# must gain the second as a factor, and the third on top, to count as the cause.
HEALTHY, GAIN, MARGIN = 0.3, 1.3, 0.12
# The vehicles keep their rate 2 degrees from the library, and lose it at 13.
ELEVATION_MARGIN_DEG, OUTSIDE_SHARE = 5.0, 0.1
CONVENTIONS: dict[str, Callable[[Array], Array]] = {
    "in radians; give them in degrees": np.degrees,
    "mirrored, with port and starboard swapped; give 360 minus each": np.negative,
    "180 degrees off; add 180 to each": lambda aspects: aspects + 180,
    "mirrored and 180 degrees off; give 180 minus each": lambda aspects: 180 - aspects,
}


def unlike_library(model: Model, data: Profiles) -> list[str]:
    """Sentences on the data's traits and elevations. Nothing is scored, so this is quick."""
    good = np.delete(data.profiles, list(data.bad_rows()), axis=0)
    if not len(good):
        return []
    return mismatches(model.traits, good, model.depends_on_gain) + _other_elevations(model, data)


def misread_axes(model: Model, data: Profiles) -> list[str]:
    """A sentence on the likely cause, if the data fits far better with its axes read otherwise.

    Its range axis may be reversed or stretched, and its aspects may follow another convention.
    """
    sample = data[evenly(len(data), SAMPLE_ROWS)]
    is_usable = ~np.isin(model.decide(sample).set_aside, (NO_TARGET, CORRUPT))
    if is_usable.sum() < LEAST_ROWS or other_units(model.traits, sample.profiles[is_usable]):
        return []
    sample = sample[is_usable]

    def fit_of(**changed: Array) -> float:
        decisions = model.decide(sample.replace(**changed))
        return float(np.mean(decisions.p_value * (decisions.set_aside != UNSEEN_ASPECT)))

    if (as_given := fit_of()) > HEALTHY:
        return []
    factor, stretched = _best_stretch(model, sample), _stretcher(sample.profiles)
    causes = {
        "the profiles fit the library far better mirrored: the range axis looks reversed; give the "
        "nearest cell first, as the library does (for sweeps, see --units fmcw)": fit_of(
            profiles=sample.profiles[..., ::-1]
        )
    }
    if model.geometry.aspect_error is not None:
        for words, convention in CONVENTIONS.items():
            fit = fit_of(aspect_deg=convention(sample.columns["aspect_deg"]))
            causes[f"the aspects do not fit the library's, and look {words}"] = fit
    causes[
        "the profiles look stretched against the library: they fit far better if their cells are "
        f"{factor:.2f} times as long; give each side's true --cell-size, and its elevations"
    ] = fit_of(profiles=stretched(factor))
    # Interpolation smooths, which can help by itself, so the unstretched copy is a baseline too.
    baseline = max(as_given, fit_of(profiles=stretched(1.0)))
    cause = max(causes, key=causes.__getitem__)
    return [cause] if causes[cause] >= GAIN * baseline + MARGIN else []


def _other_elevations(model: Model, data: Profiles) -> list[str]:
    learnt = [angle for each in model.coverage for angle in each.elevation_deg]
    if data.elevation_deg is None or not learnt or model.calibrator.conformal.is_from_field:
        return []
    lowest, highest = min(learnt), max(learnt)
    beyond = np.maximum(lowest - data.elevation_deg, data.elevation_deg - highest)
    if (share := float(np.mean(beyond > ELEVATION_MARGIN_DEG))) < OUTSIDE_SHARE:
        return []
    usual = np.median(data.elevation_deg[beyond > ELEVATION_MARGIN_DEG])
    return [
        f"{percent(share)} of the profiles have an elevation near {usual:.0f} degrees, outside the "
        f"library's {describe_arcs([(round(lowest, 1), round(highest, 1))])}; only their lengths "
        "are restored, so `adapt`, `enroll` or `calibrate` there"
    ]


def _best_stretch(model: Model, sample: Profiles) -> float:
    # Any batch with many strangers comes here, so the search takes a few of the rows.
    factor, few = 1.0, sample[evenly(len(sample), SEARCHED_ROWS)]
    stretched = _stretcher(few.profiles)
    for factors in (STRETCHES, FINE_STRETCHES):
        # P-values are all alike far from the best stretch, but novelty still points towards it.
        tried = factor * factors
        means = [model.decide(few.replace(profiles=stretched(f))).novelty.mean() for f in tried]
        factor = float(tried[np.argmin(means)])
    return factor


def _stretcher(profiles: Array) -> Callable[[float], Array]:
    """Stretches each profile about its centre, which stays in its cell.

    Cells from beyond the window repeat its ends.
    """
    cells = profiles.shape[-1]
    rows = profiles.reshape(len(profiles), -1, cells).astype(float)
    power = ((rows / rows.max(axis=(1, 2), keepdims=True)) ** 2).sum(axis=1)
    centres = centre_cell(power, cells)
    distances = (np.arange(cells) - centres + cells // 2) % cells - cells // 2

    def stretched(factor: float) -> Array:
        offsets = distances / factor
        beyond = np.maximum(np.abs(offsets) - cells / 2, 0)
        places = (centres + offsets - np.sign(offsets) * (beyond + beyond % (cells / 8)))[:, None]
        left = np.floor(places).astype(int)
        below, above = (np.take_along_axis(rows, (left + k) % cells, axis=2) for k in (0, 1))
        return np.asarray(below + (above - below) * (places - left)).reshape(profiles.shape)

    return stretched
