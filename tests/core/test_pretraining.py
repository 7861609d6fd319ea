import numpy as np
import pytest
import torch

from rangeguard.detectors.match import comparator
from rangeguard.detectors.match.front import FrontEnd
from rangeguard.detectors.match.templates import Bank
from rangeguard.graph import compile_rule
from rangeguard.pretraining import episodes, training
from rangeguard.pretraining.network import Comparator, loss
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


@pytest.mark.parametrize("cells", [64, 75])
def test_the_graph_computes_what_pytorch_trained(cells):
    world = random_world(np.random.default_rng(3), cells, 20)
    front = FrontEnd.suited_to(world.library)
    bank, weights = Bank(front, world.library, world.library_types), comparator.shipped_weights()

    def rule(x):
        found = bank.search(front.echo(x))
        given = {name: each[:, 0] for name, each in comparator.inputs(found, 1, cells).items()}
        return {
            "planes": comparator.planes(given["levels"], given["noise"], cells),
            "context": given["context"],
            "odds": comparator.compare(found, 1, cells, weights)[0],
        }

    planes, context, odds = compile_rule(rule, cells).run(world.field, "planes", "context", "odds")
    network = Comparator()
    network.load_state_dict({name: torch.tensor(each) for name, each in weights.items()})
    with torch.no_grad():
        expected = network(torch.tensor(planes), torch.tensor(context).flatten(0, 1))
    np.testing.assert_allclose(odds, expected, atol=1e-3)


def test_the_loss_of_even_odds():
    is_known, is_own = torch.tensor([[True, False]]), torch.tensor([[[True, False], [False] * 2]])
    # The ranking is a toss, and each profile has three equally likely answers.
    assert loss(torch.zeros(1, 2, 2), is_known, is_own) == pytest.approx(np.log(2) + np.log(3) / 2)


def test_an_interrupted_training_resumes_to_the_same_weights(tmp_path, monkeypatch):
    for module in (episodes, training):
        monkeypatch.setattr(module, "WORLDS_PER_SHARD", 2)
        monkeypatch.setattr(module, "PROFILES_PER_WORLD", 32)
    monkeypatch.setattr(training, "BATCH_WORLDS", 2)
    monkeypatch.setattr(training, "SHARDS_PER_ROUND", 2)
    recipe, lines = training.Recipe(seed=0, shards=2, rounds=3), []
    whole = training.train(tmp_path / "whole", recipe, lines.append)
    losses = [float(line.split()[5].rstrip(",")) for line in lines]
    assert losses[-1] < losses[0]

    def interrupt(_):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        training.train(tmp_path / "cut", recipe, interrupt)
    resumed = training.train(tmp_path / "cut", recipe, lines.append)
    assert len(lines) == 5
    assert all(np.array_equal(whole[name], resumed[name]) for name in whole)
