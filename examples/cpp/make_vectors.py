"""Writes a graph that decides on tracks, and the test vectors that `watch` gives for it.

    python make_vectors.py FOLDER [MODEL DATA]

Without a model and tracked data it uses simulated aircraft. Each line of vectors.txt holds a
track's number, the expected track_unknown, track_reason, track_type and track_p_value, and then
the profile.
"""

import json
import sys
from pathlib import Path

import numpy as np

from rangeguard import Profiles, Rejector, read
from rangeguard.model.export import REASONS
from rangeguard.simulate import simulate
from rangeguard.watch import Watcher


def simulated() -> tuple[Rejector, Profiles]:
    """Interleaved tracks: a known target, a stranger, a swap, and one with damaged windows."""
    train, test = simulate("aircraft", per_type=120, track_length=5)
    *types, other = np.unique(train.labels)[:5]
    known, stranger = (test.profiles[test.labels == name][:40] for name in (types[0], other))
    damaged = known.copy()
    damaged[:2], damaged[10, 7] = 0, -1
    tracks = np.stack([known, stranger, np.r_[known[:20], stranger[:20]], damaged], axis=1)
    field = Profiles(tracks.reshape(-1, test.cells), tracks=np.tile(range(4), 40))
    return Rejector().fit(train[np.isin(train.labels, types)]), field


def write_vectors(folder: Path, rejector: Rejector, field: Profiles) -> None:
    rejector.export(folder / "rejector.onnx", by_track=True)
    numbers = np.unique(field.tracks, return_inverse=True)[1].tolist()
    watcher, types = Watcher(rejector), rejector.types or [""]
    with (folder / "vectors.txt").open("w") as file:
        for track, profile in zip(numbers, field.profiles, strict=True):
            line = json.dumps({"track": track, "profile": profile.tolist()})
            (answer,) = watcher.answer([line.encode()])
            expected = (
                int(answer["track_decision"] == "unknown"),
                REASONS.index(answer["track_reason"]),
                types.index(answer["track_label"]) if answer["track_length"] else -1,
                answer["track_p_value"],
            )
            print(track, *expected, *profile.ravel(), file=file)


if __name__ == "__main__":
    match sys.argv[1:]:
        case [folder]:
            write_vectors(Path(folder), *simulated())
        case [folder, model, data]:
            write_vectors(Path(folder), Rejector.load(model), read(data))
        case _:
            sys.exit(__doc__)
