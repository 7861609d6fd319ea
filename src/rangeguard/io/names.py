"""What the names of variables, columns, axes and files say about their contents."""

import re
from functools import lru_cache

from rangeguard.core.profiles import NAME_COLUMNS


@lru_cache(maxsize=1024)
def tokens(name: str) -> tuple[str, ...]:
    """The lower-case words and numbers in the last part of `group/struct.fieldName`."""
    leaf = re.sub(r"(dB|[kMG]?Hz)", r"_\1", re.split(r"/|\.(?=[^\W\d])", name)[-1])
    spaced = re.sub(r"(?<=[a-z])(?<!_[dk])(?=[A-Z])", " ", leaf)
    return tuple(re.findall(r"[^\W\d_]+|\d+", spaced.lower()))


def words(name: str) -> frozenset[str]:
    return frozenset(tokens(name))


PROFILES = words("hrrp hrrps hrr profile profiles")
SPLITS = words("train training test testing val valid validation")
GENERIC = PROFILES | SPLITS | words("x data dataset features samples all")
POLARISATIONS = words("hh hv vh vv")
AXES = ("range", "frequency")
HERTZ = {"hz": 1.0, "khz": 1e3, "mhz": 1e6, "ghz": 1e9}
METRES = dict.fromkeys(words("m meter meters metre metres"), 1.0)
METRES |= {"mm": 1e-3, "cm": 1e-2, "km": 1e3, "ft": 0.3048}
RADIANS = words("rad radian radians")
NAME_ROLES = NAME_COLUMNS
# A name has a role only if all its words fit. The first wins, so "target azimuth" is an aspect.
_ROLES = {
    "elevation": words("elevation elevations elev el depression"),
    "aspect": words("aspect aspects azimuth azimuths azim az azi angle angles"),
    "tracks": words("track tracks trk trackid"),
    "individuals": words("individual individuals serial hull tail mmsi"),
    "labels": words("label labels lab lbl class cls category y type target targets"),
    "categories": words("categories"),
    "channels": words("channel channels pol polarisation polarization polarisations polarizations"),
    "frequency": words("f freq freqs frequency frequencies").union(HERTZ),
    "range": words("range ranges distance cell cells bin bins gate gates"),
    "pulses": words("pulse pulses"),
    "time": words("time times timestamp date tick frame burst"),
    "other": words("snr pitch roll id index idx row unnamed mask split fold phase prf pri gain")
    | words("mode flag flags status sensor beam"),
}
_FILLERS = (
    GENERIC.union(METRES)
    | words("id ids name no number index true one hot onehot axis sample angle")
    | words("deg degrees rad radians s db target ship aircraft vehicle object")
)


@lru_cache(maxsize=1024)
def role_of(name: str) -> str | None:
    """The key of `_ROLES` that a name stands for, if any."""
    found = words(name)
    for role, meanings in _ROLES.items():
        if found & meanings and found <= meanings | _FILLERS:
            return None if role == "range" and found & PROFILES else role
    return None


def port_pair(receiver: int, source: int) -> str:
    """S21, or S1_12 where the digits alone would not part."""
    return f"S{receiver}{'_' * (max(receiver, source) > 9)}{source}"
