"""Finding the labels, tracks, individuals and angles that belong to `count` profiles."""

from dataclasses import replace

import numpy as np

from rangeguard.core.errors import RangeguardError
from rangeguard.core.profiles import Array
from rangeguard.core.text import listing
from rangeguard.io.limits import MAX_PROFILES
from rangeguard.io.names import NAME_ROLES, RADIANS, SPLITS, words
from rangeguard.io.patterns import is_missing, is_one_hot, is_whole, usable_rows
from rangeguard.io.variable import Variable

_MOST_CLASSES = 1024
_VAGUE = words("y el tail hull serial categories")


def fits(source: Variable, count: int) -> bool:
    """Whether it has one value, or one one-hot row, for each profile."""
    if source.is_vector or len(source.shape) > 2 or count not in source.shape:
        return source.is_vector and source.size == count and not source.fault
    is_small = count <= MAX_PROFILES and source.size // count <= _MOST_CLASSES
    if not is_small or source.dtype.kind not in "biuf" or source.role not in ("labels", None):
        return False
    rows = usable_rows((source if source.shape[0] == count else source.transposed()).sample())
    return len(rows) > 0 and is_one_hot(rows)


def values_of(source: Variable, count: int) -> Array:
    if not source.is_vector:
        blocks = (source if source.shape[0] == count else source.transposed()).blocks()
        codes = (np.where(rows.sum(axis=1) == 1, rows.argmax(axis=1), np.nan) for rows in blocks)
        return np.hstack(list(codes))
    values = source.load().ravel()
    values = np.strings.decode(values, "utf-8") if values.dtype.kind == "S" else values
    values = values.real if np.iscomplexobj(values) and not values.imag.any() else values
    return np.repeat(values, count) if len(values) == 1 else values


def column_of(source: Variable, role: str, count: int) -> Array:
    """Each profile's angle in degrees, or its name, spelt alike in every batch."""
    remedy = f"give --{role} with another source or none"
    source.require_readable(f", or {remedy}")
    if source.size != 1 and not fits(source, count):
        raise RangeguardError(f"{source} does not fit the {count} profiles; repair it, or {remedy}")
    values = values_of(source, count)
    if role not in NAME_ROLES:
        try:
            angles = values.astype(float)
        except ValueError as error:
            raise RangeguardError(f"{source} is not all numbers; {remedy}") from error
        if role == "elevation" and (np.abs(angles) > 90).any():
            raise RangeguardError(f"{source} exceeds 90 degrees, so it may be a height; {remedy}")
        said = words(source.units) or words(source.name)
        return np.degrees(angles) if said & RADIANS else angles
    if values.dtype.kind != "f":
        return values
    known = np.where(is_known := np.isfinite(values), values, 0)
    if (known % 1 == 0).all() and (np.abs(known) < 2**63).all():
        known = known.astype(np.int64)
    is_plain = known.dtype.kind == "i" and is_known.all()
    return known if is_plain else np.where(is_known, known.astype(str), "")


def candidates(role: str, sources: list[Variable], count: int) -> list[Variable]:
    """Those that are named for the role; failing that, those that look like labels."""
    named = [each for each in sources if each.role == role and not _is_coordinate(each, count)]
    found = [each for each in named if fits(each, count)] or [e for e in named if e.size == 1]
    if found or role != "labels":
        return found
    return [each for each in sources if each.role is None and _repeats(each, count)]


def with_categories(sources: list[Variable], count: int, has_types: bool) -> list[Variable]:
    """A category is a group of types if something else gives the types, and otherwise the type."""
    named = [each for each in sources if each.role in ("labels", "categories")]
    kinds = [e for e in named if words(e.name) & {"category", "categories"} and not e.given_role]
    others = candidates("labels", [each for each in named if each not in kinds], count)
    role = "categories" if has_types or others else "labels"
    return [replace(each, given_role=role) if each in kinds else each for each in sources]


def choose_source(role: str, sources: list[Variable], count: int, owner: str) -> Variable | None:
    """The one source of `role` for the profiles in the variable named `owner`."""
    if split := words(owner) & SPLITS:
        sources = [each for each in sources if words(each.name) & SPLITS <= split]
    found = candidates(role, sources, count)
    for is_better in (
        lambda each: each.name.rpartition(".")[0] == owner.rpartition(".")[0],
        lambda each: words(each.name) & split,
        lambda each: each.role and words(each.name) & {role, role.removesuffix("s")},
        lambda each: not each.is_numeric or not each.is_vector,
    ):
        found = list(filter(is_better, found)) or found
    if len(found) > 1 or (found and not found[0].role and not _names_classes(found[0], count)):
        raise RangeguardError(
            f"has {listing([each.name for each in found])}, which may or may not be the {role}; "
            f"choose with --{role} and a name or column number, or give --{role} none"
        )
    # One that is named for the role but does not fit, or unreadable text, must not go unnoticed.
    found += [each for each in sources if each.role == role and not words(each.name) <= _VAGUE]
    found += [each for each in sources if role == "labels" and each.is_unread_text]
    return next(iter(found), None)


def _repeats(source: Variable, count: int) -> bool:
    """Whether the values are names or whole numbers that repeat. Flags do not count."""
    is_flag = source.dtype.kind == "b" and source.is_vector
    if is_flag or not fits(source, count) or (count == 1 and not source.is_attached):
        return False
    values = (values := values_of(source, count))[~is_missing(values)]
    if not len(values) or (values.dtype.kind in "fc" and not is_whole(values).all()):
        return False
    # Text among the profiles that is no file name or time stamp has little else to be.
    most = 0.9 if source.is_attached and values.dtype.kind == "U" else 0.5
    return (source.is_attached and count < 16) or len(np.unique(values)) <= most * count


def _names_classes(source: Variable, count: int) -> bool:
    """Text, one-hot rows or class numbers do; other numbers may be settings or angles."""
    if not (source.is_numeric and source.is_vector):
        return True
    codes = np.unique((values := values_of(source, count))[np.isfinite(values)].real.astype(float))
    if source.is_attached:  # A file may hold only some of the classes.
        return bool(codes[0] >= -1 and codes[-1] <= max(12, 2 * len(codes)))
    return bool(codes[0] in (0, 1) and codes[-1] - codes[0] == len(codes) - 1)


def _is_coordinate(source: Variable, count: int) -> bool:
    """A lone "y" may be one."""
    if words(source.name) != {"y"} or not fits(source, count):
        return False
    values = values_of(source, count)[:100].astype(str)
    return any("." in name.removesuffix(".0") and name[-1].isdecimal() for name in values)
