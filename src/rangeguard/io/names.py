"""What the names of variables, columns, axes and files say about their contents."""

import re
from functools import lru_cache


def _set(text: str) -> frozenset[str]:
    return frozenset(text.split())


PROFILES = _set("hrrp hrrps hrr profile profiles")
SPLITS = _set("train training test testing val valid validation")
GENERIC = PROFILES | SPLITS | _set("x data dataset features samples all")
POLARISATIONS = _set("hh hv vh vv")
AXES = ("range", "frequency")
HERTZ = {"hz": 1.0, "khz": 1e3, "mhz": 1e6, "ghz": 1e9}
METRES = dict.fromkeys(_set("m meter meters metre metres"), 1.0)
METRES |= {"mm": 1e-3, "cm": 1e-2, "km": 1e3, "ft": 0.3048}
NAME_ROLES = ("labels", "tracks", "individuals")
# A name has a role only if all its words fit. The first wins, so "target azimuth" is an aspect.
_ROLES = {
    "elevation": _set("elevation elevations elev el depression"),
    "aspect": _set("aspect aspects azimuth azimuths azim az azi angle angles"),
    "tracks": _set("track tracks trk trackid"),
    "individuals": _set("individual individuals serial hull tail mmsi"),
    "labels": _set("label labels lab lbl class cls category y type target targets"),
    "channels": _set("channel channels pol polarisation polarization polarisations polarizations"),
    "frequency": _set("f freq freqs frequency frequencies").union(HERTZ),
    "range": _set("range ranges distance cell cells bin bins gate gates"),
    "pulses": _set("pulse pulses"),
    "time": _set("time times timestamp date tick frame burst"),
    "other": _set("snr pitch roll id index idx row unnamed mask split fold phase prf pri gain")
    | _set("mode flag flags status sensor beam"),
}
_FILLERS = (
    GENERIC.union(METRES)
    | _set("id ids name no number index true one hot onehot axis sample angle")
    | _set("deg degrees rad radians s db target ship aircraft vehicle object")
)


@lru_cache(maxsize=1024)
def tokens(name: str) -> tuple[str, ...]:
    """The lower-case words and numbers in the last part of `group/struct.fieldName`."""
    leaf = re.sub(r"(dB|[kMG]?Hz)", r"_\1", re.split(r"/|\.(?=[^\W\d])", name)[-1])
    spaced = re.sub(r"(?<=[a-z])(?<!_[dk])(?=[A-Z])", " ", leaf)
    return tuple(re.findall(r"[^\W\d_]+|\d+", spaced.lower()))


def words(name: str) -> frozenset[str]:
    return frozenset(tokens(name))


@lru_cache(maxsize=1024)
def role_of(name: str) -> str | None:
    """The key of `_ROLES` that a name stands for, if any."""
    found = words(name)
    for role, meanings in _ROLES.items():
        if found & meanings and found <= meanings | _FILLERS:
            return None if role == "range" and found & PROFILES else role
    return None


def natural_order(name: str) -> list[str | float]:
    """A sort key that puts az_2 before az_10, which keeps neighbouring aspects together."""
    parts = re.split(r"([0-9]+(?:\.[0-9]+)?)", name)
    return [float(part) if at % 2 else part for at, part in enumerate(parts)]


def listing(names: list[str], most: int = 8) -> str:
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more
