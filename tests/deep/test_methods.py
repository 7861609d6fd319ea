"""The deep methods as wholes: lengths, collapse, resuming, enrolling and devices."""

import copy
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

from rangeguard import Profiles, RangeguardError, Rejector
from rangeguard.core.checkpoints import resumable
from rangeguard.detectors import METHODS, detector_class, make_detector
from rangeguard.detectors.base import Library
from rangeguard.detectors.deep.base import DeepDetector
from rangeguard.detectors.deep.networks import training

DEEP = [name for name in METHODS if issubclass(detector_class(name), DeepDetector)]
every_method = pytest.mark.parametrize("method", DEEP)
needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA device")


def echoes(widths, rows, seed=0, cells=32):
    """Targets whose type is their width, as a share of the window."""
    rng, labels = np.random.default_rng(seed), np.resize(widths, rows)
    is_target = np.abs(np.linspace(-0.5, 0.5, cells)) < labels[:, None] / 2
    profiles = is_target * rng.uniform(0.7, 1, (rows, cells)) + rng.rayleigh(0.02, (rows, cells))
    return Profiles(profiles, labels, np.arange(rows) // 4)


LIBRARY = echoes([0.2, 0.4], 48)


def brief(method, preset=None, **options):
    wanted = {"epochs": 1, "pretrain_epochs": 1, "batch_size": 16, "device": "cpu"}
    defaults = detector_class(method)().get_params()
    return make_detector(
        method, preset, **{k: wanted[k] for k in wanted.keys() & defaults} | options
    )


def learn(detector, library=LIBRARY):
    """Fit without building the scoring graph."""
    return detector.fit_library(Library(library, echoes([0.8], 8, cells=library.cells).profiles))


def torch_outputs(detector, profiles, device="cpu"):
    x = torch.tensor((profiles - detector.mean_) / detector.deviation_, dtype=torch.float32)
    with torch.no_grad():
        outputs = copy.deepcopy(detector.model_).to(device).score(x.to(device))
    return {name: values.cpu().numpy() for name, values in outputs.items()}


def assert_the_graph_scores_as_the_network(detector, profiles):
    expected = torch_outputs(detector, profiles)
    expected.pop("expected", None)
    for name, actual in zip(expected, detector.program_.run(profiles, *expected), strict=True):
        scale = np.abs(expected[name]).max()
        np.testing.assert_allclose(actual, expected[name], atol=2e-4 * scale, err_msg=name)
    assert np.ptp(expected["novelty"]) > 0


@every_method
@pytest.mark.parametrize("cells", [32, 77, 4096])
def test_any_length_fits_and_its_graph_scores_as_the_network(method, cells):
    library = echoes([0.2, 0.4], 8, cells=cells)
    assert_the_graph_scores_as_the_network(brief(method).fit(library), library.profiles[:3])


@pytest.mark.parametrize(
    ("method", "preset"), [(name, key) for name in DEEP for key in detector_class(name).presets]
)
def test_every_preset_fits_and_its_graph_scores_as_the_network(method, preset):
    detector = brief(method, preset, epochs=5).fit(LIBRARY)
    assert_the_graph_scores_as_the_network(detector, LIBRARY.profiles)


@pytest.mark.parametrize("channel", [False, True])
@pytest.mark.parametrize("position", [False, True])
def test_each_attention_reaches_the_graph(channel, position):
    options = {"channel_attention": channel, "position_attention": position}
    detector = brief("dmmsvdd", pretrain_epochs=5, novelty="likelihood", **options).fit(LIBRARY)
    scales = [p for p in detector.model_.encoder.attention.parameters() if p.ndim == 0]
    assert [abs(scale) > 1e-3 for scale in scales] == [True] * (channel + position)
    assert_the_graph_scores_as_the_network(detector, LIBRARY.profiles)


@pytest.mark.parametrize("method", ["dmmsad", "deep-sad"])
def test_examples_of_an_unknown_type_push_it_further_out(method):
    def lead(eta):
        detector = brief(method, epochs=10, learning_rate=3e-3, eta=eta)
        detector.fit(echoes([0.2, 0.4], 96), unknown=echoes([0.3], 32, seed=1))
        known, unknown = (echoes(widths, 40, seed=2) for widths in ([0.2, 0.4], [0.3]))
        return np.median(detector.score_samples(unknown)) / np.median(detector.score_samples(known))

    assert lead(eta=100.0) > 1.5 * lead(eta=0.0)


@pytest.mark.parametrize("method", ["dmmsvdd", "dmmsad", "dmsvdd", "deep-svdd", "deep-sad"])
def test_a_network_that_weight_decay_collapses_is_an_error(method):
    options = {"epochs": 60, "learning_rate": 0.1, "weight_decay": 1e12, "pretrain_epochs": 0}
    with pytest.raises(RangeguardError, match="collapsed"):
        learn(brief(method, **options))


@pytest.mark.parametrize(
    ("method", "option", "value"),
    [
        ("dmmsvdd", "components", 0),
        ("dmmsvdd", "ridge", 0.0),
        ("dmmsvdd", "novelty", "volume"),
        ("dmmsad", "eta", -1.0),
        ("deep-svdd", "nu", 0.0),
        ("ae", "epochs", -1),
        ("ae", "learning_rate", float("nan")),
        ("ae", "network", "resnet"),
        ("neutral", "transformations", 1),
    ],
)
def test_a_bad_option_is_named(method, option, value):
    with pytest.raises(RangeguardError, match=option):
        learn(brief(method, **{option: value}))


# ----- Resuming -----


class Epochs(list):
    """Records the epochs that training starts, and interrupts it once `allowed` are done."""

    allowed = None

    def __call__(self, epochs, description):
        for epoch in epochs:
            if len(self) == self.allowed:
                raise KeyboardInterrupt
            self.append((description, epoch))
            yield epoch


@pytest.mark.parametrize(
    ("method", "options", "allowed"),
    [
        *((method, {"epochs": 3}, 2) for method in DEEP),
        ("dmmsvdd", {"pretrain_epochs": 3}, 1),
        ("deep-svdd", {"epochs": 13, "objective": "soft-boundary"}, 12),
    ],
)
def test_an_interrupted_fit_resumes_to_the_same_bits(
    method, options, allowed, tmp_path, monkeypatch
):
    whole, epochs = Epochs(), Epochs()
    monkeypatch.setattr(training, "CHECKPOINT_SECONDS", 0)
    monkeypatch.setattr(training, "track", whole)
    expected = learn(brief(method, **options))
    monkeypatch.setattr(training, "track", epochs)
    epochs.allowed = allowed
    with pytest.raises(KeyboardInterrupt), resumable(tmp_path):
        learn(brief(method, **options))
    epochs.allowed = None
    with resumable(tmp_path):
        resumed = learn(brief(method, **options))
    assert epochs == whole
    assert resumed.history_ == expected.history_
    torch.testing.assert_close(
        resumed.model_.state_dict(), expected.model_.state_dict(), rtol=0, atol=0
    )
    assert not tmp_path.exists()


# ----- Enrolling -----


@pytest.mark.parametrize("method", ["dmmsvdd", "dmmsad"])
def test_a_saved_model_enrolls_a_type_from_its_own_encoder(method, tmp_path):
    options = {"pretrain_epochs": 5, "epochs": 1, "components": 4, "device": "cpu"}
    fitted = Rejector(method, options=options).fit(echoes([0.2, 0.4], 400), self_test=False)
    fitted.save(tmp_path / "model")
    rejector = Rejector.load(tmp_path / "model")
    old, new, other = (echoes(widths, 100, seed=1) for widths in ([0.2, 0.4], [0.6], [0.8]))
    assert rejector.decide(new).unknown.all()
    before = rejector.explain(old)["features"]

    rejector.enroll(echoes([0.6], 200, seed=2))
    assert "pretraining loss" not in rejector.model_.history
    assert np.corrcoef(before.ravel(), rejector.explain(old)["features"].ravel())[0, 1] > 0.95
    assert rejector.decide(other).unknown.all()
    for known in (old, new):
        decisions = rejector.decide(known)
        assert decisions.unknown.mean() < 0.2
        assert np.array_equal(decisions.label, known.labels)


# ----- Devices -----


@pytest.mark.parametrize(
    ("method", "options"),
    [
        *((method, {}) for method in DEEP),
        ("deep-svdd", {"objective": "soft-boundary", "epochs": 11}),
    ],
)
def test_a_training_step_can_be_replayed(method, options):
    """Meta tensors hold no values, so whatever would make CUDA wait for one raises."""
    model = learn(brief(method, **options)).model_
    model.hold(profiles=LIBRARY.profiles)
    model.to("meta").train()
    buffers = list(model.buffers())
    loss = model(torch.arange(16, device="meta"), None)
    loss.backward()
    assert loss.is_meta
    assert all(old is new for old, new in zip(buffers, model.buffers(), strict=True))
    assert all(weight.grad.is_meta for weight in model.parameters())


@needs_cuda
@every_method
def test_a_network_trained_on_cuda_scores_there_as_its_graph_does_on_the_cpu(method, monkeypatch):
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)
    detector = brief(method, device="cuda").fit(LIBRARY)
    on_cuda = torch_outputs(detector, LIBRARY.profiles, "cuda")["novelty"]
    tolerance = 1e-3 * np.abs(on_cuda).max()
    np.testing.assert_allclose(-detector.score_samples(LIBRARY), on_cuda, atol=tolerance)


def losses_on(device, method):
    """Two epochs of twelve steps, which is enough to be replayed."""
    detector = brief(method, device=device, epochs=2, learning_rate=1e-4)
    return learn(detector, echoes([0.2, 0.4], 192)).history_["loss"]


@needs_cuda
@every_method
def test_a_replayed_training_has_the_losses_of_a_plain_one(method, monkeypatch):
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)
    monkeypatch.setattr(torch.backends.cudnn, "deterministic", True)
    before, replayed = torch.cuda.get_rng_state(), losses_on("cuda", method)
    assert torch.equal(before, torch.cuda.get_rng_state())
    monkeypatch.setattr(training, "can_replay", lambda *_: False)
    assert replayed == pytest.approx(losses_on("cuda", method), rel=1e-3)


@pytest.mark.parametrize(
    ("device", "fits"), [("cpu", 2), pytest.param("cuda", 12, marks=needs_cuda)]
)
def test_threads_train_as_each_does_alone(device, fits):
    alone = losses_on(device, "vae")
    with ThreadPoolExecutor(4) as pool:
        for losses in pool.map(losses_on, [device] * fits, ["vae"] * fits):
            assert losses == pytest.approx(alone, rel=1e-3)
