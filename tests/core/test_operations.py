"""However a model came to hold a library, it decides as a fresh fit on that library does."""

import numpy as np
import pytest
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_is_fitted

from rangeguard import Profiles, RangeguardError, Rejector
from rangeguard.core.profiles import concatenate

CELLS, SHORTER = 48, 40


def recorded(name, seed):
    """Four scatterers, whose places depend on the name alone, in 20 tracks."""
    places = np.random.default_rng(ord(name)).uniform(12, 36, (4, 1))
    echo = np.exp(-((np.arange(CELLS) - places) ** 2) / 2).sum(axis=0) + 0.05
    profiles = echo * np.random.default_rng([seed, ord(name)]).lognormal(0, 0.25, (60, CELLS))
    tracks = [f"{name}{seed}/{row // 3}" for row in range(60)]
    return Profiles(profiles, [name] * 60, tracks, cell_m=0.5)


def of_types(names, seed=0):
    return concatenate([recorded(name, seed) for name in names], "recordings")


@pytest.mark.parametrize("seed", range(3))
def test_any_sequence_of_operations_equals_a_fresh_fit(seed, tmp_path):
    names, field, cells = list("abc"), None, CELLS
    rejector = Rejector().fit(of_types(names))
    for operation in np.random.default_rng(seed).permutation(
        ["enroll", "remove", "radar", "rate", "file", "calibrate"]
    ):
        if operation == "enroll":
            rejector.enroll(of_types("d"))
            names.append("d")
        elif operation == "remove":
            rejector.remove(names.pop(0))
        elif operation == "radar" and field is None:
            rejector, cells = rejector.for_field(SHORTER, 0.5), SHORTER
        elif operation == "rate":
            rejector.set_params(false_alarm=0.1, method="lof")
        elif operation == "file":
            rejector.save(tmp_path / "m.rg")
            rejector = Rejector.load(tmp_path / "m.rg")
        elif operation == "calibrate":
            field = of_types("bc", 1)
            field = field.replace(profiles=field.profiles[:, :cells])
            rejector.calibrate(field)
    fresh = Rejector(false_alarm=0.1).fit(of_types(names)).for_field(cells, 0.5).calibrate(field)
    queries = of_types("abcde", 2).profiles[:, :cells]
    found, expected = rejector.decide(queries), fresh.decide(queries)
    assert (rejector.types, rejector.cells) == (names, cells)
    assert found.p_value == pytest.approx(expected.p_value, abs=0.02)
    assert (found.label == expected.label).all()


def test_a_file_names_the_method_that_made_its_model(rejector, tmp_path):
    rejector.set_params(method="lof", false_alarm=0.1).save(tmp_path / "m.rg")
    loaded = Rejector.load(tmp_path / "m.rg")
    assert (loaded.method, loaded.false_alarm, loaded.threshold) == (
        "match",
        0.1,
        rejector.threshold,
    )


def test_scikit_learn_can_tell_whether_it_is_fitted(fitted):
    check_is_fitted(fitted)
    with pytest.raises(NotFittedError):
        check_is_fitted(Rejector())


def test_a_row_without_a_label_is_not_learnt_as_a_type(rejector, library):
    partly = library.replace(labels=np.where(np.arange(len(library)) == 7, "", library.labels))
    for learn in (Rejector().fit, rejector.enroll):
        with pytest.raises(RangeguardError, match=r"row 7 .* has no label"):
            learn(partly)
