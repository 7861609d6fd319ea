"""A whole rejector behind ordinary receivers. A case costs a fit, so one receiver does it all."""

import json

import numpy as np
import pytest

from rangeguard import Rejector, integrate
from rangeguard.io import write_native
from rangeguard.signal import effects
from rangeguard.simulate import simulate_bursts
from rangeguard.watch import Watcher


def rates(rejector, field):
    """The false alarms and the catch."""
    is_known, unknown = np.isin(field.labels, rejector.types), rejector.decide(field).unknown
    return unknown[is_known].mean(), unknown[~is_known].mean()


def changed(data, effect):
    return data.replace(profiles=effect(data.profiles))


def empty_windows(cells):
    rng = np.random.default_rng(0)
    noise = np.abs(np.fft.ifft(rng.normal(size=(400, cells * 2)).view(complex) * np.hamming(cells)))
    return noise, noise * np.sqrt(rng.gamma(1, size=noise.shape)), effects.sloped(noise, 20)


def assert_as_good(rejector, field, effect, control):
    alarms, caught = rates(rejector, changed(field, effect))
    assert alarms <= control[0] + 0.05
    assert caught >= control[1] - 0.08
    for windows in empty_windows(field.cells):
        assert np.mean(~rejector.decide(effect(windows), check_units=False).unknown) <= 0.01


def test_what_the_receiver_does_to_library_and_field_costs_nothing(fitted, library, field):
    def receiver(x):
        x = effects.with_fixed_echo(effects.sloped(x, 15), 4, decay=0.5)
        return effects.padded(effects.oversampled(x, 4), 50, 300)

    rejector = Rejector().fit(changed(library, receiver))
    assert_as_good(rejector, field, receiver, rates(fitted, field))
    views, raw = rejector.explain(changed(field[:20], receiver)), receiver(field.profiles[:20])
    shown = views["places"][np.arange(20), views["seen"].argmax(axis=1)].astype(int)
    assert np.median(raw[np.arange(20), shown] / raw[:, 150:1000].max(axis=1)) > 0.5


@pytest.mark.parametrize(
    "effect",
    [
        lambda x: effects.sloped(x, 20),
        lambda x: effects.rolled_off(x, 15),
        lambda x: effects.with_fixed_echo(x, 2),
    ],
    ids=["slope", "roll-off", "leakage"],
)
def test_what_it_does_in_the_field_alone_costs_nothing_and_is_no_cause(fitted, field, effect):
    assert_as_good(fitted, field, effect, rates(fitted, field))
    assert not any(
        "look" in each or "sharp" in each for each in fitted.check(changed(field, effect))
    )


def test_clutter_is_not_known_in_a_window_shorter_than_the_targets(library):
    rejector = Rejector().fit(changed(library, lambda x: x[:, 96:160]))
    for windows in empty_windows(64):
        assert np.mean(~rejector.decide(windows, check_units=False).unknown) <= 0.01


def test_coherent_bursts_keep_the_rate_against_single_pulses(fitted, field):
    bursts = simulate_bursts("aircraft", 16, per_type=20, seed=1, track_length=1, snr_db=3)[1]
    alarms, caught = rates(fitted, integrate(bursts.samples, **bursts.known))
    assert alarms <= rates(fitted, field)[0] + 0.05
    assert caught >= 0.9


def untapered(x):
    taper = 0.54 + 0.46 * np.cos(2 * np.pi * np.fft.fftfreq(x.shape[1]))
    return np.abs(np.fft.ifft(np.fft.fft(x) / taper))


@pytest.mark.parametrize(
    ("effect", "word"),
    [
        (lambda x: np.minimum(x, np.quantile(x, 0.98, axis=1, keepdims=True)), "clipped"),
        (lambda x: np.minimum(x, np.quantile(x.max(axis=1), 0.3)), "clipped"),
        (untapered, "sidelobes"),
    ],
)
def test_clipping_and_sidelobes_are_named(fitted, field, effect, word):
    assert word in " ".join(fitted.check(changed(field, effect)))
    assert word not in " ".join(fitted.check(field))


def test_an_elevation_outside_the_librarys_is_named(library):
    def seen_from(degrees):
        return library.replace(elevation_deg=np.full(len(library), degrees))

    rejector = Rejector("kde").fit(seen_from(10.0), self_test=False)
    assert "elevation near 30 degrees, outside" in rejector.check(seen_from(30.0))[-1]
    assert rejector.check(seen_from(12.0)) == []


@pytest.fixture(scope="module")
def aspect_aware(fitted):
    return fitted.for_field(aspect_error=2)


@pytest.mark.parametrize(
    ("convention", "word"),
    [(np.radians, "radians"), (np.negative, "port and"), (lambda a: a + 180, "look 180 degrees")],
)
def test_aspects_by_another_convention_are_named(aspect_aware, field, convention, word):
    assert word in aspect_aware.check(field.replace(aspect_deg=convention(field.aspect_deg)))[0]
    assert "aspects" not in " ".join(aspect_aware.check(field))


def test_score_and_watch_name_them_too(run, aspect_aware, field):
    aspect_aware.save("model.rg")
    turned = field[::3].replace(aspect_deg=field.aspect_deg[::3] + 180)
    write_native(turned, "turned.npz")
    assert "180 degrees" in run("score", "model.rg", "turned.npz", "-o", "out.csv").stderr
    lines = [
        json.dumps({"profile": x.tolist(), "aspect_deg": float(aspect)}).encode()
        for x, aspect in zip(turned.profiles[:200], turned.aspect_deg, strict=False)
    ]
    assert "180 degrees" in str(Watcher(aspect_aware).answer(lines))
