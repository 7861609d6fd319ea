"""Brings the parts of a model file of format 1 or 2 to today's. Every score and decision stays.

Their one graph has the screen and the allowances built in, and names one type, so it becomes the
scorer's only stage, behind a calibrator that allows for nothing more.
"""

from dataclasses import asdict
from typing import Any

import numpy as np

from rangeguard.calibration.calibrator import Calibrator
from rangeguard.core.decisions import JUDGED, NO_TARGET
from rangeguard.core.profiles import ANGLE_COLUMNS, Array
from rangeguard.graph import Value, compile_rule
from rangeguard.graph.runtime import Program
from rangeguard.model.conversion import elevation_stage
from rangeguard.model.coverage import describe_coverage
from rangeguard.model.holdings import EXAMPLE, LEARNT, RECORDED, Holdings
from rangeguard.model.parts import Parts, calibrator_parts, library, library_parts, named, under
from rangeguard.model.scorer import as_shortlist
from rangeguard.signal.geometry import SAME_LENGTH, Geometry
from rangeguard.signal.traits import describe_traits
from rangeguard.validation.table import KNOWN, NO_TYPE, STRANGER, Table

# The other options of `match` weighed terms that it no longer has.
MATCH_OPTIONS = ("templates",)


def migrated(version: str, parts: Parts) -> Parts:
    if version not in ("1", "2"):
        raise ValueError(f"there is no format version {version}")
    return _from_format_2(_from_format_1(parts) if version == "1" else parts)


def _from_format_1(old: Parts) -> Parts:
    new = {
        **old,
        "settings": old["settings"] | {"preprocess": None},
        "geometry": {"cells": old["cells"]},
        "elevation_deg": None,
        "coverage": [],
        "calibration": {
            "kind": old["calibration_kind"],
            "set_aside": 0.0,
            "is_from_field": old["provenance"][-1]["action"] == "calibrate",
        },
    }
    if "hold_out_kind" in old:
        names = {}
        if "library.types" in new:
            new["library.labels"], names["labels"] = new.pop("library.types"), new["types"]
        if "library.tracks" in new:
            numbers, new["library.tracks"] = np.unique(new["library.tracks"], return_inverse=True)
            names["tracks"] = [str(number) for number in numbers]
        new["levels"] = describe_traits(new["library.profiles"])
        new["library.passes"] = new["library.blocks"]
        new["library"] = {"names": names, "facts": {}, "hold_out_kind": new["hold_out_kind"]}
    return new


def _from_format_2(old: Parts) -> Parts:
    geometry, first = Geometry(**old["geometry"]), old["provenance"][0]
    new = {
        "fingerprints": None,
        **{k: v for k, v in old.items() if not k.startswith(("library", "calibration"))},
        "settings": old["settings"] | {"self_test": first.get("self_test", True)},
        "inner": asdict(geometry),
        "traits": old["levels"],
        "categories": [],
        "digest": first["sha256"],
        **named("graph", _graphs(old, geometry)),
        **calibrator_parts(_calibrator(old)),
    }
    if new["settings"]["method"] == "match":
        for holder, key in ((new["settings"], "options"), (new, "parameters")):
            holder[key] = {k: v for k, v in holder[key].items() if k in MATCH_OPTIONS}
    if "library" in old:
        holdings = _holdings(old)
        assert holdings.blocks is not None
        new |= library_parts(holdings)
        new["coverage"] = [
            asdict(each) for each in describe_coverage(holdings.known, holdings.blocks)
        ]
    return new


