"""Finding the labels, tracks and aspects that belong to a matrix of profiles."""

from dataclasses import dataclass

import numpy as np

from rangeguard.core.errors import RangeguardError
from rangeguard.core.profiles import Array
from rangeguard.io.limits import MAX_PROFILES
from rangeguard.io.names import SPLITS, listing, role_of, words
from rangeguard.io.patterns import is_one_hot, is_whole
from rangeguard.io.variable import Variable

_MOST_CLASSES = 1024


@dataclass(frozen=True)
class Source:
    """A variable, column or file that may say something about each profile."""

    variable: Variable
    role: str | None
    # A column of the profiles' own matrix, as opposed to something that merely lies beside it.
    is_attached: bool = False

    @classmethod
    def named(cls, variable: Variable, is_attached: bool = False) -> "Source":
        return cls(variable, role_of(variable.name), is_attached)

    def fits(self, count: int) -> bool:
        """Whether it has one value, or one one-hot row, for each of `count` profiles."""
        variable = self.variable
        if variable.is_vector:
            return variable.size == count and not variable.fault
        if len(variable.shape) > 2 or count not in variable.shape or count > MAX_PROFILES:
            return False
        if variable.dtype.kind not in "biuf" or variable.size // count > _MOST_CLASSES:
            return False
        rows = self._per_profile(count).sample()
        rows = rows[np.isfinite(rows).all(axis=1) & rows.any(axis=1)]
        return self.role in ("labels", None) and len(rows) > 0 and is_one_hot(rows)

    def values(self, count: int) -> Array:
        if self.variable.is_vector:
            values = self.variable.load().ravel()
            values = np.strings.decode(values, "utf-8") if values.dtype.kind == "S" else values
            values = values.real if np.iscomplexobj(values) and not values.imag.any() else values
            return np.repeat(values, count) if len(values) == 1 else values
        blocks = self._per_profile(count).blocks()
        return np.concatenate(
            [np.where(rows.sum(axis=1) == 1, rows.real.argmax(axis=1), np.nan) for rows in blocks]
        )

    def could_be_labels(self, count: int) -> bool:
        """Whether the values are names or whole numbers that repeat."""
        if not self.fits(count) or (count == 1 and not self.is_attached):
            return False
        values = self.values(count)
        values = values[~is_missing(values)]
        if not len(values) or (values.dtype.kind in "fc" and not is_whole(values).all()):
            return False
        is_short = self.is_attached and count < 16
        # Text beside the profiles that is no file name or time stamp has little else to be.
        most = 0.9 if self.is_attached and values.dtype.kind == "U" else 0.5
        return is_short or len(np.unique(values)) <= most * count

    def _per_profile(self, count: int) -> Variable:
        return self.variable if self.variable.shape[0] == count else self.variable.transposed()


def as_names(values: Array) -> Array:
    """Floats as integers or text, so that every batch spells a name the same way."""
    if values.dtype.kind != "f":
        return values
    is_known = np.isfinite(values)
    known = np.where(is_known, values, 0)
    if (known % 1 == 0).all() and (np.abs(known) < 2**63).all():
        known = known.astype(np.int64)
        if is_known.all():
            return known
    return np.where(is_known, known.astype(str), "")


def is_missing(values: Array) -> Array:
    if values.dtype.kind == "U":
        return np.asarray(values == "")
    return np.asarray(~np.isfinite(values))


def candidates(role: str, sources: list[Source], count: int) -> list[Source]:
    """The sources that could give `role` for `count` profiles."""
    named = [each for each in sources if each.role == role]
    # A lone "y" may be a coordinate.
    named = [each for each in named if not _is_coordinate(each, count)]
    found = [each for each in named if each.fits(count)]
    found = found or [each for each in named if each.variable.size == 1]
    if found or role != "labels":
        return found
    return [each for each in sources if each.role is None and each.could_be_labels(count)]


def choose_source(role: str, sources: list[Source], count: int, owner: str) -> Source | None:
    """The one source of `role` for the `count` profiles in the variable named `owner`."""
    split = words(owner) & SPLITS
    if split:
        sources = [each for each in sources if words(each.variable.name) & SPLITS <= split]
    found = candidates(role, sources, count)
    for is_better in (
        lambda each: _scope(each.variable.name) == _scope(owner),
        lambda each: words(each.variable.name) & split,
        lambda each: each.role and words(each.variable.name) & {role, role.removesuffix("s")},
        lambda each: not each.variable.is_numeric or not each.variable.is_vector,
    ):
        found = list(filter(is_better, found)) or found
    if len(found) > 1:
        names = listing([each.variable.name for each in found])
        raise RangeguardError(
            f"has several things that could be the {role}: {names}; choose with --{role} and a "
            f"name or column number, or --{role} none"
        )
    if found:
        return found[0]
    for source in sources:
        if source.role == role and words(source.variable.name) != {"y"}:
            raise mismatch(role, source, count)
    return None


def mismatch(role: str, source: Source, count: int) -> RangeguardError:
    return RangeguardError(
        f"{source.variable} does not have one value for each of the {count} profiles; "
        f"repair it, or give --{role} with another source or none"
    )


def _is_coordinate(source: Source, count: int) -> bool:
    if words(source.variable.name) != {"y"} or source.variable.fault or not source.fits(count):
        return False
    values = source.values(count)
    if values.dtype.kind == "U":
        return not all(name.lstrip("-").isdecimal() or "." not in name for name in values[:100])
    return not is_whole(values[np.isfinite(values)].astype(complex)).all()


def _scope(name: str) -> str:
    return name.rpartition(".")[0]
