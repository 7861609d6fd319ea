"""Training examples: field profiles of random worlds, each beside what `match` finds for it."""

from dataclasses import replace

import numpy as np

from rangeguard.core.profiles import Array
from rangeguard.core.sampling import evenly
from rangeguard.detectors.match.comparator import inputs
from rangeguard.detectors.match.framing import Framing
from rangeguard.detectors.match.templates import Bank
from rangeguard.graph import Value, compile_rule
from rangeguard.signal.effects import random_receiver
from rangeguard.signal.receiver import Receiver
from rangeguard.simulate.worlds import World, random_world

# Worlds take these windows in turn, and a batch has one window.
WINDOWS = (128, 64, 128, 192, 128)
# Few, since a network soon learns a world by heart. More worlds are worth more than more profiles.
PROFILES_PER_WORLD = 96
# The chances that a library has no labels, and that a world has a receiver with faults to undo.
UNLABELLED, FAULTY = 0.06, 0.15


def episodes(seed: int, number: int) -> dict[str, Array]:
    """The comparator's inputs and the right answers, (PROFILES_PER_WORLD, 2, ...).

    Each profile meets the library without another type, and then without its own. So nothing about
    the profile itself tells whether it is known.
    """
    rng, cells = np.random.default_rng([seed, number]), WINDOWS[number % len(WINDOWS)]
    world = random_world(rng, cells, PROFILES_PER_WORLD)
    if rng.random() < FAULTY:
        world = _received(world, rng)
    is_labelled = rng.random() > UNLABELLED
    framing = replace(Framing.suited_to(world.library), cells=cells)
    bank = Bank(framing, world.library, world.library_types * is_labelled)

    def found(x: Value, lost: Value) -> dict[str, Value]:
        is_left_out = lost[:, None].equals(world.library_types[bank.slots])
        candidates = bank.search(bank.echo(x), is_left_out)
        return inputs(candidates) | {"types": candidates.types[:, :2]}

    types, count = world.field_types.repeat(2), world.library_types.max() + 1
    is_known = np.resize([True, False], len(types)) & (types >= 0)
    lost = (types + is_known * rng.integers(1, count, len(types))) % count
    program = compile_rule(found, world.field.shape[1], lost=lost)
    values = program.run(world.field.repeat(2, axis=0), *program.outputs, lost=lost)
    given = dict(zip(program.outputs, values, strict=True))
    is_own = (given.pop("types") == types[:, None] * is_labelled) & is_known[:, None]
    arrays = {name: each[:, 0].astype(np.float16) for name, each in given.items()}
    arrays |= {"is_known": is_known, "is_own": is_own}
    return {name: each.reshape(-1, 2, *each.shape[1:]) for name, each in arrays.items()}


def _received(world: World, rng: np.random.Generator) -> World:
    """Through a random receiver, and then the front end that undoes most of what it did."""
    cells = world.library.shape[1]
    to_library, to_field = random_receiver(cells, rng)
    library, field = to_library(world.library), to_field(world.field)
    receiver = Receiver.fit(library[evenly(len(library), 400)])
    if len(receiver.cells) < cells:
        return world
    undo = compile_rule(lambda x: {"amplitude": receiver.rule(x)[0]}, library.shape[1])
    library, field = (undo.run(each, "amplitude")[0] for each in (library, field))
    return replace(world, library=library, field=field)
