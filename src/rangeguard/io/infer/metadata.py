"""Finding the labels, tracks, individuals and angles that belong to a matrix of profiles."""

from dataclasses import dataclass

import numpy as np

from rangeguard.core.errors import RangeguardError
from rangeguard.core.profiles import Array
from rangeguard.io.infer.columns import unnamed_columns
from rangeguard.io.limits import MAX_PROFILES
from rangeguard.io.names import NAME_ROLES, SPLITS, listing, role_of, words
from rangeguard.io.patterns import is_missing, is_one_hot, is_whole, usable_rows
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
        rows = usable_rows(self._per_profile(count).sample())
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

    def column(self, role: str, count: int) -> Array:
        """The value for each profile: names, or angles in degrees."""
        variable, remedy = self.variable, f"give --{role} with another source or none"
        variable.require_readable(f", or {remedy}")
        if variable.size != 1 and not self.fits(count):
            raise RangeguardError(
                f"{variable} does not have one value for each of the {count} profiles; "
                f"repair it, or {remedy}"
            )
        if role in NAME_ROLES:
            return as_names(self.values(count))
        try:
            angles = self.values(count).astype(float)
        except ValueError as error:
            raise RangeguardError(f"{variable} is not all numbers; {remedy}") from error
        said = words(variable.units) or words(variable.name)
        return np.degrees(angles) if said & {"rad", "radian", "radians"} else angles

    def could_be_labels(self, count: int) -> bool:
        """Whether the values are names or whole numbers that repeat. Flags are not."""
        if not self.fits(count) or (count == 1 and not self.is_attached):
            return False
        values = self.values(count)
        values = values[~is_missing(values)]
        if not len(values) or (values.dtype.kind in "fc" and not is_whole(values).all()):
            return False
        if self.variable.dtype.kind == "b" and self.variable.is_vector:
            return False
        # Text beside the profiles that is no file name or time stamp has little else to be.
        most = 0.9 if self.is_attached and values.dtype.kind == "U" else 0.5
        return (self.is_attached and count < 16) or len(np.unique(values)) <= most * count

    def are_clearly_labels(self, count: int) -> bool:
        """Text, one-hot rows or class numbers; other numbers may be settings or angles."""
        values = self.values(count)
        if values.dtype.kind == "U" or not self.variable.is_vector:
            return True
        codes = np.unique(values[~is_missing(values)].real).astype(float)
        if self.is_attached:  # A file may hold only some of the classes.
            return bool(codes[0] >= -1 and codes[-1] <= max(12, 2 * len(codes)))
        return bool(codes[0] in (0, 1) and codes[-1] - codes[0] == len(codes) - 1)

    def _per_profile(self, count: int) -> Variable:
        return self.variable if self.variable.shape[0] == count else self.variable.transposed()


def as_sources(variable: Variable) -> list[Source]:
    """A variable, or each column of a narrow table that has headings or text."""
    columns = variable.columns
    if columns is None or variable.shape[1] > 256 or not (columns.text or any(columns.names)):
        return [Source.named(variable)]
    if variable.shape[0] == 1 and not any(columns.names):
        return [Source.named(Variable.of(variable.name, list(columns.text.values())))]
    positions = set(range(variable.shape[1])) - columns.unused
    if len(positions) > 1 and not columns.names[0]:  # It may be a row counter.
        positions &= {*range(1, variable.shape[1]), *unnamed_columns(variable), *columns.text}
    return [Source.named(variable.column(at)) for at in sorted(positions)]


def as_names(values: Array) -> Array:
    """Floats as integers or text, so that every batch spells a name the same way."""
    if values.dtype.kind != "f":
        return values
    is_known = np.isfinite(values)
    known = np.where(is_known, values, 0)
    if (known % 1 == 0).all() and (np.abs(known) < 2**63).all():
        known = known.astype(np.int64)
    return (
        known
        if known.dtype.kind == "i" and is_known.all()
        else np.where(is_known, known.astype(str), "")
    )


def candidates(role: str, sources: list[Source], count: int) -> list[Source]:
    """The sources that could give `role` for `count` profiles."""
    named = [each for each in sources if each.role == role and not _is_coordinate(each, count)]
    found = [each for each in named if each.fits(count)]
    found = found or [each for each in named if each.variable.size == 1]
    if found or role != "labels":
        return found
    return [each for each in sources if each.role is None and each.could_be_labels(count)]


def choose_source(role: str, sources: list[Source], count: int, owner: str) -> Source | None:
    """The one source of `role` for the `count` profiles in the variable named `owner`."""
    if split := words(owner) & SPLITS:
        sources = [each for each in sources if words(each.variable.name) & SPLITS <= split]
    found = candidates(role, sources, count)
    for is_better in (
        lambda each: each.variable.name.rpartition(".")[0] == owner.rpartition(".")[0],
        lambda each: words(each.variable.name) & split,
        lambda each: each.role and words(each.variable.name) & {role, role.removesuffix("s")},
        lambda each: not each.variable.is_numeric or not each.variable.is_vector,
    ):
        found = list(filter(is_better, found)) or found
    if len(found) > 1 or (found and not found[0].role and not found[0].are_clearly_labels(count)):
        names = listing([each.variable.name for each in found])
        raise RangeguardError(
            f"has {names}, which may or may not be the {role}; choose with --{role} and a name "
            f"or column number, or give --{role} none"
        )
    # One that is named for the role but does not fit, or unreadable text, must not go unnoticed.
    found += [each for each in sources if each.role == role and words(each.variable.name) != {"y"}]
    unread = [each for each in sources if each.variable.fault and each.variable.dtype.kind == "U"]
    return next(iter(found + unread * (role == "labels")), None)


def _is_coordinate(source: Source, count: int) -> bool:
    """A lone "y" may be one."""
    if words(source.variable.name) != {"y"} or not source.fits(count):
        return False
    values = source.values(count)
    if values.dtype.kind == "U":
        return not all(name.lstrip("-").isdecimal() or "." not in name for name in values[:100])
    return not is_whole(values[np.isfinite(values)].astype(complex)).all()
