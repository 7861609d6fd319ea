"""What the names of variables, columns and files say about their contents."""

import re
from functools import lru_cache

PROFILES = {"hrrp", "hrrps", "hrr", "profile", "profiles"}
SPLITS = {"train", "training", "test", "testing", "val", "valid", "validation"}
GENERIC = PROFILES | SPLITS | {"x", "data", "dataset", "features", "samples", "all"}
FREQUENCY = {"f", "freq", "freqs", "frequency", "frequencies", "hz", "mhz", "ghz"}

# The first role that fits wins, so "target azimuth" is an aspect.
_ROLES = {
    "aspect": {"aspect", "aspects", "azimuth", "azimuths", "az", "azi", "angle", "angles"},
    "tracks": {"track", "tracks", "trk", "trackid"},
    "labels": {"label", "labels", "lab", "lbl", "class", "cls", "category", "y"}
    | {"type", "target", "targets"},
    "axis": FREQUENCY | {"range", "ranges", "distance", "cell", "bin", "gate"},
    "other": {"snr", "time", "timestamp", "date", "elevation", "pitch", "depression", "roll"}
    | {"id", "index", "idx", "row", "unnamed", "pulse", "frame", "mask", "split", "fold", "phase"},
}
_FILLERS = (
    GENERIC
    | {"id", "ids", "name", "no", "number", "index", "true", "one", "hot", "onehot", "axis"}
    | {"deg", "degrees", "rad", "radians", "m", "s", "db"}
    | {"target", "ship", "aircraft", "vehicle", "object"}
)


@lru_cache(maxsize=1024)
def words(name: str) -> frozenset[str]:
    """The lower-case words and numbers in the last part of `group/struct.fieldName`."""
    leaf = re.split(r"/|\.(?=[^\W\d])", name)[-1].replace("dB", "_db")
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", leaf)
    return frozenset(re.findall(r"[^\W\d_]+|\d+", spaced.lower()))


def role_of(name: str) -> str | None:
    """labels, tracks, aspect, axis (range or frequency), other, or None for an unknown name."""
    found = words(name)
    for role, meanings in _ROLES.items():
        if found & meanings and found <= meanings | _FILLERS:
            return None if role == "axis" and found & PROFILES else role
    return None


def natural_order(name: str) -> list[str | float]:
    """A sort key that puts az_2 before az_10, which keeps neighbouring aspects together."""
    parts = re.split(r"([0-9]+(?:\.[0-9]+)?)", name)
    return [float(part) if at % 2 else part for at, part in enumerate(parts)]


def listing(names: list[str], most: int = 8) -> str:
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more
