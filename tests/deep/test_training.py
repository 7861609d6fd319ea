import numpy as np
import pytest
import torch
from torch import nn

from rangeguard.core.checkpoints import resumable
from rangeguard.core.errors import RangeguardError
from rangeguard.detectors.deep.networks import replay, training
from rangeguard.detectors.deep.networks.replay import ReplayedStep
from rangeguard.detectors.deep.networks.tracing import embed
from rangeguard.detectors.deep.networks.training import (
    Objective,
    Schedule,
    choose_device,
    seeded,
    train,
)
from rangeguard.graph import compile_rule


class Regression(Objective):
    def __init__(self, rows=20, noise=0.1):
        super().__init__()
        with seeded(0):
            self.network = nn.Sequential(nn.Linear(3, 4), nn.BatchNorm1d(4), nn.Linear(4, 1))
        inputs = np.random.default_rng(0).normal(size=(rows, 3)).astype(np.float32)
        self.hold(inputs=inputs, targets=inputs.sum(axis=1))
        self.noise, self.epochs_run, self.stop_at = noise, [], []

    def forward(self, rows, generator):
        inputs = self.inputs[rows] + self.noise * torch.randn(len(rows), 3, generator=generator)
        return (self.network(inputs)[:, 0] - self.targets[rows]).square().mean()

    def start_epoch(self, epoch):
        if epoch in self.stop_at:
            raise KeyboardInterrupt
        self.epochs_run.append(epoch)
        return {"epoch": epoch}


def run(objective, **changes):
    schedule = Schedule(**{"epochs": 6, "batch_size": 8, "learning_rate": 0.05, **changes})
    rows = len(objective.inputs)
    return train(objective, rows, schedule, seed=0, device="cpu", description="Training")


def weights(objective):
    return torch.cat([value.flatten() for value in objective.state_dict().values()])


def interrupt(folder):
    objective = Regression()
    objective.stop_at.append(4)
    with pytest.raises(KeyboardInterrupt), resumable(folder):
        run(objective, shape="one-cycle")


def test_training_lowers_the_loss_and_leaves_the_global_generator_alone():
    before = torch.get_rng_state()
    curves = run(Regression())
    assert curves["loss"][-1] < curves["loss"][0] / 3
    assert curves["epoch"] == [0, 1, 2, 3, 4, 5]
    assert torch.equal(before, torch.get_rng_state())


@pytest.mark.parametrize(("rows", "batch_size"), [(2, 8), (9, 8), (10, 8), (3, 2), (5, 1)])
def test_no_batch_is_a_single_row(rows, batch_size):
    assert len(run(Regression(rows), batch_size=batch_size)["loss"]) == 6


def test_weight_decay_is_the_gradient_of_the_penalty_in_equation_11():
    class Cancelling(Regression):
        def forward(self, rows, generator):
            return -0.5 / 2 * sum(weight.square().sum() for weight in self.parameters())

    objective = Cancelling()
    run(objective, weight_decay=0.5)
    assert torch.equal(weights(objective), weights(Cancelling()))
    run(objective, weight_decay=0.5, optimiser="adamw")
    assert not torch.equal(weights(objective), weights(Cancelling()))


def test_learning_rate_shapes():
    def rates(shape):
        return [Schedule(1, 1, 2.0, shape=shape).rate(done) for done in (0, 0.5, 1)]

    assert rates("step") == pytest.approx([2, 0.2, 0.2])
    assert rates("cosine") == pytest.approx([2, 1, 0])
    assert rates("one-cycle") == pytest.approx([0, 1, 0])


