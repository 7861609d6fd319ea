import numpy as np
import onnxruntime
import pytest
from scipy.special import softmax

from rangeguard import RangeguardError, Rejector
from rangeguard.calibration.calibrator import Calibrator
from rangeguard.core.decisions import Decisions
from rangeguard.validation.table import STRANGER, Table

TYPES = np.array(list("abcdef"))


def drawn(count, rng, listed=6, sharpness=2.0):
    """Scores, and types drawn with the chances softmax(sharpness x affinity)."""
    affinity = rng.normal(size=(count, 6))
    types = (softmax(sharpness * affinity, axis=1).cumsum(1) < rng.random((count, 1))).sum(1)
    shortlist = np.argsort(-affinity)[:, :listed]
    scores = {
        "novelty": rng.normal(size=count).astype("f4"),
        "shortlist": shortlist,
        "affinity": np.take_along_axis(affinity, shortlist, 1).astype("f4"),
        "clarity": rng.uniform(10, 20, count),
        "reason": np.zeros(count, int),
    }
    return scores, types.clip(0, 5)


def calibrator(*tables, categories=(-1,) * 6):
    by_type = np.zeros(6, bool), np.zeros(6), np.array(categories)
    return Calibrator.fit(Table.joined(tables), "", *by_type, 0.05, makes_allowances=False)


def trials(rng, count=4000, listed=6, sharpness=2.0, **known):
    scores, types = drawn(count, rng, listed, sharpness)
    return Table.of(scores, types=types, **known)


def decided(fitted, scores, coverage=0.99):
    return Decisions.of(fitted.verdict(scores, 0.05, coverage), TYPES, np.array(["tank", "truck"]))


def test_types_off_the_shortlist_share_what_is_left():
    one = np.zeros(1)
    named = {"types": TYPES[:4], "shortlist": np.array([[2, 0]]), "chances": np.array([[0.6, 0.3]])}
    decisions = Decisions(one, one, one > 0, np.array(["c"]), **named, least_chance=0.1)
    assert decisions.probabilities[0] == pytest.approx([0.3, 0.05, 0.6, 0.05])
    assert (decisions.confidence.tolist(), decisions.candidates.tolist()) == ([0.6], [("a", "c")])


@pytest.mark.parametrize("listed", [1, 3, 6])
def test_confidence_is_the_share_that_is_right_and_short_lists_cover(listed):
    rng = np.random.default_rng(0)
    scores, types = drawn(8000, rng, listed)
    decisions = decided(calibrator(trials(rng, listed=listed)), scores, 0.9)
    accepted = np.flatnonzero(~decisions.unknown)
    for rows in np.array_split(accepted[np.argsort(decisions.confidence[accepted])], 4):
        right = np.mean(decisions.label[rows] == TYPES[types[rows]])
        assert decisions.confidence[rows].mean() == pytest.approx(right, abs=0.04)
    assert np.isnan(decisions.confidence[decisions.unknown]).all()
    assert decisions.probabilities.sum(axis=1) == pytest.approx(1, abs=1e-5)
    assert (
        np.mean(
            [name in each for name, each in zip(TYPES[types], decisions.candidates, strict=True)]
        )
        > 0.885
    )


def test_short_lists_are_those_of_crepes():
    crepes, rng = pytest.importorskip("crepes"), np.random.default_rng(1)
    table = trials(rng, 999)
    fitted = calibrator(table)
    held, new = (decided(fitted, each, 0.95) for each in (vars(table), drawn(500, rng)[0]))
    peer = crepes.ConformalClassifier().fit(1 - held.probabilities[np.arange(999), table.types])
    is_listed = peer.predict_p(1 - new.probabilities, smoothing=False) > 0.05
    assert new.candidates.tolist() == [tuple(TYPES[row]) for row in is_listed]


def test_confidence_follows_the_field():
    rng = np.random.default_rng(2)
    at_home = calibrator(trials(rng, sharpness=4))
    at_site = at_home.in_field(trials(rng, 1000, sharpness=1, is_field=True), "")
    scores, types = drawn(4000, rng, sharpness=1)
    before, after = decided(at_home, scores), decided(at_site, scores)
    right = np.mean(after.label == TYPES[types])
    assert np.nanmean(before.confidence) > right + 0.2
    assert np.nanmean(after.confidence) == pytest.approx(right, abs=0.04)


def test_a_rejected_target_gets_a_category_only_where_strangers_bear_it_out():
    rng, categories = np.random.default_rng(3), np.array([0, 0, 0, 1, 1, 1])
    scores, _ = drawn(1000, rng)
    # Every stranger is a tank, so only that answer is ever right.
    strangers = Table.of(scores, STRANGER, types=0)
    fitted = calibrator(trials(rng), strangers, categories=categories)
    scores, _ = drawn(2000, rng)
    decisions = decided(fitted, scores)
    likelier = np.where(decisions.probabilities[:, :3].sum(axis=1) > 0.5, "tank", "truck")
    assert (
        decisions.category == np.where(decisions.unknown & (likelier == "truck"), "", likelier)
    ).all()


def test_the_file_and_the_export_identify_as_python_does(library, field, tmp_path):
    categories = np.where(np.char.find(library.labels, "prop") >= 0, "propeller", "jet")
    rejector = Rejector("lof").fit(library.replace(categories=categories), self_test=False)
    rejector.save(tmp_path / "m.rg")
    rejector.export(tmp_path / "m.onnx", coverage=0.9)
    expected = Rejector.load(tmp_path / "m.rg").decide(field[::9], coverage=0.9)
    names = ["confidence", "probabilities", "candidates", "category"]
    found = onnxruntime.InferenceSession(tmp_path / "m.onnx").run(
        names, {"profiles": field.profiles[::9]}
    )
    assert found[0] == pytest.approx(expected.confidence, abs=1e-3, nan_ok=True)
    assert found[1] == pytest.approx(expected.probabilities, abs=1e-3)
    assert [tuple(expected.types[row]) for row in found[2]] == expected.candidates.tolist()
    assert np.array(["jet", "propeller", ""])[found[3]].tolist() == expected.category.tolist()
    assert set(expected.category[~expected.unknown]) == {"jet", "propeller"}


def test_a_type_has_one_category(library):
    with pytest.raises(
        RangeguardError, match=r"is in the categories '0' and '1'; give each type one"
    ):
        Rejector("rpd").fit(library.replace(categories=np.arange(len(library)) % 2))
