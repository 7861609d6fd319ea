"""The values of the cells of a text file or a sheet."""

import math
import re
import unicodedata
from collections.abc import Iterable
from contextlib import suppress
from itertools import islice

import numpy as np

from rangeguard.core.errors import RangeguardError
from rangeguard.core.profiles import Array
from rangeguard.io.limits import MAX_TEXT_CHARACTERS

Cell = str | float

_MISSING = {"", "na", "n/a", "null", "none", "-", "?", "#n/a", "#div/0!", "#value!", "#num!"}
_MISSING |= {"#ref!", "#name?", "#null!"}
_COMPLEX = re.compile(r"\(?[-+]?(\d|\.\d|nan|inf).*[ij]\)?")
# 1,234.5 and 1 234 can be read only one way; 1,234 can be read in two.
_GROUPED = re.compile(
    r"-?[1-9]\d{0,2}(?:([ '])\d{3})+([.,]\d+)?|-?[1-9]\d{0,2}(?:([.,])\d{3})+(?!\3)[.,]\d+"
)
_SCIENTIFIC = re.compile(r"-?\d\.\d+[eE][-+]\d+")
_MAYBE_GROUPED = re.compile(r"-?[1-9]\d{0,2}[.,]\d{3}")


class Names(dict[Cell, int]):
    """Gives each distinct cell of a column of names a code."""

    def __missing__(self, cell: Cell) -> int:
        return self.setdefault(cell, len(self))

    def spelled(self, codes: Array, mark: str) -> tuple[Array, list[str]]:
        """The names, with notes: spellings that differ in case or a final stop become the usual."""
        found, zeros = [name(cell)[:MAX_TEXT_CHARACTERS] for cell in self], f"{mark}000"
        if all(each.endswith(zeros) for each in found if each[:1].isdecimal()):
            found = [each.removesuffix(zeros) for each in found]
        keys = [each.casefold().removesuffix(".") for each in found]
        order = np.argsort(-np.bincount(codes, minlength=len(found)), kind="stable")
        usual = {keys[code]: found[code] for code in order[::-1]}
        pairs = [(each, usual[key]) for each, key in zip(found, keys, strict=True)]
        return np.array(pairs)[codes, 1], [f"{a!r} is read as {b!r}" for a, b in pairs if a != b]


def number(cell: Cell, decimal_marks: str = ".,") -> float | complex | None:
    """The number in a cell, NaN if it is marked as missing, or None for text."""
    if not isinstance(cell, str):
        return cell
    if "." in decimal_marks and "_" not in cell:
        with suppress(ValueError):
            return float(cell)
    text = unicodedata.normalize("NFKC", cell).strip().lower().replace("\N{MINUS SIGN}", "-")
    if text in _MISSING:
        return math.nan
    if grouped := _GROUPED.fullmatch(text):
        text = text.replace(grouped[1] or grouped[3], "")
    # Python would read the label 1_2 as twelve.
    if "_" in text or any(mark in text for mark in ".," if mark not in decimal_marks):
        return None
    text = text.replace(",", ".")
    try:
        if _COMPLEX.fullmatch(text):
            return complex(re.sub(r"\*?i(?=\)?$)", "j", text.replace(" ", "").replace("+-", "-")))
        return float(text)
    except ValueError:
        return None


def decimal_mark(cells: Iterable[Cell]) -> str:
    """The mark that begins decimals in these cells. One that may group thousands is an error."""
    texts = {cell.strip() for cell in islice(cells, 4096) if isinstance(cell, str)}
    marked = [text for text in texts if "," in text or "." in text]
    if marked and all(map(_MAYBE_GROUPED.fullmatch, marked)):
        for whole in sorted(text for text in texts if re.fullmatch(r"-?\d{3}", text)):
            raise RangeguardError(
                f"has {min(marked)!r} beside {whole!r}, so the mark may group thousands or "
                "begin decimals; save the numbers without thousands separators"
            )
    telling = [text for text in marked if not _MAYBE_GROUPED.fullmatch(text)] or marked
    commas = sum(text.rfind(",") > text.rfind(".") for text in telling)
    return "," if 2 * commas > len(telling) else "."


def name(cell: Cell) -> str:
    """A cell as a name: 3, 3.0 and " 3" are one, but 3,000 may be three thousand."""
    text = " ".join(unicodedata.normalize("NFKC", str(cell)).split())
    if _SCIENTIFIC.fullmatch(text):  # As NumPy and MATLAB print every number by default.
        text = str(float(text))
    text = text.replace(" ", "") if re.fullmatch(r"\d{1,3}( \d{3})+", text) else text
    return re.sub(r"^(-?\d+)[.,](?!000$)0+$", r"\1", text)


def is_blank(cell: Cell) -> bool:
    return isinstance(cell, str) and not cell.strip()
