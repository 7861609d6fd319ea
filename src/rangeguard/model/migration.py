"""Brings the contents of a model file of format 1 to format 2."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from rangeguard.core.profiles import Array
from rangeguard.signal.levels import describe_levels

# A serialised ONNX model with one node, reason = type - type, and that output. Protocol buffers
# merge when they are joined, so appending it gives an old graph a `reason` that is always 0.
JUDGES_EVERY_WINDOW = b':%\n\x19\n\x04type\n\x04type\x12\x06reason"\x03Subb\x08\n\x06reason'
# The other options of format 1's `match` weighed terms that it no longer has.
MATCH_OPTIONS = ("templates",)


def from_format_1(
    description: Mapping[str, Any], arrays: Mapping[str, Array]
) -> tuple[dict[str, Any], dict[str, Array]]:
    """The graph and the held-out scores stay, and so does every score and decision."""
    new, parts = dict(description), dict(arrays)
    graph = arrays["graph"].tobytes() + JUDGES_EVERY_WINDOW
    parts["graph"] = np.frombuffer(graph, dtype=np.uint8)
    new |= {
        "settings": description["settings"] | {"preprocess": None},
        "geometry": {"cells": description["cells"]},
        "elevation_deg": None,
        "coverage": [],
        "calibration": {
            "kind": description["calibration_kind"],
            "set_aside": 0.0,
            "is_from_field": description["provenance"][-1]["action"] == "calibrate",
        },
    }
    if new["settings"]["method"] == "match":
        for holder, key in ((new["settings"], "options"), (new, "parameters")):
            holder[key] = {k: v for k, v in holder[key].items() if k in MATCH_OPTIONS}
    if "hold_out_kind" in description:
        names = {}
        if "library.types" in parts:
            parts["library.labels"], names["labels"] = parts.pop("library.types"), new["types"]
        if "library.tracks" in parts:
            numbers, parts["library.tracks"] = np.unique(
                parts["library.tracks"], return_inverse=True
            )
            names["tracks"] = [str(number) for number in numbers]
        parts["levels"] = describe_levels(parts["library.profiles"])
        parts["library.passes"] = parts["library.blocks"]
        new["library"] = {"names": names, "facts": {}, "hold_out_kind": new["hold_out_kind"]}
    return new, parts
