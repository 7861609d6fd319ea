"""Each method's loss and score, against values worked by hand or its formula written out."""

import math
from itertools import combinations

import numpy as np
import pytest
import torch
from torch import nn
from torch.distributions import Normal, kl_divergence
from torch.nn import functional
from torch.testing import assert_close

from rangeguard.detectors.deep import conad, deep_svdd, dmsvdd, hrn, memae, mpn, neutral, vae
from rangeguard.detectors.deep.base import Autoencoder
from rangeguard.detectors.deep.dmmsvdd import Ellipsoids
from rangeguard.detectors.deep.networks.autoencoder import Architecture
from rangeguard.detectors.deep.networks.mixture import Mixture

DESIGN = Architecture(32, features=4)
PROFILES = torch.tensor(np.random.default_rng(0).normal(size=(6, 32)), dtype=torch.float32)


class Unchanged(nn.Identity):
    """An encoder whose features are its inputs."""

    def views(self, x):
        return {"features": x}


def generator():
    return torch.Generator().manual_seed(1)


def loss(model, known, unknown=()):
    """As the training loop asks for it, on one batch of all the rows."""
    model.hold(profiles=torch.stack([torch.as_tensor(row) for row in (*known, *unknown)]))
    model.known = len(known)
    return model(torch.arange(len(model.profiles)), generator())


def novelty(model, x):
    return model.score(torch.as_tensor(x))["novelty"]


