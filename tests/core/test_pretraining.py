import numpy as np
import pytest
import torch

from rangeguard.detectors.match.comparator import compare, shipped_weights
from rangeguard.graph import compile_rule, trace
from rangeguard.pretraining.episodes import episodes
from rangeguard.pretraining.interpreter import Interpreter
from rangeguard.pretraining.training import INPUTS, Recipe, Trainer, imitation, loss, make_worlds
from rangeguard.pretraining.weights import Widths, narrowed, random_weights
from rangeguard.simulate.worlds import random_world
from rangeguard.simulate.worlds.bodies import Bodies


@pytest.mark.parametrize("seed", range(12))
def test_a_world_is_valid_and_follows_its_seed(seed):
    world, again = (random_world(np.random.default_rng(seed), 64, 50, fleets=0.3) for _ in range(2))
    assert np.array_equal(world.field, again.field)
    assert world.field.shape == (50, 64)
    assert np.isfinite(world.library).all()
    assert world.library.min() >= 0
    assert set(world.field_types) - set(world.library_types) == {-1}


def test_a_steeper_look_shortens_a_body_and_brings_its_top_nearer():
    body = Bodies.ancestor(np.random.default_rng(0), 40, is_slender=False)
    ranges = body.seen_from(np.zeros(2, int), np.zeros(2), np.radians([0, 60]))[0]
    np.testing.assert_allclose(ranges[0], -body.x[0], atol=1e-4)
    np.testing.assert_allclose(ranges[1], -body.x[0] / 2 - body.z[0] * 3**0.5 / 2, atol=1e-4)


@pytest.fixture(scope="module")
def given():
    made = episodes(seed=3, number=1)
    return {name: np.concatenate(made[name][:10]).astype(np.float32) for name in INPUTS}


def comparing(given, weights):
    return lambda _, **named: compare(named, given["levels"].shape[-1], weights)


def odds_of(given, weights):
    program = compile_rule(comparing(given, weights), 1, **given)
    return program.run(np.zeros((20, 1)), "odds", **given)[0]


def test_each_profile_plays_a_known_target_and_then_a_stranger():
    made = episodes(seed=3, number=1)
    assert made["is_known"][:, 0].mean() > 0.95
    assert made["is_own"][:, 0].any(axis=1).mean() > 0.5
    assert not made["is_known"][:, 1].any()
    own = made["levels"][:, :, 0].astype(float)
    assert np.median([np.corrcoef(*pair)[0, 1] for pair in own]) > 0.99


def test_pytorch_computes_what_the_graph_does(given):
    graph = trace(comparing(given, shipped_weights()), 1, **given)
    found = Interpreter(graph, torch.device("cpu"))({k: torch.tensor(v) for k, v in given.items()})
    np.testing.assert_allclose(found["odds"], odds_of(given, shipped_weights()), atol=1e-3)


def test_narrowing_drops_the_idle_units_and_keeps_the_odds(given):
    wide = random_weights(Widths(*[9] * 6), np.random.default_rng(0))
    for values in wide.values():
        values *= 2
        values[[3, 6] if len(values) > 1 else []] = 0
    narrow = narrowed(wide, Widths(*[7] * 6))
    assert narrow["middle.weight"].shape == (7, 7, 1, 3)
    assert np.ptp(odds_of(given, wide)) > 0.01
    np.testing.assert_allclose(odds_of(given, narrow), odds_of(given, wide), atol=1e-5)


def test_imitation_is_the_divergence_of_the_softened_chances():
    """Odds of 16 soften to 4, so the chances are 1/6, 4/6 and 1/6 against a third each."""
    found = imitation(torch.zeros(1, 2), torch.tensor([[16.0, 1.0]]).log())
    assert found == pytest.approx(np.log(1 / 2) / 3 + np.log(2) * 2 / 3)


def test_the_loss_of_even_odds():
    is_known, is_own = torch.tensor([[True, False]]), torch.tensor([[[True, False], [False] * 2]])
    # The ranking is a toss, and each profile has three equally likely answers.
    assert loss(torch.zeros(1, 2, 2), is_known, is_own) == pytest.approx(np.log(2) + np.log(3) / 2)


@pytest.mark.parametrize("earlier", [None, shipped_weights()], ids=["anew", "from earlier weights"])
def test_training_lowers_the_loss_and_follows_its_seed(earlier):
    recipe = Recipe(worlds=5, steps=100, batch=(4, 4), widths=Widths(*[8] * 6))
    worlds = make_worlds(recipe, jobs=1)
    trainers = Trainer(recipe, worlds, earlier), Trainer(recipe, worlds, earlier)
    losses = [trainers[0].step(step).item() for step in range(recipe.steps)]
    assert np.mean(losses[-20:]) < np.mean(losses[:10]) - 0.1
    assert [trainers[1].step(step).item() for step in range(5)] == losses[:5]
