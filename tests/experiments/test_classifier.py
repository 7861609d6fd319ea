"""The classifier network that stands beside the papers' methods."""

import numpy as np
import pytest
import torch

from rangeguard.experiments import classifier
from rangeguard.experiments.cell import Cell, run_cell
from rangeguard.experiments.classifier import SCORERS, centred, degraded, trained
from rangeguard.experiments.methods import as_methods
from rangeguard.metrics import auc
from rangeguard.preprocess import Align


def cell_of(text, known=("a", "b")):
    return Cell(as_methods(text)[0], known, 0, 0.05, "cpu")


def test_it_aligns_as_the_other_methods_do(data):
    profiles = np.roll(data.train.profiles, 29, axis=1)
    expected = Align().fit_transform(profiles)
    expected /= np.sqrt(np.mean(expected**2, axis=1, keepdims=True))
    is_same = np.isclose(centred(torch.tensor(profiles)), expected, rtol=1e-4).all(axis=1)
    # They round a centre that lies between two cells differently.
    assert is_same.mean() > 0.98


def test_half_of_the_degraded_copies_get_noise():
    spikes = torch.zeros(2000, 128)
    spikes[:, 62:67] = 1
    floor = degraded(centred(spikes), torch.Generator().manual_seed(0))[:, :40].square().mean(1)
    assert (floor > 0).float().mean() == pytest.approx(0.5, abs=0.04)
    decibels = -10 * floor[floor > 0].log10()
    assert decibels.quantile(torch.tensor([0.01, 0.99])).tolist() == pytest.approx([5, 30], abs=1.5)


def test_the_network_learns_the_types_and_is_trained_once(data, monkeypatch):
    types = np.repeat([0, 1, 2], 120)
    network = trained(data.train.profiles, types, 80, 0, "cpu")
    named = network.logits(network.features(centred(torch.tensor(data.test.profiles)))).argmax(1)
    assert (named.numpy() == types).mean() > 0.9
    monkeypatch.setattr(classifier, "train", None)
    assert trained(data.train.profiles.copy(), types, 80, 0, "cpu") is network


def test_it_says_that_it_needs_several_types(data):
    assert "two or more known types" in run_cell(cell_of("cnn-knn", ("a",)), data)


@pytest.mark.parametrize("scorer", SCORERS)
def test_each_scorer_is_higher_for_an_unknown_type(data, scorer):
    pytest.importorskip("pytorch_ood")
    scores = run_cell(cell_of(f"cnn-{scorer}(steps=80, calibrate=False)", ("a", "c")), data)
    assert auc(scores["plain_novelty"], data.test.labels == "b") > 0.7
