"""Four ship classes of many hulls each, with overlapping lengths."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from rangeguard.simulate.fleet import Campaign, Fleet, Interval
from rangeguard.simulate.radar import Radar
from rangeguard.simulate.target import Part, Target, assemble

HULLS = 200
# Hulls are numbered by length, so every tenth one spans its class.
TEST_HULLS = range(5, HULLS, 10)
FORWARD = (1, 0.5, 0)


class ShipClass(NamedTuple):
    """Places along the hull are shares of its length from the stern."""

    length_m: Interval
    house_start: Interval
    house_length: Interval
    house_centres: int
    deck_fittings: tuple[int, int]  # container stacks, cranes, manifolds, winches
    fitting_amplitude: float
    fitting_places: Interval


CLASSES = {
    "cargo": ShipClass((70, 260), (0.04, 0.2), (0.06, 0.12), 8, (5, 13), 0.8, (0.25, 0.9)),
    "fishing": ShipClass((15, 80), (0.3, 0.6), (0.2, 0.3), 6, (1, 4), 0.8, (0.02, 0.3)),
    "passenger": ShipClass((30, 250), (0.05, 0.2), (0.5, 0.72), 24, (1, 3), 0.5, (0.85, 0.95)),
    "tanker": ShipClass((80, 260), (0.03, 0.08), (0.08, 0.14), 8, (1, 4), 0.7, (0.45, 0.6)),
}


def build(name: str, hull: int) -> Target:
    kind, rng = CLASSES[name], np.random.default_rng([hull, *name.encode()])
    return assemble(_parts(kind, np.geomspace(*kind.length_m, HULLS)[hull], rng), rng)


def _parts(kind: ShipClass, length: float, rng: np.random.Generator) -> Iterator[Part]:
    bow, side = length / 2, length ** (2 / 3) / 2 * rng.uniform(0.8, 1.1)
    deck, roof = 1 + 0.04 * length, 4 + 0.12 * length

    def from_stern(share: float) -> float:
        return share * length - bow

    yield Part((bow, 0, deck), (from_stern(0.94), side / 2, deck), 3, 0.7, FORWARD)
    yield Part((-bow, 0, deck), (-bow, side, deck), 2, 0.5)
    yield Part((-bow, side, deck), (from_stern(0.9), side, deck), 5 + round(length / 10), 0.25)

    back = from_stern(rng.uniform(*kind.house_start))
    front = back + length * rng.uniform(*kind.house_length)
    yield Part((back, side, deck), (front, side / 2, roof), kind.house_centres, 0.9)
    yield Part((front, 0, roof), (front, side, deck), 3, 1.3, FORWARD)  # the bridge
    yield Part((back, 0, roof), (front, 0, 1.4 * roof), 2, 0.8, FORWARD)  # funnel and mast

    # Fittings are evenly spaced, as holds and tanks are.
    first, last = kind.fitting_places
    count = rng.integers(*kind.deck_fittings)
    for place in first + (last - first) * (np.arange(count) + rng.random()) / count:
        x = from_stern(place)
        yield Part((x, 0, 2 * deck), (x, side, deck), 2, kind.fitting_amplitude, FORWARD)


SHIPS = Fleet(
    types=tuple(CLASSES),
    build=build,
    radar=Radar(carrier_hz=9.4e9, bandwidth_hz=100e6, cells=200),
    per_type=12_000,
    sizes=lambda per_type: (per_type - per_type // 10, per_type // 10),
    train=Campaign([hull for hull in range(HULLS) if hull not in TEST_HULLS], pitch_deg=(-2, 1)),
    test=Campaign(TEST_HULLS, pitch_deg=(-2, 1)),
    aspect_deg=(0, 60),
    shift_cells=(-4, 4),
    gain_db=(-3, 3),
    speed_mps=(2, 12),
    signal_to_noise_db=(15, 25),
    signal_to_clutter_db=(8, 22),
)
