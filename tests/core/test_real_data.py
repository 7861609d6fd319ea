"""Floors a little below the documented figures, to catch a change that costs accuracy."""

import json

import numpy as np
import pytest

from rangeguard import Profiles, Rejector, read
from rangeguard.detectors import Match
from rangeguard.detectors.base import Library
from rangeguard.experiments.conditions import noisy
from rangeguard.metrics import auc, evaluate


@pytest.fixture(scope="module")
def vehicles(shared):
    folder = shared / "data" / "mstar"
    train, test = read(folder / "train.npz"), read(folder / "test.npz")
    settings = json.loads((folder / "libraries.json").read_text()).values()
    return [train[np.isin(train.labels, types)] for types in settings], test


def means(results):
    return np.mean([[r.auc, r.false_alarms, r.unknowns_caught] for r in results], axis=0)


def test_vehicles_as_they_are_in_noise_and_by_track(vehicles):
    libraries, test = vehicles
    rejectors = [Rejector().fit(library) for library in libraries]
    for data, by_track, least_auc, least_caught in [
        (test, False, 0.96, 0.78),
        (noisy(test, (15, 30), 0), False, 0.93, 0.65),
        (test, True, 0.99, 0.9),
    ]:
        area, false_alarms, caught = means(evaluate(each, data, by_track) for each in rejectors)
        assert area > least_auc
        assert false_alarms < 0.075
        assert caught > least_caught


def test_shuffled_vehicles_without_metadata(vehicles):
    libraries, test = vehicles
    rates = []
    for library in libraries:
        rejector = Rejector().fit(np.random.default_rng(0).permutation(library.profiles))
        rejected, is_known = rejector.decide(test).unknown, np.isin(test.labels, library.labels)
        rates.append([rejected[is_known].mean(), rejected[~is_known].mean()])
    false_alarms, caught = np.mean(rates, axis=0)
    assert false_alarms < 0.1
    assert caught > 0.4


def test_speckled_vehicles_are_not_taken_for_families(vehicles):
    library = vehicles[0][0]
    speckle = np.sqrt(np.random.default_rng(0).gamma(2, 1 / 2, library.profiles.shape))
    speckled = Profiles(library.profiles * speckle, library.labels, None, library.aspect_deg)
    assert Match().fit_library(Library(speckled)).judge_.outline_share < 0.3


def test_three_classes_of_single_pulses(shared):
    train, test = (read(shared / f"data/three-class/{name}_hrrp.mat") for name in ("Train", "Test"))
    areas = [
        auc(Rejector().fit(train[train.labels != name]).decide(test).novelty, test.labels == name)
        for name in np.unique(train.labels)
    ]
    assert np.mean(areas) > 0.93
