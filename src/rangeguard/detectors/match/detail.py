"""The detail view: does some library profile look like this one, cell by cell?"""

import numpy as np

from rangeguard.core.profiles import Array
from rangeguard.detectors.match.templates import NEAREST, UNUSABLE, Bank
from rangeguard.detectors.match.view import Evidence, LeftOut, Tags
from rangeguard.graph import Value, compute

# These three were chosen on withheld types of the vehicles' training file.
RADIUS_WEIGHT, RIVAL_WEIGHT = 0.35, 0.55
# A stranger may be far from the rivals too, so their log distance counts only this far past r.
RIVAL_REACH = 0.4


class Detail:
    """novelty = log d - 0.35 log r - 0.55 log v

    d is the distance to the nearest templates, r those templates' own distance to other blocks of
    the library, and v the distance to the nearest rivals.
    """

    def __init__(self, bank: Bank, profiles: Array, tags: Tags, unknown: Bank | None) -> None:
        self.log_radii, groups = np.zeros(len(profiles)), tags.in_groups()
        for rows in groups:
            types = tags.types[rows] - tags.types[rows].min()
            own = bank if len(groups) == 1 else Bank(bank.front, profiles[rows], types)
            self.log_radii[rows] = _log_radii(own, profiles[rows], tags[rows])
        self.unknown = unknown

    def judge(self, evidence: Evidence) -> dict[str, Value]:
        found = evidence.candidates
        distance = found.distances[:, 0, :NEAREST].mean()
        radius = found.rows[:, 0, :NEAREST].lookup(self.log_radii).mean()
        rivals = found.rivals.minimum(radius + RIVAL_REACH)
        judged = {"novelty": distance - radius * RADIUS_WEIGHT - rivals * RIVAL_WEIGHT}
        if self.unknown is not None:
            example = self.unknown.search(evidence.echo).distances[:, 0, 0]
            judged["lead"] = (found.distances[:, 0, 0] - example).relu()
        return judged


def _log_radii(bank: Bank, profiles: Array, tags: Tags) -> Array:
    def radius(x: Value, block: Value) -> Value:
        penalty = LeftOut(block=block).penalty(tags[bank.slots])
        return bank.search(bank.front.echo(x), penalty).distances[:, 0].mean()

    radii = compute(radius, profiles, block=tags.blocks)
    return np.where(radii < UNUSABLE, radii, 0.0)
