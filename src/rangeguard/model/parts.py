"""A model as the named parts of docs/model-format.md, each an array or a JSON value, and back."""

import inspect
from collections.abc import Mapping
from dataclasses import asdict, fields
from numbers import Real
from typing import Any

import numpy as np

from rangeguard.calibration.allowances import Allowances
from rangeguard.calibration.calibrator import Calibrator
from rangeguard.calibration.conformal import needed_for
from rangeguard.calibration.naming import Naming
from rangeguard.core.profiles import ANGLE_COLUMNS, MAX_CELLS, NAME_COLUMNS, Array, Profiles
from rangeguard.graph.runtime import Program
from rangeguard.model.coverage import Coverage
from rangeguard.model.holdings import LEARNT, PROBE, Holdings
from rangeguard.model.record import Model
from rangeguard.model.scorer import STAGES, Scorer
from rangeguard.model.settings import Settings
from rangeguard.signal.geometry import Geometry
from rangeguard.validation.blocks import HoldOut
from rangeguard.validation.copies import FINGERPRINT_WIDTH
from rangeguard.validation.table import EMPTY, Table

PROVENANCE = ("action", "time", "rangeguard", "source", "profiles", "sha256")
PLAIN_FIELDS = ("traits", "depends_on_gain", "fingerprints", "digest", "history", "provenance")

Parts = Mapping[str, Any]


def taken_apart(model: Model) -> dict[str, Any]:
    scorer = model.scorer
    graphs = {name: np.frombuffer(stage.graph, np.uint8) for name, stage in scorer.stages.items()}
    return {
        "settings": _described(model),
        "geometry": asdict(scorer.geometry),
        "inner": asdict(scorer.inner),
        "steps": scorer.steps,
        "parameters": scorer.parameters,
        "types": model.types.tolist(),
        "categories": model.categories.tolist(),
        "coverage": [asdict(each) for each in model.coverage],
        **{name: getattr(model, name) for name in PLAIN_FIELDS},
        **named("graph", graphs),
        **named("state", scorer.state),
        **calibrator_parts(model.calibrator),
        **(library_parts(model.library) if model.library else {}),
    }


def put_together(parts: Parts) -> Model:
    """Any error means that the parts are damaged."""
    geometry = Geometry(**parts["geometry"])
    types, categories = (np.array(parts[name], dtype=np.str_) for name in ("types", "categories"))
    stages = {name: Program(graph.tobytes()) for name, graph in under("graph", parts).items()}
    steps = [(str(name), dict(arguments)) for name, arguments in parts["steps"]]
    inner, parameters = Geometry(**parts["inner"]), dict(parts["parameters"])
    model = Model(
        settings=Settings(**parts["settings"]),
        scorer=Scorer(stages, geometry, inner, steps, parameters, under("state", parts)),
        calibrator=_calibrator(parts, len(types), len(categories)),
        library=library(parts) if "library.profiles" in parts else None,
        types=types,
        categories=categories,
        coverage=[Coverage(**each) for each in parts["coverage"]],
        traits=parts["traits"],
        depends_on_gain=bool(parts["depends_on_gain"]),
        fingerprints=parts["fingerprints"],
        digest=str(parts["digest"]),
        history={name: list(map(float, curve)) for name, curve in parts["history"].items()},
        provenance=[{key: each[key] for key in PROVENANCE} for each in parts["provenance"]],
    )
    prints, traits = model.fingerprints, model.traits
    needed_for(model.false_alarm)
    _require(0 < geometry.cells <= MAX_CELLS and stages.keys() <= set(STAGES), "geometry")
    _require(types.ndim == 1 and np.array_equal(types, np.unique(types)), "types")
    _require(traits.shape[1:] == (3,) and len(traits) >= 3, "traits")
    _require(prints is None or prints.shape[1:] == (FINGERPRINT_WIDTH,), "fingerprints")
    _require([each.label for each in model.coverage] in ([], types.tolist()), "coverage")
    _require(model.provenance, "history")
    if model.library:
        labels = np.unique(model.library.known.columns.get("labels", ""))
        _require(np.array_equal(labels, types), "library's types")
    # A trial run, so that a graph that cannot score fails here, where the file can be named.
    inputs = {name: np.zeros(2) for name in model.scorer.inputs}
    verdict = model.at_rate(0.5).verdict(np.ones((2, *geometry.shape)), inputs, 0.5, is_valid=True)
    _require(verdict["unknown"].shape == types[verdict["type"]].shape == (2,), "scoring graph")
    return model


