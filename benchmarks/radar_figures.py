"""Measures the tables on receivers and other radars, in docs/radar.md and docs/robustness.md.

    python benchmarks/radar_figures.py DATA [TABLE ...] [--update]

DATA holds mstar/, airliners.npz, sequences.npz and three-class/, and receivers.py lies beside it.
"""

import json
import sys
from collections.abc import Iterator
from functools import cache
from importlib import import_module

import numpy as np
from pages import arguments, show
from scipy.ndimage import map_coordinates

from rangeguard import Profiles, Rejector, integrate, read
from rangeguard.experiments.export import markdown_table
from rangeguard.metrics import auc
from rangeguard.signal.clutter import rolled
from rangeguard.simulate import FLEETS, simulate, simulate_bursts

Rows = Iterator[list[str]]
RATES = ["AUC", "False alarms", "Caught"]
CELL_M, CHANNEL_DRAWS = 0.202, 12
EMPTY = [{}, {"shape": 1}, {"shape": 1, "swell": 4}, {"shape": 1, "swell": 4, "looks": 16}]
AIRCRAFT = np.sort(FLEETS["aircraft"].types)[[0, 1, 3, 5, 7, 8]]
# Each holds some, but not all, of the three vehicles that were also recorded at 30 degrees.
STEEP_LIBRARIES = (
    ("BMP2", "T72", "D7", "ZIL131", "BTR60", "2S1"),
    ("BMP2", "T72", "BRDM2", "ZSU234", "BTR70", "T62"),
)


def of_types(data: Profiles, types) -> Profiles:
    return data[np.isin(data.labels, types)]


@cache
def vehicles(types: tuple[str, ...]) -> Rejector:
    library = of_types(TRAIN, types)
    return Rejector().fit(library.replace(elevation_deg=np.full(len(library), 17.0)))


@cache
def aircraft() -> Rejector:
    return Rejector().fit(of_types(simulate("aircraft", per_type=200)[0], AIRCRAFT))


def rates(rejector: Rejector, field: Profiles, **options) -> list[float]:
    decisions = rejector.decide(field, **options)
    is_unknown = ~np.isin(field.labels, rejector.types)
    rejected = [decisions.unknown[rows].mean() for rows in (~is_unknown, is_unknown)]
    return [auc(decisions.novelty, is_unknown), *rejected]


def row(name: str, *figures) -> list[str]:
    """The mean of several lists of shares, in percent."""
    return [name, *(f"{100 * share:.1f}" for share in np.mean(figures, axis=0))]


def clutter(size: tuple[int, ...], shape: float = 1e6, swell: int = 1, looks: int = 1):
    rng = np.random.default_rng(0)
    texture = np.repeat(rng.gamma(shape, 1, size), swell, axis=-1)[..., : size[-1]]
    return np.sqrt(texture * rng.gamma(looks, 1, size))


