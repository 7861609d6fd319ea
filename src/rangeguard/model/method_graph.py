"""Joins the preprocessing and the method into one graph, with every output that a model needs."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from rangeguard.core.profiles import Array, Profiles
from rangeguard.core.sampling import evenly, rows_by_type, type_numbers
from rangeguard.detectors.base import Detector
from rangeguard.graph import Value, compile_rule
from rangeguard.graph.runtime import Program
from rangeguard.model.scorer import as_shortlist
from rangeguard.preprocess import Step

# Feature values kept for naming the types: few enough to add little to scoring time.
EXEMPLAR_VALUES = 2**15
SHORTLISTED_TYPES = 6


def method_graph(
    steps: Sequence[Step], detector: Detector, known: Profiles, rows: Array, takes_aspect: bool
) -> Program:
    """`rows` are those of `known` that the detector has learnt."""

    def pipeline(x: Value, **named: Value) -> dict[str, Value]:
        views = {"seen": x}
        for number, step in enumerate(steps):
            x = views[f"step{number}"] = step.apply(x)
            if step.keeps_cells:
                views["seen"] = x
        outputs = {**views, "features": x, **detector.rule(x, **named)}
        if detector.n_features_in_ != known.cells:
            outputs.pop("expected", None)
        closest = outputs.pop("type", None)
        return outputs if closest is None else as_shortlist(closest) | outputs

    inputs = {"aspect_deg": np.zeros(1)} if takes_aspect else {}
    program = compile_rule(pipeline, known.shape, **inputs)
    if {"shortlist", "expected"} <= set(program.outputs):
        return program
    return _with_exemplars(program, known.profiles[rows], type_numbers(known)[rows])


def _with_exemplars(program: Program, profiles: Array, types: Array) -> Program:
    """A type's affinity is minus the log of the distance to its nearest exemplar's features."""
    present, width = np.unique(types), program.run(profiles[:1], "features")[0].shape[1]
    each = math.ceil(max(128, EXEMPLAR_VALUES // max(width, 32)) / len(present))
    each = min(each, int(np.bincount(types).max()))
    rows = [np.resize(own[evenly(len(own), each)], each) for own in rows_by_type(types)]
    features, seen = program.run(profiles[np.concatenate(rows)], "features", "seen")
    centre = features.mean(axis=0)
    features = features - centre
    least = float(features.var(axis=0).sum()) * 1e-4 + 1e-30

    def rule(x: Value) -> Mapping[str, Value]:
        outputs = x.graph.inline(program.graph, x)
        point = outputs["features"] - centre
        nearness = point.affine(2 * features.T, -(features**2).sum(1))
        by_type = nearness.reshape(-1, len(present), each).max()
        nearest, places = by_type.top(min(len(present), SHORTLISTED_TYPES))
        squared = (point.reduce("SumSquare", keep=True) - nearest).clip(least, 1e30)
        return {
            "shortlist": places.lookup(present),
            "affinity": -squared.log(),
            "expected": nearness.argmax().lookup(seen),
        } | outputs

    return compile_rule(rule, profiles.shape[1:])
