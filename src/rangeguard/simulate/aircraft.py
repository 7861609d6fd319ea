"""Ten aircraft types, in groups of like size that differ in layout."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from rangeguard.simulate.fleet import Campaign, Fleet
from rangeguard.simulate.radar import Radar
from rangeguard.simulate.target import Part, Target, assemble

FORWARD = (2, 0, 0)
AFT = (-1, 0, 0)
# Blades move by more than a wavelength between pulses, so their phase is random.
BLADE_WOBBLE_M = 0.05


class Airframe(NamedTuple):
    length_m: float
    span_m: float
    sweep_deg: float
    wing_engines: tuple[float, ...] = ()  # as shares of the half span
    body_engine: float | None = None  # the inlet, as a share of the length from the nose


AIRFRAMES = {
    "light-jet": Airframe(18, 19, 12, body_engine=0.62),
    "fighter": Airframe(19, 12.5, 42, body_engine=0.35),
    "light-turboprop": Airframe(18.5, 21.5, 2, wing_engines=(0.3,)),
    "business-jet": Airframe(26, 24, 30, body_engine=0.7),
    "regional-turboprop": Airframe(25, 27, 3, wing_engines=(0.3,)),
    "regional-jet": Airframe(27, 25, 24, wing_engines=(0.33,)),
    "short-airliner": Airframe(33, 30.5, 26, wing_engines=(0.34,)),
    "rear-engine-airliner": Airframe(34, 28, 25, body_engine=0.74),
    "four-engine-transport": Airframe(32, 37.5, 4, wing_engines=(0.25, 0.5)),
    "long-airliner": Airframe(40, 36, 31, wing_engines=(0.33,)),
}


def build(name: str, individual: int) -> Target:
    rng = np.random.default_rng([individual, *name.encode()])
    return assemble(_parts(AIRFRAMES[name]), rng)


def _parts(airframe: Airframe) -> Iterator[Part]:
    length, half_span = airframe.length_m, airframe.span_m / 2
    nose, radius = length / 2, length / 20

    def from_nose(share: float) -> float:
        return nose - share * length

    def leading_edge(y: float) -> float:
        return from_nose(0.38) - y * float(np.tan(np.radians(airframe.sweep_deg)))

    tip = (leading_edge(half_span), half_span, 0)
    yield Part((nose, 0, 0), (from_nose(0.03), 0, 0), 1, 1.2, FORWARD)  # antenna and bulkhead
    yield Part((from_nose(0.05), 0, radius), (from_nose(0.12), radius, 0), 2, 0.8, FORWARD)
    yield Part((from_nose(0.1), radius, -radius), (-nose, radius, 0), round(length / 2), 0.45)
    yield Part((leading_edge(radius), radius, 0), tip, 6, 0.5, FORWARD, wobble_m=0.005)
    yield Part((from_nose(0.58), radius, 0), tip, 4, 0.35, AFT, wobble_m=0.005)
    yield Part((from_nose(0.84), 0, radius), (-nose, 0, 4 * radius), 2, 0.6, FORWARD)  # fin
    yield Part((from_nose(0.88), 0, radius), (-nose, 0.35 * half_span, radius), 3, 0.5, FORWARD)

    stations = half_span * np.array(airframe.wing_engines)
    inlets = [(leading_edge(y) + 0.07 * length, y, -radius) for y in stations]
    if airframe.body_engine is not None:
        inlets.append((from_nose(airframe.body_engine), 1.5 * radius, 0))
    for x, y, z in inlets:
        fan, exhaust = (x - 0.04 * length, y, z), (x - 0.12 * length, y, z)
        yield Part((x, y, z), (x, y, z), 1, 1.0, FORWARD)
        yield Part((x, y, z), fan, 2, 1.0, FORWARD, BLADE_WOBBLE_M)
        # Bounces inside the duct arrive late, as if from further aft.
        yield Part(fan, exhaust, 2, 0.5, FORWARD, BLADE_WOBBLE_M)


AIRCRAFT = Fleet(
    types=tuple(AIRFRAMES),
    build=build,
    radar=Radar(carrier_hz=5.5e9, bandwidth_hz=400e6, cells=256),
    per_type=6_000,
    sizes=lambda per_type: (per_type, per_type),
    train=Campaign(individuals=[0], pitch_deg=(2, 4)),
    test=Campaign(individuals=[0], pitch_deg=(4, 6)),
    aspect_deg=(10, 40),
    shift_cells=(-30, 30),
    gain_db=(-10, 10),
    speed_mps=(100, 250),
    signal_to_noise_db=(8, 20),
)
