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
PROFILES_PER_WORLD = 512
# The chances that a library has no labels, and that a world has a receiver with faults to undo.
UNLABELLED, FAULTY = 0.06, 0.15


def episodes(seed: int, number: int) -> dict[str, Array]:
    """The comparator's inputs for one world's field, and the right answers."""
    rng, cells = np.random.default_rng([seed, number]), WINDOWS[number % len(WINDOWS)]
    world = random_world(rng, cells, PROFILES_PER_WORLD)
    if rng.random() < FAULTY:
        world = _received(world, rng)
    is_labelled = rng.random() > UNLABELLED
    framing = replace(Framing.suited_to(world.library), cells=cells)
    bank = Bank(framing, world.library, world.library_types * is_labelled)

    def found(x: Value) -> dict[str, Value]:
        candidates = bank.search(framing.echo(x))
        return inputs(candidates) | {"types": candidates.types[:, :2]}

    program = compile_rule(found, world.library.shape[1])
    given = dict(zip(program.outputs, program.run(world.field, *program.outputs), strict=True))
    is_known = world.field_types <= world.library_types.max()
    is_own = given.pop("types") == world.field_types[:, None] * is_labelled
    answers = {"is_known": is_known, "is_own": is_own & is_known[:, None]}
    return {name: values.astype(np.float16) for name, values in given.items()} | answers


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