def calibrator_parts(calibrator: Calibrator) -> dict[str, Any]:
    parts = {
        f"calibrator.{name}": getattr(calibrator, name) for name in ("kind", "novelty", "limits")
    }
    for name in ("table", "allowances", "naming"):
        parts |= named(name, vars(getattr(calibrator, name)))
    return parts


def library_parts(library: Holdings) -> dict[str, Any]:
    names, columns = {}, library.rows.columns | {"origins": library.origins}
    for column in sorted(columns.keys() - ANGLE_COLUMNS):
        distinct, columns[column] = np.unique(columns[column], return_inverse=True)
        names[column] = distinct.tolist()
    own = {"profiles": library.rows.profiles, "roles": library.roles, "facts": library.rows.facts}
    return named("library", own | columns | {"names": names}) | named(
        "blocks", vars(library.blocks)
    )


def library(parts: Parts) -> Holdings:
    own, blocks = under("library", parts), HoldOut(**under("blocks", parts))
    count, roles = len(own["profiles"]), own["roles"]
    columns = {column: own[column] for column in ANGLE_COLUMNS if column in own}
    for column, names in own["names"].items():
        _require(_are_numbers(own[column], count, len(names)), f"library's {column}")
        columns[column] = np.array(names, dtype=np.str_)[own[column]]
    origins = columns.pop("origins")
    _require(columns.keys() <= {*NAME_COLUMNS, *ANGLE_COLUMNS}, "library's columns")
    rows = Profiles(own["profiles"], **columns, **own["facts"], source="the model's library")
    _require(rows.shape == own["profiles"].shape[1:] and not rows.bad_rows(), "library's profiles")
    _require(_are_numbers(roles, count, PROBE + 1), "library's roles")
    learnt = int((roles == LEARNT).sum())
    numbers = blocks.blocks, blocks.folds, blocks.passes
    _require(all(_are_numbers(each, learnt, np.inf) for each in numbers), "hold-out")
    _require(np.array_equal(np.sort(blocks.order), np.arange(learnt)), "hold-out")
    return Holdings(rows, roles, origins, blocks)


def named(prefix: str, parts: Parts) -> dict[str, Any]:
    return {f"{prefix}.{name}": part for name, part in parts.items()}


def under(prefix: str, parts: Parts) -> dict[str, Any]:
    return {k.removeprefix(f"{prefix}."): v for k, v in parts.items() if k.startswith(f"{prefix}.")}


def _calibrator(parts: Parts, types: int, categories: int) -> Calibrator:
    table, own = Table(**under("table", parts)), under("calibrator", parts)
    allowances, naming = Allowances(**under("allowances", parts)), Naming(**under("naming", parts))
    count = len(table)
    columns = [own["novelty"], *(getattr(table, each.name) for each in fields(table)[:-2])]
    _require(all(each.shape == (count,) for each in columns), "held-out trials")
    _require(table.shortlist.shape == table.affinity.shape, "held-out shortlists")
    for values, limit in (
        (table.role, EMPTY + 1),
        (table.types + 1, types + 1),
        (table.closest, types),
        (table.passes, np.inf),
        (table.groups, np.inf),
    ):
        _require(_are_numbers(values, count, limit), "held-out trials")
    _require(allowances.offsets.shape == allowances.is_thin.shape == (types,), "allowances")
    _require(_are_numbers(naming.categories + 1, types, categories + 1), "categories")
    calibrator = Calibrator(
        table, str(own["kind"]), allowances, own["novelty"], own["limits"], naming
    )
    _require(np.isfinite(calibrator.conformal.novelty).all(), "held-out scores")
    return calibrator


def _described(model: Model) -> dict[str, Any]:
    """Without the device, which is the machine's affair, and with any step objects as text."""
    settings = model.settings
    preprocess = settings.preprocess
    if preprocess is not None and not isinstance(preprocess, str):
        words = []
        for step, (name, arguments) in zip(preprocess, model.scorer.steps, strict=False):
            values = (arguments[key] for key in inspect.signature(type(step)).parameters)
            words.append(":".join([name, *(f"{+v}" for v in values if isinstance(v, Real))]))
        preprocess = ",".join(words) or "none"
    described = vars(settings) | {"options": dict(settings.options or {}), "preprocess": preprocess}
    del described["device"]
    return described


def _are_numbers(values: Array, count: int, limit: float) -> bool:
    """Whether these are `count` whole numbers from 0 to below the limit."""
    is_column = values.shape == (count,) and values.dtype.kind == "i"
    return is_column and bool(values.min() >= 0 and values.max() < limit)


def _require(is_sound: object, part: str) -> None:
    if not is_sound:
        raise ValueError(f"its parts do not fit together: the {part}")