@pytest.mark.parametrize("damage", [None, "cut", "flip"])
def test_an_interrupted_run_ends_with_the_same_bits(tmp_path, monkeypatch, damage):
    monkeypatch.setattr(training, "CHECKPOINT_SECONDS", 0)
    interrupt(tmp_path)
    (checkpoint,) = tmp_path.iterdir()
    content = checkpoint.read_bytes()
    if damage:
        flipped = content[:-1] + bytes([content[-1] ^ 1])
        checkpoint.write_bytes(content[:100] if damage == "cut" else flipped)
    whole, resumed = Regression(), Regression()
    with resumable(tmp_path):
        curves = run(resumed, shape="one-cycle")
    assert resumed.epochs_run == list(range(0 if damage else 4, 6))
    assert curves == run(whole, shape="one-cycle")
    assert torch.equal(weights(whole), weights(resumed))


@pytest.mark.parametrize("change", [{"noise": 0.2}, {"rows": 21}])
def test_a_different_run_does_not_take_the_checkpoint(tmp_path, monkeypatch, change):
    monkeypatch.setattr(training, "CHECKPOINT_SECONDS", 0)
    interrupt(tmp_path)
    other = Regression(**change)
    with resumable(tmp_path):
        run(other, shape="one-cycle")
    assert other.epochs_run[0] == 0


def test_a_non_finite_loss_is_an_error():
    with pytest.raises(RangeguardError, match="not finite in epoch 1"):
        run(Regression(noise=float("inf")))


@pytest.mark.parametrize("name", ["gpu", "cuda:", "cuda:99", "cuda:01", "mps"])
def test_a_wrong_device_is_an_error(name):
    with pytest.raises(RangeguardError, match="device"):
        choose_device(name)


def test_an_embedded_network_computes_the_same_for_any_batch():
    network = nn.Sequential(nn.Linear(3, 4), nn.LeakyReLU(0.3), nn.Unflatten(1, (2, 2)))

    def score(x):
        return {"features": (1 - network(x).transpose(1, 2)[:, 0]).softmax(1)}

    program, inputs = compile_rule(lambda x: embed(score, x, 3), 3), torch.randn(20, 3)
    for rows in (inputs[:1], inputs):
        expected = score(rows)["features"].detach()
        np.testing.assert_allclose(program.run(rows.numpy(), "features")[0], expected, atol=1e-6)
    with pytest.raises(NotImplementedError, match="cannot use torch's tanh"):
        compile_rule(lambda x: embed(lambda rows: {"features": rows.tanh()}, x, 3), 3)


def test_a_replayed_epoch_takes_the_steps_of_a_plain_one(monkeypatch):
    """With a stand-in for CUDA's graph, which records a step without taking it."""
    taken, graphs = [], []

    class Graph:
        is_capturing = False

        def __enter__(self):
            assert replay._capturing.locked()
            assert default.state is generator
            graphs.append(self)
            self.is_capturing = True

        def __exit__(self, *_):
            self.is_capturing = False

        def replay(self):
            taken.append(("replayed", self.rows.tolist()))

    class DefaultGenerator:
        state = "its own"

        def graphsafe_get_state(self):
            return self.state

        def graphsafe_set_state(self, state):
            self.state = state

    def learn(rows):
        if graphs and graphs[-1].is_capturing:
            graphs[-1].rows = rows
        else:
            taken.append(("plain", rows.tolist()))

    monkeypatch.setattr(torch.cuda, "CUDAGraph", Graph)
    monkeypatch.setattr(torch.cuda, "graph", lambda graph, capture_error_mode: graph)
    default, generator = DefaultGenerator(), torch.Generator()
    monkeypatch.setattr(torch.cuda, "default_generators", [default])
    monkeypatch.setattr(torch.cuda, "current_device", lambda: 0)
    step, batches = ReplayedStep(learn, 2, generator), torch.arange(11).split([2, 2, 2, 2, 3])
    for batch in batches:
        step(batch)
    assert [rows for _, rows in taken] == [batch.tolist() for batch in batches]
    assert [how for how, _ in taken] == ["plain", "plain", "replayed", "replayed", "plain"]
    assert len(graphs) == 1
    assert default.state == "its own"
