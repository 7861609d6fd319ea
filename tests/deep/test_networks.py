import math

import numpy as np
import pytest
import torch
from torch import nn

from rangeguard.detectors.deep.networks.attention import DualAttention
from rangeguard.detectors.deep.networks.autoencoder import Architecture, Decoder, Encoder
from rangeguard.detectors.deep.networks.layers import Block, Convolution
from rangeguard.detectors.deep.networks.mixture import Mixture, survivors


def assert_same_values_and_gradients(ours, plain, inputs, weights):
    actual, expected = ours(inputs), plain(inputs)
    torch.testing.assert_close(actual, expected)
    upstream = torch.randn_like(expected)
    torch.testing.assert_close(
        torch.autograd.grad(actual, [inputs, *weights], upstream),
        torch.autograd.grad(expected, [inputs, *weights], upstream),
    )


@pytest.mark.parametrize(("pools", "upsamples"), [(False, False), (True, False), (False, True)])
@pytest.mark.parametrize("learns", [False, True])
def test_a_block_equals_the_plain_layers(pools, upsamples, learns):
    ours = Block(3, 4, pools, upsamples).double()
    convolution = nn.Conv1d(3, 4, 5, padding=2, bias=False)
    convolution.weight = ours.convolution.weight
    norm = nn.BatchNorm1d(4, eps=1e-4, affine=False).double()
    plain = nn.Sequential(
        nn.Upsample(scale_factor=1 + upsamples),
        convolution,
        norm,
        nn.LeakyReLU(0.01),
        nn.MaxPool1d(1 + pools),
    )
    maps = (torch.randn(5, 3, 12, dtype=torch.float64) + 1).requires_grad_()
    for network in (ours, plain):
        network(maps)
        network.train(learns)
    assert_same_values_and_gradients(ours, plain, maps, [convolution.weight])
    torch.testing.assert_close(
        [ours.mean[:, 0], ours.variance[:, 0]], [norm.running_mean, norm.running_var]
    )


@pytest.mark.parametrize("outputs", [1, 4])
def test_an_upsampling_convolution_equals_the_plain_layers(outputs):
    ours = Convolution(8, outputs, upsamples=True).double()
    maps = torch.randn(3, 8, 7, dtype=torch.float64, requires_grad=True)
    assert_same_values_and_gradients(
        ours,
        lambda x: torch.conv1d(x.repeat_interleave(2, 2), ours.weight, padding=2),
        maps,
        [ours.weight],
    )


def test_channel_attention_by_hand():
    attention = DualAttention(2, 2, channel=True, position=False)
    attention.channel.alpha.data.fill_(0.5)
    # Similarities are [[1, 1], [1, 2]], so the weights are (1, 1) / 2 and (1, e) / (1 + e).
    expected = [[1.5, 0.25], [1.5, 1 + 0.5 * math.e / (1 + math.e)]]
    result = attention(torch.tensor([[[1.0, 0.0], [1.0, 1.0]]]))
    np.testing.assert_allclose(result[0].detach(), expected, rtol=1e-6)


def test_channel_attention_keeps_its_values_and_gradients_where_weights_underflow():
    attention = DualAttention(4, 6, channel=True, position=False).double()
    alpha = attention.channel.alpha
    alpha.data.fill_(0.3)
    maps = (6 * torch.randn(3, 4, 6, dtype=torch.float64)).requires_grad_()
    assert_same_values_and_gradients(
        attention, lambda a: alpha * (a @ a.mT).softmax(2) @ a + a, maps, [alpha]
    )


def test_position_attention_by_hand():
    attention = DualAttention(1, 2, channel=False, position=True)
    for parameter, value in zip(attention.parameters(), (0.5, 1, math.log(3), 4), strict=True):
        parameter.data.fill_(value)
    # For a = (0, 1), position 0 weighs both alike and position 1 weighs them 1 : 3; d = (0, 4).
    result = attention(torch.tensor([[[0.0, 1.0]]]))
    np.testing.assert_allclose(result[0, 0].detach(), [0.5 * 2, 1 + 0.5 * 3], rtol=1e-6)


