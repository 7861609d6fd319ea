"""Writes the model files by which later releases prove that they still open this format.

Run it once for each released format, and never again: python tests/core/write_stored_models.py
"""

from pathlib import Path

import numpy as np

from rangeguard import Profiles, Rejector
from rangeguard.model.file import FORMAT_VERSION

OPTIONS = {
    "match": {},
    "dmmsvdd": {"pretrain_epochs": 1, "epochs": 1, "components": 4},
    "iforest": {"trees": 10},
}


def targets(numbers, rng):
    """Profiles of 32 cells: three scatterers for each type, placed alike in every draw."""
    places = np.array([[8, 12, 20], [10, 17, 19], [5, 15, 26]])[numbers]
    echoes = np.exp(-((np.arange(32) - places[..., None]) ** 2) / 2).sum(axis=1)
    return ((echoes + 0.05) * rng.lognormal(sigma=0.15, size=echoes.shape)).astype(np.float32)


def write(folder):
    rng, rows = np.random.default_rng(0), np.arange(120)
    library = Profiles(
        targets(rows // 60, rng),
        np.array(["a", "b"])[rows // 60],
        tracks=rows // 3,
        aspect_deg=rows * 6.0 % 360,
        individuals=rows // 15,
        elevation_deg=np.full(120, 15.0),
        cell_m=0.5,
    )
    expected = {"profiles": targets(np.repeat([0, 1, 2], [10, 10, 20]), rng)}
    folder.mkdir()
    for method, options in OPTIONS.items():
        rejector = Rejector(method, options=options).fit(library, self_test=method == "match")
        rejector.save(folder / f"{method}.rg")
        decisions = rejector.decide(expected["profiles"])
        for name in ("novelty", "unknown", "label"):
            expected[f"{method}_{name}"] = getattr(decisions, name)
    np.savez_compressed(folder / "expected.npz", **expected)


if __name__ == "__main__":
    write(Path(__file__).parent / f"format-{FORMAT_VERSION}")
