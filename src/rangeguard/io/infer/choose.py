"""Choosing the variable that holds the profiles."""

import re

from rangeguard.core.errors import RangeguardError
from rangeguard.core.profiles import MIN_CELLS
from rangeguard.core.text import listing
from rangeguard.io.infer.metadata import fits
from rangeguard.io.names import PROFILES, words
from rangeguard.io.variable import Variable


def choose_profiles(variables: list[Variable], wanted: str | None) -> list[Variable]:
    """The one variable that holds the profiles, or all those that `wanted` names."""
    is_open = wanted is None or (variables and not variables[0].name)
    chosen = [_guess(variables)] if is_open else []
    for pattern in [] if is_open else str(wanted).split(","):
        found = [each for each in find(variables, pattern) if "*" not in pattern or _is_large(each)]
        if not found or (len(found) > 1 and "*" not in pattern):
            choices = listing(list(map(str, variables)))
            raise RangeguardError(f"has no single {pattern!r}; give --variable one of {choices}")
        chosen += found
    for variable in chosen:
        variable.require_readable()
        if not variable.is_numeric:
            raise RangeguardError(f"{variable} holds no numbers; choose another with --variable")
    return list(dict.fromkeys(chosen))


def find(variables: list[Variable], pattern: str) -> list[Variable]:
    """The variables of this name, or failing that of this last part, in any letter case."""
    exact = ".*".join(map(re.escape, pattern.strip(" /").replace("/", ".").split("*")))
    found = [each for each in variables if re.fullmatch(exact, each.name)]
    return found or [each for each in variables if re.fullmatch(rf"(?i)(.*\.)?{exact}", each.name)]


def _guess(variables: list[Variable]) -> Variable:
    unread = [each for each in variables if each.fault and not each.role]
    found = [each for each in unread if words(each.name) & PROFILES]
    found = found or list(filter(_is_large, variables)) or unread[:1]
    found = variables if len(variables) == 1 else found
    for is_likely in (
        lambda each: "phase" not in words(each.name),
        lambda each: words(each.name) and words(each.name) <= PROFILES | {"range"},
        lambda each: words(each.name) & PROFILES,
        lambda each: min(each.shape[0], each.shape[-1]) > 3,
        lambda each: not each.is_vector,
    ):
        # No hint chooses between a solver's configurations.
        if sum(bool(each.beside) for each in found) < 2:
            found = list(filter(is_likely, found)) or found
    if len(found) == 1:
        return found[0]
    choices = listing(list(map(str, found or variables))) or "nothing"
    raise RangeguardError(
        f"has several variables that could be the profiles: {choices}; choose with --variable "
        "NAME, read one per type with a list or '*', or name them all with --channels"
        if found
        else f"has {choices}, but no array of {MIN_CELLS} numbers or more; give a file of profiles"
    )


def _is_large(variable: Variable) -> bool:
    """Whether it could hold profiles, and is not a named list or one-hot labels."""
    if not variable.is_numeric or max(variable.shape) < MIN_CELLS:
        return False
    if variable.is_vector:
        return variable.role in (None, "pulses") or variable.dtype.kind == "c"
    is_wide = variable.role != "labels" and min(variable.shape) >= MIN_CELLS
    return is_wide or not fits(variable, max(variable.shape))
