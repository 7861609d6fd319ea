"""Random worlds, from which the comparator of `match` learns how profiles vary.

A world is a family of look-alike types before one radar. Sizes are in range cells, and every
setting is drawn from a range wide enough to span vehicles, aircraft and ships.
"""

from dataclasses import dataclass, replace

import numpy as np

from rangeguard.core.profiles import Array
from rangeguard.signal.clutter import empty_windows
from rangeguard.signal.effects import rolled_off, sloped
from rangeguard.simulate.worlds.bodies import Bodies, log_uniform, one_of
from rangeguard.simulate.worlds.scene import Scene, with_noise

__all__ = ["World", "random_world"]

TYPE_COUNTS = (2, 3, 4, 5, 6, 7, 7, 9)
LARGEST_LIBRARY = 1200
# The chances that a library comes from drawings, and that it is noisier than its field.
DRAWN, NOISY = 0.12, 0.1
# The chance that the field's floor is as uneven as the front end may leave it.
UNEVEN = 0.25
# The share of the field's windows that hold no target.
EMPTY = 0.02


@dataclass(frozen=True)
class World:
    """Profiles and their types. A window of the field without a target has the type -1."""

    library: Array
    library_types: Array
    field: Array
    field_types: Array


def random_world(
    rng: np.random.Generator, cells: int, field_size: int, fleets: float = 0.1
) -> World:
    """A library, and field profiles of its types.

    `fleets` is the chance that its types are classes of long hulls.
    """
    is_fleet = rng.random() < fleets
    count = int(rng.choice(TYPE_COUNTS))
    scene = Scene.random(rng, cells, is_fleet)
    types = Bodies.ancestor(rng, scene.length, is_fleet).relatives(rng, count)

    # One airframe, a few variants, or a whole class of hulls.
    recorded = 40 if is_fleet else int(one_of(rng, [1, 1, 1, 1, 1, 2, 3, 5, 20]))
    unrecorded = 0 if recorded == 1 and rng.random() < 0.55 else max(4, recorded // 2)
    each = recorded + unrecorded
    variety = rng.uniform(0.1, 1) * (1 + (recorded > 5))
    individuals = types.hulls(rng, each) if is_fleet else types.individuals(rng, each, variety)

    per_type = int(min(log_uniform(rng, 50, 500), LARGEST_LIBRARY / count))
    library_types = np.repeat(np.arange(count), per_type)
    span = one_of(rng, [2 * np.pi, 2 * np.pi, 2 * np.pi, np.pi, 1, log_uniform(rng, 0.03, 1)])
    start = rng.uniform(0, 2 * np.pi)
    is_drawn = not is_fleet and rng.random() < DRAWN
    solver = replace(scene, contrast_db=70, shadow=0, diffuse=0)
    library = (solver if is_drawn else scene).record(
        rng,
        individuals.drawn(rng) if is_drawn else individuals,
        library_types * each + rng.integers(recorded, size=len(library_types)),
        start + span * _covered(rng, count, per_type),
        elevation=scene.elevation,
    )

    field_types = rng.integers(count, size=field_size)
    is_new = rng.random(field_size) < rng.uniform(0.3, 1.3) * (unrecorded > 0)
    members = rng.integers(np.where(is_new, recorded, 0), np.where(is_new, each, recorded))
    field = scene.record(
        rng,
        individuals,
        field_types * each + members,
        start + span * rng.random(field_size),
        elevation=scene.elevation + np.radians(rng.normal(0, one_of(rng, [0.3, 2, 2, 10]))),
    )
    field = with_noise(rng, field, share=one_of(rng, [0, 0.3, 0.7, 1]))
    if not is_drawn and rng.random() < NOISY:
        library = with_noise(rng, library, share=1)
    if rng.random() < UNEVEN:
        field = sloped(field, rng.normal(0, 3, (field_size, 1)))
        field = rolled_off(field, rng.uniform(-2, 5, (field_size, 1)) * rng.random())
    empty = rng.permutation(np.concatenate(empty_windows(3, cells, rng)))[: int(field_size * EMPTY)]
    field[: len(empty)], field_types[: len(empty)] = empty, -1
    return World(library**scene.exponent, library_types, field**scene.exponent, field_types)


def _covered(rng: np.random.Generator, types: int, count: int) -> Array:
    """Aspects as shares of the span: evenly spread, or in passes with gaps between them."""
    shares = (np.arange(count) + rng.uniform(0, one_of(rng, [1, 4]), (types, count))) / count
    if rng.random() < 0.3:
        passes = rng.integers(4, 30)
        whole, part = np.divmod(shares * passes, 1)
        shares = (whole + rng.random((types, 1)) + part * rng.uniform(0.3, 0.8)) / passes
    return np.ravel(shares % 1)
