"""The part of a library that a check looks at."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rangeguard.core.profiles import Array, Profiles
from rangeguard.core.sampling import rows_by_type

# With fewer tracks than this, leaving one out leaves too little of the type.
FEWEST_RECORDINGS = 3


@dataclass(frozen=True)
class Rows:
    data: Profiles
    numbers: Array
    """Where each profile is in the library as given."""

    def __len__(self) -> int:
        return len(self.numbers)

    def __getitem__(self, chosen: Array) -> Rows:
        return Rows(self.data[chosen], self.numbers[chosen])

    @cached_property
    def labels(self) -> Array:
        """Empty text without labels."""
        return np.full(len(self), "") if self.data.labels is None else self.data.labels

    @cached_property
    def names(self) -> list[str]:
        return [str(name) for name in np.unique(self.labels)]

    @cached_property
    def types(self) -> Array:
        """Each row's place in `names`."""
        return np.searchsorted(self.names, self.labels)

    @cached_property
    def by_type(self) -> list[Array]:
        return rows_by_type(self.types)

    @cached_property
    def recordings(self) -> Array:
        """A number for each track of a type, or else for each row."""
        recordings = np.arange(len(self))
        for rows in self.by_type if self.data.tracks is not None else []:
            tracks = self.data.columns["tracks"][rows]
            _, firsts, track = np.unique(tracks, return_index=True, return_inverse=True)
            if len(firsts) >= FEWEST_RECORDINGS:
                recordings[rows] = np.where(tracks == "", rows, rows[firsts][track])
        return np.unique(recordings, return_inverse=True)[1]

    def where(self, chosen: Array) -> tuple[list[int], list[str]]:
        """The numbers and the types of some rows, as a `Finding` takes them."""
        return np.sort(self.numbers[chosen]).tolist(), sorted(
            {*self.labels[chosen].tolist()} - {""}
        )
