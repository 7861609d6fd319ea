"""Models remade for another radar. A fit takes seconds, so the libraries are small and shared."""

import copy
from dataclasses import replace
from functools import cache

import numpy as np
import onnxruntime
import pytest
from sklearn.metrics import roc_auc_score

from rangeguard import Profiles, RangeguardError, Rejector, integrate
from rangeguard.field.radar import joined_library, remade
from rangeguard.model.conversion import common_ground
from rangeguard.model.holdings import Holdings, joined
from rangeguard.signal.geometry import Geometry
from rangeguard.simulate import simulate, simulate_bursts

TYPES = ["fighter", "regional-jet", "long-airliner"]


@cache
def recorded(seed=1, **conditions):
    options = {"channels": ("HH", "HV"), "elevation_deg": 0} | conditions
    return simulate("aircraft", per_type=60, seed=seed, track_length=2, **options)[0]


def known(data):
    return data[np.isin(data.labels, TYPES)]


def only(data, *channels):
    chosen = [data.channels.index(name) for name in channels]
    return data.replace(profiles=data.profiles[:, chosen], channels=channels)


@pytest.fixture(scope="module")
def dual():
    return Rejector().fit(known(recorded(0)))


@pytest.fixture(scope="module")
def single():
    return Rejector().fit(known(only(recorded(0), "HH")))


@pytest.fixture(scope="module")
def forgetful():
    """A method that keeps no library."""
    return Rejector("lof").fit(known(only(recorded(0), "HH")))


def assert_works(rejector, data, **options):
    decisions, is_unknown = rejector.decide(data, **options), ~np.isin(data.labels, TYPES)
    assert roc_auc_score(is_unknown, decisions.novelty) > 0.9
    assert decisions.unknown[~is_unknown].mean() < 0.15


def library_for(model, wanted):
    """What the model would be fitted to again, without spending that fit."""
    library = model.library.rows
    return common_ground(Geometry.of(library), wanted, "")[0].of_library(library, wanted)


def test_unsaid_or_all_but_equal_facts_leave_the_model_as_it_is(single):
    model = single.model_
    for wanted in (Geometry(256), Geometry(256, model.geometry.cell_m * 1.002, ("hh",), 8, True)):
        assert remade(model, wanted) is model


def test_coarser_cells_in_a_shorter_window_refit_the_model(single):
    field = only(recorded(bandwidth_hz=320e6, cells=160), "HH")
    with pytest.warns(UserWarning, match="fitted again for that"):
        assert_works(single, field)
    other = single.for_field(160, field.cell_m, elevation=True)
    assert other.threshold != single.threshold
    assert library_for(single.model_, Geometry.of(field)).shape == (160,)
    assert single.cells == other.model_.library.known.cells == 256


def test_single_pulses_merged_to_longer_cells_keep_their_speckle(single):
    coarse = only(recorded(bandwidth_hz=200e6, cells=128), "HH").replace(elevation_deg=None)
    fields = coarse, coarse.replace(pulses=32, coherent=False)
    refitted = [library_for(single.model_, Geometry.of(field)) for field in fields]
    real, merged, averaged = (
        np.abs(np.diff(np.log(data.profiles))).mean() for data in (coarse, *refitted)
    )
    assert averaged < 0.7 * real < 0.8 * real < merged < real


def test_finer_cells_in_a_longer_window_need_no_refit(single):
    field = only(recorded(bandwidth_hz=600e6, cells=512), "HH").replace(elevation_deg=None)
    assert_works(single, field)
    assert single.for_field(512, field.cell_m).threshold == single.threshold


def test_elevation_is_undone_when_both_sides_give_it(single):
    steep = only(recorded(elevation_deg=30), "HH")
    given, withheld = (
        roc_auc_score(~np.isin(steep.labels, TYPES), single.decide(data).novelty)
        for data in (steep, steep.replace(elevation_deg=None))
    )
    assert given > withheld + 0.05


