"""The value of one cell of a text file or a sheet."""

import math
import re
import unicodedata
from collections.abc import Iterable

from rangeguard.errors import RangeguardError

Cell = str | float

_MISSING = {"", "na", "n/a", "null", "none", "-", "?", "#n/a", "#div/0!", "#value!", "#num!"}
_MISSING |= {"#ref!", "#name?", "#null!"}
_GROUPED = re.compile(r"-?[1-9]\d{0,2}[.,]\d{3}")
_COMPLEX = re.compile(r"\(?[-+]?(\d|\.\d|nan|inf).*[ij]\)?", re.IGNORECASE)


def number(cell: Cell, allow_comma: bool = True) -> float | complex | None:
    """The number in a cell, NaN if it is marked as missing, or None for text."""
    if not isinstance(cell, str):
        return cell
    # Python would read the label 1_2 as twelve.
    if "_" in cell or ("," in cell and not allow_comma):
        return None
    try:
        return float(cell.replace(",", "."))
    except ValueError:
        text = cell.strip().lower().replace(",", ".").replace("\N{MINUS SIGN}", "-")
    if text in _MISSING:
        return math.nan
    try:
        if _COMPLEX.fullmatch(text):
            return complex(re.sub(r"\*?i(?=\)?$)", "j", text.replace(" ", "").replace("+-", "-")))
        return float(text)
    except ValueError:
        return None


def has_decimal_commas(cells: Iterable[Cell]) -> bool:
    """Whether commas mark decimals. Marks that may group thousands are an error."""
    texts = {cell.strip() for cell in cells if isinstance(cell, str)}
    marked = [text for text in texts if "," in text or "." in text]
    if marked and all(map(_GROUPED.fullmatch, marked)):
        whole = [text for text in texts if re.fullmatch(r"-?\d{3}", text)]
        if whole:
            raise RangeguardError(
                f"has {min(marked)!r} beside {min(whole)!r}, so the mark may group thousands or "
                "begin decimals; save the numbers without thousands separators"
            )
    # 1,234 beside 98.7 is no decimal comma.
    has_points = any("." in text and number(text) is not None for text in marked)
    return not has_points and any("," in text for text in marked)


def name(cell: Cell) -> str:
    """A cell as a name: 3, 3.0 and " 3" are one."""
    text = unicodedata.normalize("NFC", " ".join(str(cell).split()))
    return re.sub(r"^(-?\d+)[.,]0+$", r"\1", text)


def is_blank(cell: Cell) -> bool:
    return isinstance(cell, str) and not cell.strip()