def _graphs(old: Parts, geometry: Geometry) -> dict[str, Array]:
    stored = Program(old["graph"].tobytes())

    def rule(x: Value, **named: Value) -> dict[str, Value]:
        outputs = x.graph.inline(stored.graph, x, named)
        closest = outputs.pop("type")
        unscreened = {"reason": closest * 0 + JUDGED, "clarity": closest.astype(np.float32) * 0.0}
        return unscreened | as_shortlist(closest) | outputs

    stages = {
        "method": compile_rule(rule, geometry.shape, **dict.fromkeys(stored.inputs, np.empty(0)))
    }
    # A threshold from the field held only for the treatment that those profiles had.
    is_open = not geometry.elevation and not old["calibration"]["is_from_field"]
    # Every profile was stretched to the library's median elevation, however little it differed.
    median = np.array([old["elevation_deg"]], dtype=float)
    lengths = np.abs(np.cos(np.radians(elevations := old.get("library.elevation_deg", median))))
    is_mixed = np.fmax.reduce(lengths) > np.fmin.reduce(lengths) * (1 + SAME_LENGTH)
    arguments: tuple[Any, ...] = (elevations,) if is_mixed else (median, 0.0)
    if is_open and (stage := elevation_stage(geometry.shape, *arguments)):
        stages["elevation"] = stage
    return {name: np.frombuffer(stage.graph, np.uint8) for name, stage in stages.items()}


def _calibrator(old: Parts) -> Calibrator:
    facts, types = old["calibration"], len(old["types"])
    held = _held_out(under("calibration", old), facts["is_from_field"])
    # Only the share of the windows that were set aside was kept.
    count = round(len(held) * facts["set_aside"] / (1 - facts["set_aside"]))
    parts = [held, _rows(np.zeros(count), is_field=facts["is_from_field"], reason=NO_TARGET)]
    is_thin = np.zeros(types, dtype=bool)
    if thin := under("too_thin", old):
        parts.append(_held_out(thin, False).after(held))
        is_thin[thin["types"]] = True
    if test := under("self_test", old):
        parts.append(_rows(test["strangers"], STRANGER, types=test["stranger_types"]))
        for row, snr_db in enumerate(test["snr_db"]):
            noisy = {"snr_db": snr_db, "reason": test["noisy_reasons"][row]}
            parts.append(_rows(test["noisy_strangers"][row], STRANGER, **noisy))
            parts.append(_rows(test["noisy_known"][row], **noisy))
    gaps, categories, rate = np.zeros(types), np.full(types, -1), old["settings"]["false_alarm"]
    return Calibrator.fit(
        Table.joined(parts), facts["kind"], is_thin, gaps, categories, rate, makes_allowances=False
    )


def _held_out(scores: Parts, is_field: bool) -> Table:
    return _rows(
        scores["novelty"],
        closest=scores.get("closest", 0),
        is_field=is_field,
        types=scores.get("types", NO_TYPE),
        passes=scores["blocks"],
        groups=scores.get("units", scores["blocks"]),
    )


def _rows(
    novelty: Array, role: int = KNOWN, closest: Any = 0, reason: Any = JUDGED, **known: Any
) -> Table:
    count = len(novelty)
    scores = {
        "novelty": novelty.astype(np.float32),
        "clarity": np.zeros(count, np.float32),
        "reason": np.full(count, reason),
        **as_shortlist(np.full(count, closest)),
    }
    return Table.of(scores, role, **known)


def _holdings(old: Parts) -> Holdings:
    own, facts = under("library", old), old["library"]
    count, columns = len(own["profiles"]), (*facts["names"], *ANGLE_COLUMNS)
    blocks = {name: own[name] for name in ("blocks", "folds", "order", "passes")}
    rows = {
        **{name: own[name] for name in ("profiles", *columns) if name in own},
        "roles": np.full(count, LEARNT),
        "origins": np.zeros(count, np.int64),
        "names": facts["names"] | {"origins": [RECORDED]},
        "facts": facts["facts"],
    }
    holdings = library(
        named("library", rows) | named("blocks", blocks | {"kind": facts["hold_out_kind"]})
    )
    if "unknown" not in own:
        return holdings
    bare = dict.fromkeys(holdings.rows.columns)
    examples = holdings.rows.replace(profiles=own["unknown"], **bare)
    return holdings.followed_by(Holdings.of(examples, EXAMPLE))
