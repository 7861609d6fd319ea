"""Choosing the variable that holds the profiles."""

import re

from rangeguard.core.errors import RangeguardError
from rangeguard.core.profiles import MIN_CELLS
from rangeguard.io.names import GENERIC, PROFILES, listing, role_of, words
from rangeguard.io.patterns import is_one_hot
from rangeguard.io.variable import Variable


def choose_profiles(variables: list[Variable], wanted: str | None) -> list[Variable]:
    """The one variable that holds the profiles, or all those that `wanted` names."""
    if wanted is None or (variables and not variables[0].name):
        chosen = [_guess(variables)]
    else:
        chosen = [each for pattern in wanted.split(",") for each in _named(variables, pattern)]
    for variable in chosen:
        variable.require_readable()
        if not variable.is_numeric:
            raise RangeguardError(f"{variable} holds no numbers; choose another with --variable")
    return list(dict.fromkeys(chosen))


def find(variables: list[Variable], pattern: str) -> list[Variable]:
    """The variables of this name, or failing that of this last part, in any letter case."""
    exact = ".*".join(map(re.escape, pattern.strip(" /").replace("/", ".").split("*")))
    for expression in (exact, rf"(?i)(.*\.)?{exact}"):
        if found := [each for each in variables if re.fullmatch(expression, each.name)]:
            return found
    return []


def _named(variables: list[Variable], pattern: str) -> list[Variable]:
    found = find(variables, pattern)
    if "*" in pattern:
        found = [each for each in found if _could_be_profiles(each) and not _is_metadata(each)]
    if not found or (len(found) > 1 and "*" not in pattern):
        raise RangeguardError(
            f"has no single variable {pattern!r}; give --variable one of {_choices(variables)}"
        )
    return found


def _guess(variables: list[Variable]) -> Variable:
    if len(variables) == 1:
        return variables[0]
    for variable in variables:
        if variable.fault and words(variable.name) & PROFILES and not role_of(variable.name):
            return variable
    possible = [each for each in variables if _could_be_profiles(each) and not _is_metadata(each)]
    possible = [each for each in possible if "phase" not in words(each.name)] or possible
    for is_likely in (
        lambda each: words(each.name) and words(each.name) <= PROFILES | {"range"},
        lambda each: words(each.name) & PROFILES,
        lambda each: min(each.shape) > 3,
        lambda each: not each.is_vector,
        lambda each: True,
    ):
        likely = list(filter(is_likely, possible))
        if len(likely) == 1:
            return likely[0]
        if likely:
            raise RangeguardError(
                f"has several variables that could be the profiles: {_choices(likely)}; choose "
                "with --variable NAME, or read one per type with a list or a pattern such as '*'"
            )
    for variable in sorted(variables, key=lambda each: not words(each.name) & GENERIC):
        variable.require_readable()
    raise RangeguardError(
        f"has no matrix of numbers with at least {MIN_CELLS} cells "
        f"(found {_choices(variables) or 'nothing'}); give a file that holds profiles"
    )


def _could_be_profiles(variable: Variable) -> bool:
    return variable.is_numeric and max(variable.shape) >= MIN_CELLS


def _is_metadata(variable: Variable) -> bool:
    role = role_of(variable.name)
    if variable.is_vector:
        return role not in (None, "pulses") and variable.dtype.kind != "c"
    if len(variable.shape) > 2 or (role != "labels" and min(variable.shape) >= MIN_CELLS):
        return False
    tall = variable if variable.shape[0] > variable.shape[1] else variable.transposed()
    return is_one_hot(tall.sample())


def _choices(variables: list[Variable]) -> str:
    return listing(list(map(str, variables)))