def test_mixed_elevations_need_no_refit_and_the_export_agrees(tmp_path):
    level, steep = (known(only(recorded(0, elevation_deg=each), "HH")) for each in (0, 30))
    rejector = Rejector().fit(joined(level, steep))
    field = only(recorded(elevation_deg=40), "HH")[::3]
    field = joined(field, only(recorded(elevation_deg=30), "HH")[::3])
    given, withheld = (rejector.decide(d) for d in (field, field.replace(elevation_deg=None)))
    assert ((given.novelty == withheld.novelty) == (field.elevation_deg < 35)).mean() > 0.95
    assert ((given.novelty > rejector.threshold) == (given.p_value <= 0.05)).all()
    rejector.for_field(elevation=True).export(tmp_path / "m.onnx")
    feeds = {"profiles": field.profiles, "elevation_deg": field.elevation_deg.astype("f4")}
    (unknown,) = onnxruntime.InferenceSession(tmp_path / "m.onnx").run(["unknown"], feeds)
    assert (unknown == given.unknown).all()


@pytest.mark.parametrize("given", [{"cell_m": 0.3}, {"elevation_deg": np.full(5, 10.0)}])
def test_a_fact_that_the_library_lacks_is_not_ignored_in_silence(library, given):
    rejector = Rejector("rpd").fit(library.profiles, self_test=False)
    with pytest.warns(UserWarning, match="is not used, since the model knows none"):
        rejector.decide(Profiles(library.profiles[:5], **given))


@pytest.mark.parametrize(
    "radar", [{"bandwidth_hz": 600e6, "cells": 512}, {"bandwidth_hz": 320e6, "cells": 160}]
)
def test_enroll_after_calibrating_for_another_radar_takes_that_radars_profiles(single, radar):
    first, second = (
        only(recorded(seed, **radar), "HH").replace(elevation_deg=None) for seed in (1, 2)
    )
    name = next(each for each in first.labels if each not in TYPES)
    rejector = copy.copy(single).calibrate(known(first))
    rejector.enroll(first[first.labels == name].replace(cell_m=None))
    assert rejector.cells == first.cells
    assert rejector.decide(second.profiles[second.labels == name]).unknown.mean() < 0.2


def test_channels_are_found_by_name(dual):
    field = recorded().replace(elevation_deg=None)[::10]
    expected = dual.decide(field).novelty
    swapped = only(field, "HV", "HH").replace(channels=["vh", "hh"])
    extra = field.replace(profiles=field.profiles[:, [1, 0, 1]], channels=["VV", "HH", "HV"])
    for data in (swapped, extra):
        np.testing.assert_allclose(dual.decide(data).novelty, expected, atol=1e-5)


def test_a_dual_polarisation_library_serves_bursts_from_another_radar(dual):
    options = {"channels": ("HH", "HV"), "bandwidth_hz": 500e6, "cells": 320, "snr_db": 5}
    bursts, _ = simulate_bursts("aircraft", 8, per_type=30, seed=2, track_length=1, **options)
    field = integrate(bursts.samples, **bursts.known)
    assert roc_auc_score(~np.isin(field.labels, TYPES), dual.decide(field).novelty) > 0.9
    # Integration suppresses the blades, so the rate holds only for a library integrated alike.
    library, _ = simulate_bursts(
        "aircraft", 8, per_type=60, track_length=2, channels=options["channels"], snr_db=5
    )
    alike = Rejector().fit(known(integrate(library.samples, **library.known)))
    assert_works(alike, field)


def test_a_view_that_the_library_lacks_is_reported_as_that(single):
    field = known(only(recorded(), "HH")).replace(elevation_deg=None)[:6]
    aspects = [field.aspect_deg[0], field.aspect_deg[1] - 720, 43, np.nan, 50, 200]
    turned = field.replace(aspect_deg=aspects)
    reasons = single.decide(turned, aspect_error=2).reason
    assert (reasons == "unseen-aspect").tolist() == [False] * 4 + [True] * 2
    assert np.array_equal(single.decide(turned).novelty, single.decide(field).novelty)
    with pytest.raises(RangeguardError, match="has no aspect_deg"):
        single.decide(field.replace(aspect_deg=None), aspect_error=2)


