"""The numbers behind the page's three pictures of a track."""

from typing import Any

import numpy as np
import orjson

from rangeguard.core.profiles import Array
from rangeguard.service.board import UNDECIDED
from rangeguard.service.history import History
from rangeguard.watch.judge import Judge

PROFILES = 80
MOST_COLUMNS = 256
DEPTH_DB = 30


def pictures(history: History, judge: Judge, track: int) -> dict[str, Any]:
    """The keys that `schemas.TrackDetail` adds."""
    lines = history.lines_of(track, PROFILES)
    if not lines:
        return {"picture": [], "evidence": [], "profile": [], "template": []}
    data = history.profiles(lines)
    views = judge.rejector.explain(data[-1:])
    return {
        "picture": _range_time(data.profiles),
        "evidence": [_step(orjson.loads(line.answer)) for line in lines],
        "profile": _first_channel(views["seen"]),
        "template": _first_channel(views["expected"]) if "expected" in views else [],
    }


def _range_time(profiles: Array) -> Array:
    strongest = profiles.reshape(len(profiles), -1, profiles.shape[-1]).max(axis=1)
    starts = np.arange(0, strongest.shape[1], -(-strongest.shape[1] // MOST_COLUMNS))
    pooled = np.maximum.reduceat(strongest, starts, axis=1)
    relative = np.maximum(pooled / pooled.max(axis=1, keepdims=True), 10 ** (-DEPTH_DB / 20))
    return np.ascontiguousarray(np.round(255 * (1 + 20 * np.log10(relative) / DEPTH_DB)), np.uint8)


def _step(answer: dict[str, Any]) -> dict[str, Any]:
    return {
        "model": answer["model"],
        "p_value": answer["p_value"],
        "track_p_value": answer.get("track_p_value"),
        "track_reason": answer.get("track_reason", UNDECIDED),
    }


def _first_channel(view: Array) -> Array:
    return np.ascontiguousarray(np.nan_to_num(view.reshape(-1, view.shape[-1])[0]))
