"""Channels, bursts, the cell size, individuals and elevation."""

import numpy as np
import pytest
from scipy.io import savemat

from rangeguard import integrate
from rangeguard.core.profiles import Profiles
from rangeguard.io import read, read_batches, write_native


@pytest.fixture
def pair(x):
    return np.stack([x, x[::-1] / 3], axis=1)


@pytest.mark.parametrize("rows", [1, 40])
def test_native_layout_keeps_every_column_and_fact(pair, rows):
    angles = np.arange(40) / 3
    facts = {"cell_m": 0.3, "channels": ("HH", "VH"), "pulses": 2, "coherent": False}
    data = Profiles(pair, individuals=np.arange(40) // 9, elevation_deg=angles, **facts)[:rows]
    write_native(data, "a.npz")
    again = read("a.npz")
    np.testing.assert_equal((again.profiles, again.columns), (data.profiles, data.columns))
    assert again.facts == facts


@pytest.mark.parametrize("order", [(0, 1, 2), (0, 2, 1), (2, 1, 0), (2, 0, 1), (1, 0, 2)])
def test_an_axis_of_channels_wherever_it_is(pair, names, reads_as, refused, order):
    savemat("a.mat", {"echo": pair.transpose(order), "label": names})
    refused("a.mat", "--channels", "--pulses")
    assert reads_as("a.mat", pair, names, channels="HH,VH").channels == ("HH", "VH")
    assert read("a.mat", channels=2).channels == ("1", "2")
    refused("a.mat", "--channels", channels="a,b,c")


def test_one_profile_of_two_channels(pair, reads_as):
    np.save("a.npy", pair[0].T)
    reads_as("a.npy", pair[:1], channels=["HH", "VV"])


def test_a_variable_per_polarisation(pair, reads_as, refused):
    savemat("a.mat", {"hrrp_HH": pair[:, 0].T, "hrrp_VH": pair[:, 1].T, "az": np.arange(40)})
    assert reads_as("a.mat", pair).channels == ("HH", "VH")
    reads_as("a.mat", pair[:, ::-1], channels="vh,hh")
    reads_as("a.mat", pair[:, 1], channels="VH")
    reads_as("a.mat", pair[:, 1], variable="hrrp_VH")
    refused("a.mat", "HH, VH", channels="VV")
    savemat("a.mat", {"co": pair[:, 0], "cross": pair[:, 1]})
    assert reads_as("a.mat", pair, channels="co,cross").channels == ("co", "cross")


@pytest.fixture
def bursts(x):
    """Eight pulses of each of ten profiles, which turn in phase as a moving target's do."""
    phases = np.random.default_rng(0).uniform(0, 7, (10, 1, 50)) + 0.7 * np.arange(8)[:, None]
    return x[:10, None] * np.exp(1j * phases)


def test_complex_pulses_are_integrated_with_their_phases(bursts, x, refused):
    labels = np.arange(10) // 5
    np.savez("native.npz", profiles=bursts, pulses=8, labels=labels)
    savemat("axis.mat", {"iq": bursts.T, "label": labels})
    savemat("rows.mat", {"iq": bursts.reshape(80, 50), "label": labels.repeat(8)})
    for data in (read("native.npz"), read("axis.mat", pulses=8), read("rows.mat", pulses="8")):
        np.testing.assert_allclose(data.profiles, integrate(bursts).profiles, rtol=1e-4)
        assert np.corrcoef(data.profiles.ravel(), x[:10].ravel())[0, 1] > 0.99
        assert (data.pulses, data.coherent, "".join(data.labels)) == (8, True, "0000011111")
    refused("rows.mat", "80 pulses", "--pulses", pulses=7)
    write_native(data, "done.npz")
    np.testing.assert_array_equal(read("done.npz", pulses=8).profiles, data.profiles)
    refused("done.npz", "already integrated", pulses=5)


def test_no_batch_splits_a_burst(bursts, monkeypatch):
    for module in ("variable", "dataset"):
        monkeypatch.setattr(f"rangeguard.io.{module}.BATCH_VALUES", 50 * 2 * 20)
    both = np.stack([abs(bursts), 2 * abs(bursts)], axis=2)
    np.savez("a.npz", profiles=both.reshape(80, 2, 50), channels=["H", "V"])
    found = np.vstack([each.profiles for each in read_batches("a.npz", pulses=8)])
    np.testing.assert_allclose(found, integrate(both, channels=["H", "V"]).profiles, rtol=1e-4)


@pytest.mark.parametrize(
    ("beside", "cell_m"),
    [
        ({"range": 900 + 0.3 * np.arange(50)}, 0.3),
        ({"range_km": 3e-4 * np.arange(50)}, 0.3),
        ({"range_m": np.arange(50)}, 1),
        ({"range": np.arange(50)}, None),
        ({"cell_m": 0.3}, 0.3),
        ({"rangeStep_cm": 30}, 0.3),
    ],
)
def test_cell_size(x, reads_as, beside, cell_m):
    savemat("a.mat", {"hrrp": x, **beside})
    assert reads_as("a.mat", x).cell_m == pytest.approx(cell_m)
    assert read("a.mat", cell_size="0.5").cell_m == 0.5


def test_falling_range_axis(x, reads_as):
    savemat("a.mat", {"hrrp": x[:, ::-1], "range": -0.3 * np.arange(50)})
    reads_as("a.mat", x)


def test_files_must_share_a_cell_size(x, refused):
    for name, size in {"a": 0.3, "b": 0.4}.items():
        np.savez(name, profiles=x, cell_m=size)
    refused(["a.npz", "b.npz"], "b.npz", "0.4", "0.3")


def test_individuals_and_elevation(x, refused):
    np.savez("a.npz", hrrp=x, hull_no=np.arange(40) // 20 + 71, depression=17, tilt=np.arange(40.0))
    data = read("a.npz")
    assert (data.individuals[-1], data.elevation_deg[-1], data.labels) == ("72", 17, None)
    for place, angle in (("tilt", 39), (30, 30), ("2.0", 2), ("column 2", x[-1, 2])):
        assert read("a.npz", elevation=place).elevation_deg[-1] == angle
    refused("a.npz", "2.0 (degrees)", elevation=2)
    np.savez("a.npz", hrrp=x, elevation=412.0)
    refused("a.npz", "height", "--elevation")


@pytest.mark.parametrize("option", [{"pulses": "2.5"}, {"cell_size": -1}, {"cell_size": "fine"}])
def test_wrong_numbers_are_named(refused, option):
    refused("a.npz", "is not a positive", **option)


def test_an_axis_of_i_and_q(bursts, x, reads_as):
    np.save("a.npy", np.stack([bursts.real, bursts.imag], axis=-1))
    reads_as("a.npy", integrate(bursts).profiles, channels="I,Q", pulses=8)
    np.save("a.npy", np.stack([bursts[:, 0].real.T, bursts[:, 0].imag.T]))
    reads_as("a.npy", x[:10], channels="re,im")