@pytest.mark.parametrize("repeats", [1, 2])
def test_dual_attention_follows_equations_7_to_10(repeats):
    attention = DualAttention(4, 6, True, True, repeats).double()
    position, alpha = attention.position, attention.channel.alpha
    alpha.data.fill_(0.3)
    position.beta.data.fill_(-0.7)

    def equations(a):
        a = a.repeat_interleave(repeats, 2)
        b, c, d = (layer.weight @ a for layer in (position.b, position.c, position.d))
        s = torch.einsum("nil,njl->nij", a, a).softmax(1)
        p = torch.einsum("nci,ncj->nij", b, c).softmax(1)
        first = alpha * torch.einsum("nij,nil->njl", s, a) + a
        second = position.beta * torch.einsum("nij,nci->ncj", p, d) + a
        return (first + second)[..., ::repeats]

    maps = torch.randn(3, 4, 6, dtype=torch.float64, requires_grad=True)
    assert_same_values_and_gradients(attention, equations, maps, list(attention.parameters()))


def test_the_layers_have_the_sizes_of_table_1():
    design = Architecture(256, channel_attention=True, position_attention=True)
    network, sizes = nn.Sequential(Encoder(design), Decoder(design)), []
    for layer in network.modules():
        if isinstance(layer, Block | Convolution | DualAttention):
            layer.register_forward_hook(lambda _, __, result: sizes.append(result.shape[1:]))
    network(torch.rand(2, 256))
    assert sizes[:4] == [(8, 128), (16, 64), (16, 64), (8, 32)]
    assert sizes[4:] == [(8, 32), (16, 64), (16, 64), (8, 128), (1, 256)]
    assert not [name for name, _ in network.named_parameters() if "bias" in name]


@pytest.mark.parametrize("network", ["paper-a", "paper-b"])
@pytest.mark.parametrize("cells", [2, 33, 200, 4093])
def test_any_length_is_rebuilt_and_its_last_cell_counts(network, cells):
    is_a = network == "paper-a"
    design = Architecture(cells, 32, network, is_a, is_a)
    encoder, profiles = Encoder(design).eval(), torch.rand(2, cells)
    profiles[1, :-1] = profiles[0, :-1]
    views = encoder.views(profiles)
    assert not torch.equal(*views["features"])
    assert Decoder(design)(views["features"]).shape == (2, cells)
    assert not is_a or views["attention"].shape[1] <= 128


def test_mahalanobis_distances_by_hand():
    cross = torch.tensor([[2.0, 2.0], [-2.0, -2.0], [1.0, -1.0], [-1.0, 1.0]])
    features, members = torch.cat([cross, cross / 2 + 10]), torch.tensor([0] * 4 + [1] * 4)
    mixture = Mixture(features, members, ridge=0.0, prune=0.1)
    # The first covariance is [[2.5, 1.5], [1.5, 2.5]]: 4 along (1, 1) and 1 along (1, -1).
    queries = torch.tensor([[1.0, 1.0], [1.0, -1.0], [11.0, 9.0]])
    np.testing.assert_allclose(mixture.nearest_distance(queries), [0.5, 2, 8], rtol=1e-5)
    np.testing.assert_allclose(mixture.distances(queries)[0], [0.5, 162], rtol=1e-5)
    np.testing.assert_allclose(mixture.log_determinants.exp(), [4, 0.25], rtol=1e-5)


def test_pruning_follows_equation_15():
    members = torch.tensor([0] * 20 + [1] * 2 + [2])
    assert survivors(members, 4, 0.1).tolist() == [True, True, False, False]
    features = torch.randn(23, 2) + 50 * members[:, None]
    mixture = Mixture(features, members, ridge=1e-4, prune=0.1)
    mixture.refit(features)
    assert mixture.alive.tolist() == [True, True, False]
    torch.testing.assert_close(mixture.means[0], features[:20].mean(0))
    torch.testing.assert_close(mixture.means[1], features[20:].mean(0))