def test_stretched_or_mirrored_data_is_named(single):
    plain = known(only(recorded(), "HH")).profiles
    assert single.check(plain) == []
    assert "range axis looks reversed" in single.check(plain[:, ::-1])[0]
    coarse = known(only(recorded(bandwidth_hz=320e6), "HH")).profiles
    assert "cells are 1.2" in single.check(coarse)[0]


def test_a_field_threshold_is_kept_only_for_the_profiles_that_set_it(single):
    field = only(recorded(), "HH")
    calibrated = copy.copy(single).calibrate(known(field).replace(elevation_deg=None))
    for harmless in ({"elevation": True}, {"cells": 400, "cell_m": field.cell_m}):
        assert calibrated.for_field(**harmless).threshold == calibrated.threshold
    for other in ({"cell_m": 0.5}, {"cell_m": 0.3, "cells": 400}, {"aspect_error": 5}):
        with pytest.raises(RangeguardError, match="unlike the profiles that set this model's"):
            calibrated.for_field(**other)


def test_a_method_without_a_library_takes_only_what_needs_no_refit(forgetful):
    field = only(recorded(), "HH").replace(elevation_deg=None)[:20]
    longer = field.replace(profiles=np.pad(field.profiles, [(0, 0), (64, 64)], "median"))
    novelty = [forgetful.decide(data).novelty for data in (field, longer)]
    assert np.corrcoef(novelty)[0, 1] > 0.95
    with pytest.warns(UserWarning, match="threshold still comes from the library's radar"):
        forgetful.for_field(512, field.cell_m / 2)
    for other in ({"cells": 128, "cell_m": field.cell_m}, {"cell_m": 0.5}, {"aspect_error": 5}):
        with pytest.raises(RangeguardError, match="only match can do that"):
            forgetful.for_field(**other)


def test_profiles_to_enroll_are_brought_to_the_library_or_refused(single):
    model, fine = single.model_, recorded(bandwidth_hz=600e6, cells=512)
    rows = joined_library(model, Holdings.of(fine)).rows
    assert (len(rows), rows.facts) == (len(model.library) + len(fine), model.library.rows.facts)
    with pytest.raises(RangeguardError, match="shows less than the library does"):
        joined_library(model, Holdings.of(recorded(bandwidth_hz=320e6, cells=160)))


@pytest.mark.parametrize(
    ("library", "field", "message"),
    [
        ({}, {"cells": 200}, "has 200 cells per profile but the library has 256; .* for both"),
        ({"cell_m": 0.4}, {"cells": 200}, "--cell-size .cell_m. for it"),
        ({"cell_m": 0.4}, {"cell_m": 40}, "only 3 cells in common"),
        ({"cell_m": 0.4}, {"cell_m": 0.4, "cells": 5000}, "32 to 4096 are supported"),
        ({}, {"channels": ("HH", "HV")}, "the library has one; choose that one"),
        ({"channels": ("HH", "HV")}, {}, "has one channel and the library has HH, HV"),
        ({"channels": ("HH",)}, {"channels": ("VV",)}, "they must share one"),
        ({"pulses": 32, "coherent": False}, {"pulses": 32, "coherent": True}, "more speckled"),
        ({"pulses": 32, "coherent": False}, {"pulses": 4, "coherent": False}, "more speckled"),
        ({}, {"aspect_error": -1}, "aspect error must be from 0 to 60"),
        ({}, {"cell_m": 0}, "cell size must be a positive length"),
    ],
)
def test_what_cannot_be_brought_together_is_refused(forgetful, library, field, message):
    own = Geometry(256, **library)
    model = replace(
        forgetful.model_, scorer=replace(forgetful.model_.scorer, geometry=own, inner=own)
    )
    with pytest.raises(RangeguardError, match=message):
        remade(model, Geometry(**{"cells": 256} | field))