def damaged(profiles: np.ndarray) -> list[np.ndarray]:
    """With 12 cells blanked at the peak; with a spike of three times the peak; cut in half."""
    rng, (count, cells) = np.random.default_rng(0), profiles.shape
    from_peak = (np.arange(cells) - profiles.argmax(axis=1)[:, None] + 6) % cells
    is_spike = np.arange(cells) == rng.integers(cells, size=(count, 1))
    middle = np.round(profiles**2 @ np.arange(cells) / np.sum(profiles**2, axis=1)).astype(int)
    longer = np.hstack([profiles, *[profiles[:, -cells // 8 :]] * 8])
    return [
        profiles * (from_peak >= 12),
        np.where(is_spike, 3 * profiles.max(axis=1, keepdims=True), profiles),
        np.take_along_axis(longer, middle[:, None] + np.arange(cells), axis=1),
    ]


def sequences() -> tuple[Profiles, Profiles]:
    data = read(DATA / "sequences.npz")
    is_later = np.arange(len(data)) // 64 % 2 == 1
    return data[~is_later], data[is_later]


def channel(data: Profiles, number: int) -> Profiles:
    return data.replace(profiles=data.profiles[:, number], channels=[data.channels[number]])


def receivers() -> Rows:
    sys.path.append(str(DATA.resolve().parent))
    script, found = import_module("receivers"), {}
    for fleet, case, *shares, is_told in script.measure(script.fleets()):
        figures = " / ".join(f"{share:.1f}" for share in shares)
        found.setdefault(case, {})[fleet] = figures + (", told" if is_told else "")
    yield ["Case", *(fleet.capitalize() for fleet in found["control"])]
    yield from ([case, *by_fleet.values()] for case, by_fleet in found.items())


def in_long_window(profiles: np.ndarray, cells: int = 4096) -> np.ndarray:
    """Each profile at some place in a window of its own noise, which its first cells show."""
    rng = np.random.default_rng(0)
    white = rng.normal(size=(len(profiles), cells * 2)).view(complex)
    window = np.abs(np.fft.ifft(white * np.hamming(cells)))
    window *= np.sqrt(np.mean(profiles[:, :24] ** 2, axis=1, keepdims=True) / np.mean(window**2))
    window[:, : profiles.shape[1]] = profiles
    return rolled(window, rng)


def windows() -> Rows:
    yield ["Simulated aircraft", *RATES, "Noise, known", "Clutter, known", "Swells, known"]
    library, field = simulate("aircraft", per_type=100)
    for name, change in {
        "In 256 cells": lambda x: x,
        "Cropped to 64 cells": lambda x: x[:, 96:160],
        "Anywhere in 4,096 cells": in_long_window,
    }.items():
        known, met = (
            data.replace(profiles=change(data.profiles))
            for data in (of_types(library, AIRCRAFT), field)
        )
        rejector = Rejector().fit(known)
        empty = [empty_known(rejector, met.cells, kind) for kind in EMPTY[:3]]
        yield row(name, [*rates(rejector, met), *empty])


def empty_known(rejector: Rejector, cells: int, kind: dict) -> float:
    return np.mean(~rejector.decide(clutter((1000, cells), **kind), check_units=False).unknown)


def screen() -> Rows:
    def screened() -> Iterator[tuple[str, Rejector, Profiles]]:
        yield "Vehicles", vehicles(LIBRARIES[0]), TEST
        library, field = (
            data.replace(profiles=data.profiles[:, 32:96])
            for data in (of_types(TRAIN, LIBRARIES[0]), TEST)
        )
        yield "Vehicles, cropped to 64 cells", Rejector().fit(library), field
        library, field = (channel(data, 0) for data in sequences())
        yield "Sequences", Rejector().fit(of_types(library, np.unique(field.labels)[:6])), field
        library, field = (read(DATA / f"three-class/{name}_hrrp.mat") for name in ("Train", "Test"))
        yield "Three-class", Rejector().fit(library), field
        yield "Simulated aircraft", aircraft(), simulate("aircraft", per_type=200)[1]
        library, field = simulate("ships", per_type=1000)
        yield "Simulated ships", Rejector().fit(library[: len(library) * 3 // 4]), field

    yield [
        *("Library", "Clean, set aside", "Noise, known", "Clutter, known", "Swells, known"),
        *("Averaged swells, known", "Blanks found", "Spikes found", "Cuts found"),
    ]
    for name, rejector, field in screened():
        aside = np.mean(~np.isin(rejector.decide(field).reason, ["", "novel"]))
        known = [empty_known(rejector, field.cells, kind) for kind in EMPTY]
        some = field.profiles[:: max(1, len(field) // 400)]
        found = [np.mean(rejector.decide(x).reason == "corrupt") for x in damaged(some)]
        yield row(name, [aside, *known, *found])


def regridded(step: float, cells: int) -> Profiles:
    places = 63.5 + (np.arange(cells) - (cells - 1) / 2) * step
    profiles = [map_coordinates(each, [places], mode="reflect") for each in TEST.profiles]
    return TEST.replace(profiles=np.abs(profiles), cell_m=CELL_M * step)


def geometry() -> Rows:
    yield ["Field", *RATES]
    for name, field in {
        "Vehicles, as the library": TEST,
        "Cells 20% finer": regridded(0.8, 160),
        "Cells 25% coarser": regridded(1.25, 102),
        "A window of 96 cells": regridded(1, 96),
        "Cells 25% coarser, and not declared": regridded(1.25, 128).replace(cell_m=None),
    }.items():
        yield row(name, *(rates(vehicles(types), field) for types in LIBRARIES))
    for megahertz, cells in ((400, 256), (800, 512), (300, 160), (200, 128)):
        field = simulate(
            "aircraft", per_type=200, seed=1, bandwidth_hz=megahertz * 1e6, cells=cells
        )
        yield row(
            f"Simulated aircraft, {megahertz} MHz, {cells} cells", rates(aircraft(), field[1])
        )


def bursts() -> Rows:
    yield ["32 pulses of simulated aircraft", "Library", *RATES]
    train, _ = simulate_bursts("aircraft", 32, per_type=100, track_length=5)
    alike = {
        coherent: Rejector().fit(
            of_types(integrate(train.samples, coherent=coherent, **train.known), AIRCRAFT)
        )
        for coherent in (True, False)
    }
    for snr_db in (5, -5):
        _, test = simulate_bursts(
            "aircraft", 32, per_type=50, seed=1, track_length=5, snr_db=snr_db
        )
        first = Profiles(test.samples[:, 0], **test.known)
        yield [f"{snr_db} dB, one pulse", *row("single pulses", rates(aircraft(), first))]
        for coherent, how in ((True, "coherent"), (False, "in power")):
            field = integrate(test.samples, coherent=coherent, **test.known)
            for name, rejector in (("single pulses", aircraft()), ("bursts too", alike[coherent])):
                yield [f"{snr_db} dB, {how}", *row(name, rates(rejector, field))]


def channels() -> Rows:
    yield ["Channels", *RATES]
    train, test = sequences()
    rng = np.random.default_rng(0)
    draws = [rng.choice(np.unique(train.labels), 6, replace=False) for _ in range(CHANNEL_DRAWS)]
    fitted = [Rejector().fit(of_types(train, types)) for types in draws]
    for name, field in (("HH", channel(test, 0)), ("VH", channel(test, 1)), ("Both", test)):
        yield row(name, *(rates(rejector, field) for rejector in fitted))


def aspect() -> Rows:
    yield ["Aspect error", *RATES]
    yield row("Not used", *(rates(vehicles(types), TEST) for types in LIBRARIES))
    errors = np.random.default_rng(0).normal(size=len(TEST))
    field = TEST.replace(aspect_deg=TEST.aspect_deg + 5 * errors)
    yield row("5°", *(rates(vehicles(types), field, aspect_error=5) for types in LIBRARIES))


def elevation() -> Rows:
    yield ["Field at 30°, library at 17°", *RATES]
    steep = OTHERS[OTHERS.elevation_deg == 30]
    for name, field in (("Not given", steep.replace(elevation_deg=None)), ("Given", steep)):
        yield row(name, *(rates(vehicles(types), field) for types in STEEP_LIBRARIES))


TABLES = {
    table.__name__: table
    for table in (receivers, windows, screen, geometry, bursts, channels, aspect, elevation)
}

if __name__ == "__main__":
    given = arguments(__doc__, TABLES)
    DATA = given.data
    LIBRARIES = list(map(tuple, json.loads((DATA / "mstar/libraries.json").read_text()).values()))
    TRAIN, TEST, OTHERS = (
        read(DATA / f"mstar/{name}.npz").replace(cell_m=CELL_M)
        for name in ("train", "test", "others")
    )
    for table in given.tables:
        show({table: markdown_table(list(TABLES[table]()))}, given.update)
