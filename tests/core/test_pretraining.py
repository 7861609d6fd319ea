import numpy as np
import pytest
import torch

from rangeguard.detectors.match.comparator import compare, shipped_weights
from rangeguard.graph import compile_rule, trace
from rangeguard.pretraining.episodes import episodes
from rangeguard.pretraining.interpreter import Interpreter
from rangeguard.pretraining.training import INPUTS, Recipe, Trainer, loss, make_worlds
from rangeguard.simulate.worlds import random_world
from rangeguard.simulate.worlds.bodies import Bodies


@pytest.mark.parametrize("seed", range(12))
def test_a_world_is_valid_and_follows_its_seed(seed):
    world, again = (random_world(np.random.default_rng(seed), 64, 50, fleets=0.3) for _ in range(2))
    assert np.array_equal(world.field, again.field)
    assert world.field.shape == (50, 64)
    assert np.isfinite(world.library).all()
    assert world.library.min() >= 0
    assert 0 < np.mean(np.isin(world.field_types, world.library_types)) < 1


def test_a_steeper_look_shortens_a_body_and_brings_its_top_nearer():
    body = Bodies.ancestor(np.random.default_rng(0), 40, is_slender=False)
    ranges = body.seen_from(np.zeros(2, int), np.zeros(2), np.radians([0, 60]))[0]
    np.testing.assert_allclose(ranges[0], -body.x[0], atol=1e-4)
    np.testing.assert_allclose(ranges[1], -body.x[0] / 2 - body.z[0] * 3**0.5 / 2, atol=1e-4)


def test_pytorch_computes_what_the_graph_does():
    made = episodes(seed=3, number=1)
    given = {name: made[name][:20].astype(np.float32) for name in INPUTS}
    cells = given["levels"].shape[-1]

    def rule(_, **named):
        return compare(named, cells, shipped_weights())

    odds = compile_rule(rule, 1, **given).run(np.zeros((20, 1)), "odds", **given)[0]
    network = Interpreter(trace(rule, 1, **given), torch.device("cpu"))
    found = network({name: torch.tensor(each) for name, each in given.items()})["odds"]
    np.testing.assert_allclose(found, odds, atol=1e-3)


def test_the_loss_of_even_odds():
    is_known, is_own = torch.tensor([[True, False]]), torch.tensor([[[True, False], [False] * 2]])
    # The ranking is a toss, and each profile has three equally likely answers.
    assert loss(torch.zeros(1, 2, 2), is_known, is_own) == pytest.approx(np.log(2) + np.log(3) / 2)


def test_training_lowers_the_loss_and_follows_its_seed():
    recipe = Recipe(worlds=5, steps=100, batch=6, narrow=8, wide=8)
    worlds = make_worlds(recipe, jobs=1)
    trainers = Trainer(recipe, worlds), Trainer(recipe, worlds)
    losses = [trainers[0].step(step).item() for step in range(recipe.steps)]
    assert np.mean(losses[-20:]) < np.mean(losses[:10]) - 0.1
    assert [trainers[1].step(step).item() for step in range(5)] == losses[:5]