def ellipsoids(by_likelihood=False):
    """Covariances diag(4, 1) about (0, 0), and diag(1, 1) / 4 about (10, 0)."""
    corners = torch.tensor([[1.0, 1.0], [1.0, -1.0], [-1.0, 1.0], [-1.0, -1.0]])
    features = torch.cat([corners * torch.tensor([2, 1]), corners / 2 + torch.tensor([10, 0])])
    mixture = Mixture(features, torch.arange(8) // 4, ridge=0.0, prune=0.1)
    return Ellipsoids(Unchanged(), mixture, by_likelihood)


def test_the_dmmsvdd_loss_is_equation_11():
    assert loss(ellipsoids(), [[2.0, 2.0], [10.0, 1.0]]) == pytest.approx((5 + 4) / 2)


@pytest.mark.parametrize(("unit", "total"), [(1, 5 + 4 + 0.1 / 9), (2, 2.5 + 2 + 0.1 / 4.5)])
def test_the_dmmsad_loss_is_equation_12(unit, total):
    model = ellipsoids()
    model.eta, model.unit = 0.1, unit
    assert loss(model, [[2.0, 2.0], [10.0, 1.0]], [[0.0, 3.0]]) == pytest.approx(total / 3)


def test_equation_12_pulls_known_features_in_and_pushes_unknown_ones_out():
    model, x = ellipsoids(), torch.tensor([[2.0, 2.0], [0.0, 2.0]], requires_grad=True)
    model.eta = 0.1
    loss(model, x[:1], x[1:]).backward()
    # The distance's gradient is 2 covariance^-1 (z - mean); that of eta / d is -eta / d² of it.
    assert_close(x.grad, torch.tensor([[1, 4], [0, -0.1 / 16 * 4]]) / 2)


def test_the_dmmsvdd_novelty_is_equation_21():
    # (6, 0) is nearer the second mean, but only 3 deviations from the first.
    assert novelty(ellipsoids(), [[6.0, 0.0], [9.0, 0.0]]).tolist() == pytest.approx([9, 4])


def test_the_likelihood_score_counts_each_components_volume():
    # At (8, 0) both distances are 16, and the determinants are 4 and 1 / 16.
    expected = -math.log(math.exp(-8) / 2 + math.exp(-8) * 4)
    assert novelty(ellipsoids(by_likelihood=True), [[8.0, 0.0]]) == pytest.approx(expected)


def test_a_pruned_component_attracts_nothing():
    model = ellipsoids()
    model.mixture.alive[1] = False
    assert loss(model, [[10.0, 0.0]]) == pytest.approx(25)


def test_the_deep_svdd_centre_keeps_away_from_zero():
    sphere = deep_svdd.Sphere(Unchanged(), torch.tensor([[1, 0.02, -0.02, 0], [3, 0, 0, 0]]))
    assert sphere.centre.tolist() == pytest.approx([2, 0.1, -0.1, 0.1])


def test_the_deep_svdd_and_deep_sad_losses():
    sphere, known = deep_svdd.Sphere(Unchanged(), torch.ones(1, 2), eta=3), [[1.0, 2.0], [4.0, 5.0]]
    assert novelty(sphere, known).tolist() == [1, 25]
    assert loss(sphere, known) == 13
    assert loss(sphere, known, [[3.0, 1.0]]) == pytest.approx((1 + 25 + 3 / 4) / 3)


def test_the_soft_boundary_takes_its_radius_after_the_warm_up():
    sphere = deep_svdd.SoftSphere(Unchanged(), torch.ones(1, 1), nu=0.5)
    rows = [[2.0], [3.0], [4.0]]
    for epoch in (9, 10):
        sphere.start_epoch(epoch)
        assert loss(sphere, rows) == pytest.approx((1 + 4 + 9) / 3 / 0.5)
    assert loss(sphere, rows) == pytest.approx(4 + 5 / 3 / 0.5)
    assert novelty(sphere, rows).tolist() == [-3, 0, 5]


def test_dmsvdd_drops_small_spheres_and_sets_radii_at_the_quantile():
    spheres = dmsvdd.Spheres(Unchanged(), torch.tensor([[1.0], [20.0], [30.0]]), nu=0.5)
    rows = torch.tensor([[1.0], [2.0], [4.0], [20.0], [22.0], [29.0]])
    spheres.hold(profiles=rows)
    assert spheres.start_epoch(0) == {"components": 2}
    # Squared distances are 0, 1, 9 and, once 29 has lost its sphere, 0, 4, 81.
    assert novelty(spheres, rows).tolist() == [-1, 0, 8, -4, 0, 77]
    assert loss(spheres, rows) == pytest.approx((8 + 77) / 6 / 0.5)


def test_the_autoencoder_loss_is_equation_14():
    model = Autoencoder(DESIGN)
    errors = torch.linalg.norm(PROFILES - model.decoder(model.encoder(PROFILES)), dim=1) ** 2
    assert_close(novelty(model, PROFILES), errors)
    assert_close(loss(model, PROFILES), errors.mean())


def one_draw(model):
    """The features that `generator` draws from the posteriors, and their divergences."""
    posterior = Normal(*model.posterior(PROFILES))
    features = posterior.loc + posterior.scale * torch.randn(6, 4, generator=generator())
    return features, kl_divergence(posterior, Normal(0, 1)).sum(1)


def log_likelihood(model, features):
    """Of each cell, under its likeliest hypothesis."""
    means, variances = model.decode(features)
    return Normal(means, variances.sqrt()).log_prob(PROFILES[:, None]).amax(1).sum(1)


def test_the_vae_loss_is_the_negative_elbo_and_its_score_leaves_the_divergence_out():
    model = vae.ReconstructionProbability(DESIGN, 1.0, draws=3).eval()
    features, divergence = one_draw(model)
    assert_close(loss(model, PROFILES), (divergence - log_likelihood(model, features)).mean())
    mean, deviation = model.posterior(PROFILES)
    draws = [log_likelihood(model, mean + deviation * noise) for noise in model.noise]
    assert_close(novelty(model, PROFILES), -sum(draws) / 3)


def test_conad_learns_and_scores_by_each_cells_likeliest_hypothesis():
    model = conad.Hypotheses(DESIGN, 1.0, hypotheses=3, adversarial_weight=0).eval()
    features, divergence = one_draw(model)
    assert_close(loss(model, PROFILES), (divergence - log_likelihood(model, features)).mean())
    assert_close(novelty(model, PROFILES), -log_likelihood(model, model.posterior(PROFILES)[0]))


def test_conads_fakes_get_the_discriminators_gradient_reversed():
    model = conad.Hypotheses(DESIGN, 1.0, hypotheses=3, adversarial_weight=0.5).eval()
    real, fake = PROFILES[:3], PROFILES[3:].clone().requires_grad_()
    on_real, on_fake = model.discriminator(real).sigmoid(), model.discriminator(fake).sigmoid()
    plain, ours = -on_real.log().mean() - (1 - on_fake).log().mean(), model.contest(real, fake)
    assert_close(ours, plain)
    inputs = [fake, model.discriminator.linear.weight]
    for_fake, for_weight = torch.autograd.grad(plain, inputs)
    assert_close(torch.autograd.grad(ours, inputs), (-0.5 * for_fake, for_weight))


def test_memae_shrinkage_by_hand():
    weights = torch.tensor([[0.5, 0.3, 0.2, 0.0], [0.25] * 4])
    assert_close(memae.shrink(weights, 0.25), torch.tensor([[0.625, 0.375, 0, 0], [0.25] * 4]))


def test_memae_decodes_a_sparse_mix_of_its_slots():
    model = memae.Recalling(DESIGN, slots=5, entropy_weight=0.3)
    memory = model.slots.weight
    weights = (model.encoder(PROFILES) @ memory.T).softmax(1)
    weights = functional.normalize(weights * (weights > 1 / 5), p=1)
    errors = (PROFILES - model.decoder(weights @ memory)).square()
    assert_close(novelty(model, PROFILES), errors.sum(1))
    entropy = torch.special.entr(weights).sum(1).mean()
    assert_close(loss(model, PROFILES), errors.mean() + 0.3 * entropy)


def mpn_terms(model, profile):
    """The reconstruction error, compactness and diversity of one profile."""
    f = functional.normalize(model.decoder.body(model.encoder(profile[None]))[0].T)
    prototypes = functional.normalize(model.unit.logits(f).softmax(0).T @ f)
    similarity = f @ prototypes.T
    read = f + functional.normalize(similarity.softmax(1) @ prototypes)
    overlaps = [(1 - (p - q).square().sum()).relu() for p, q in combinations(prototypes, 2)]
    return [
        functional.mse_loss(model.decoder.head(read.T[None])[0, 0], profile),
        functional.mse_loss(f, prototypes[similarity.argmax(1)]),
        sum(overlaps) / len(overlaps),
    ]


def test_mpn_follows_its_formulas(monkeypatch):
    monkeypatch.setattr(mpn, "DIVERSITY_WEIGHT", 0.5)
    model = mpn.Prototypes(DESIGN, prototypes=3, share=0.25).eval()
    terms = torch.stack([torch.stack(mpn_terms(model, profile)) for profile in PROFILES])
    assert_close(loss(model, PROFILES), (terms @ torch.tensor([1, 1, 0.5])).mean())
    model.finish()
    logarithms = terms[:, :2].log()
    standardised = (logarithms - logarithms.mean(0)) / logarithms.std(0)
    expected = standardised @ torch.tensor([0.75, 0.25])
    assert_close(novelty(model, PROFILES), expected, atol=1e-3, rtol=0)


def test_the_hrn_penalty_is_on_the_true_gradient():
    model = hrn.Holistic(32, penalty=0.1, exponent=12)
    model.second.weight.data *= 200
    x = PROFILES / PROFILES.norm(dim=1, keepdim=True)
    x = (x - x.mean(1, keepdim=True)).requires_grad_()
    f = model.second(functional.leaky_relu(model.first(x)))[:, 0]
    (gradient,) = torch.autograd.grad(f.sum(), x, create_graph=True)
    expected = (0.1 * gradient.norm(dim=1) ** 12 - (f.sigmoid() + 0.01).log()).mean()
    actual, weights = loss(model, PROFILES), list(model.parameters())
    assert_close(novelty(model, PROFILES), -f)
    assert_close(actual, expected)
    assert_close(*(torch.autograd.grad(value, weights) for value in (actual, expected)))


def test_the_neutral_loss_contrasts_each_view_with_the_profile_and_the_other_views():
    model = neutral.Contrasting(DESIGN, count=3, temperature=0.5).eval()
    views = model.transformations(PROFILES)
    assert torch.equal(views[:, 0], PROFILES)
    z = [model.encoder(views[:, k]) for k in range(4)]

    def h(k, other):
        return (functional.cosine_similarity(z[k], z[other]) / 0.5).exp()

    terms = [(h(k, 0) / sum(h(k, other) for other in {0, 1, 2, 3} - {k})).log() for k in (1, 2, 3)]
    expected = -sum(terms) / (3 * math.log(3))
    assert_close(novelty(model, PROFILES), expected)
    assert_close(loss(model, PROFILES), expected.mean())
