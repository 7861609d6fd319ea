"""The scorer: a few graphs in a row, from the radar's raw profiles to the method's scores."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from rangeguard.core.decisions import JUDGED, Tensor
from rangeguard.core.errors import RangeguardError
from rangeguard.core.profiles import Array, Profiles
from rangeguard.graph.runtime import Program, in_chunks
from rangeguard.signal.geometry import Geometry

# In order. Each but the last hands its `amplitude` to the next, and only the last must be there.
STAGES = ("conversion", "front", "elevation", "method")

Run = Callable[[Program, Tensor, Sequence[str], Mapping[str, Tensor]], Mapping[str, Tensor]]
"""Gives the named outputs of one stage, from its profiles and the further inputs."""


def run_stage(
    stage: Program, x: Array, names: Sequence[str], inputs: Mapping[str, Array]
) -> dict[str, Array]:
    return dict(zip(names, stage.run(x, *names, **inputs), strict=True))


def as_shortlist(closest: Tensor) -> dict[str, Tensor]:
    """For a method that names one type, and no other."""
    return {"shortlist": closest[:, None], "affinity": closest[:, None].astype(np.float32) * 0.0}


@dataclass(frozen=True, eq=False)
class Scorer:
    stages: Mapping[str, Program]
    geometry: Geometry
    """The profiles that it takes."""
    inner: Geometry
    """The profiles that it was fitted on, to which the conversion brings those."""
    steps: list[tuple[str, dict[str, Any]]]
    """The name and arguments of each preprocessing step."""
    parameters: dict[str, Any]
    """The method's options as fitted, so that a refit outlives a change of defaults."""
    state: Mapping[str, Array]
    """What the method goes on from when it is fitted again, such as its weights."""

    @property
    def inputs(self) -> list[str]:
        """The columns that it takes beside the profiles."""
        geometry = self.geometry
        given = {
            "aspect_deg": geometry.aspect_error is not None,
            "elevation_deg": geometry.elevation,
        }
        return [name for name, is_given in given.items() if is_given]

    @property
    def outputs(self) -> list[str]:
        names = (name for stage in self.stages.values() for name in stage.outputs)
        return [name for name in dict.fromkeys(names) if name != "amplitude"]

    def run(self, data: Profiles, *outputs: str) -> dict[str, Array]:
        return self.on_arrays(data.profiles, outputs, self.columns_of(data))

    def on_arrays(
        self, x: Array, outputs: Sequence[str], inputs: Mapping[str, Array]
    ) -> dict[str, Array]:
        """Each chunk passes through all the stages while it is in the cache."""

        def run(rows: slice) -> list[Array]:
            own = {name: values[rows] for name, values in inputs.items()}
            return list(self.apply(x[rows], outputs, own, run_stage).values())

        rows = min(stage.chunk_rows(x.shape) for stage in self.stages.values())
        return dict(zip(outputs, in_chunks(run, len(x), rows), strict=True))

    def columns_of(self, data: Profiles) -> dict[str, Array]:
        columns = {name: getattr(data, name) for name in self.inputs}
        for name in [name for name, values in columns.items() if values is None]:
            raise RangeguardError(
                f"{data.source}: has no {name}, which this model needs; give it for each profile"
            )
        return columns

    def apply(
        self, x: Tensor, outputs: Sequence[str], inputs: Mapping[str, Tensor], run: Run
    ) -> dict[str, Tensor]:
        """Of two stages that set a window aside, the earlier gives the `reason`."""
        found: dict[str, Tensor] = {}
        for name in STAGES:
            if name not in self.stages or (name == "elevation" and not self.geometry.elevation):
                continue
            stage = self.stages[name]
            names = [each for each in stage.outputs if each in outputs or each == "amplitude"]
            new = dict(run(stage, x, names, inputs)) if names else {}
            if "reason" in found and "reason" in new:
                is_judged = np.equal(found["reason"], JUDGED)
                new["reason"] = np.where(is_judged, new["reason"], found["reason"])
            x = new.pop("amplitude", x)
            found |= new
        return {name: found[name] for name in outputs}
