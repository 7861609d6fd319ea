"""Checks of what the receiver did to every profile, and of windows without a whole target."""

from collections.abc import Iterator

import numpy as np

from rangeguard.core.decisions import CORRUPT, NO_TARGET
from rangeguard.core.profiles import Array
from rangeguard.core.text import spans
from rangeguard.core.wording import counted
from rangeguard.library.coverage import is_free_of_noise
from rangeguard.library.findings import Finding
from rangeguard.library.rows import Rows
from rangeguard.signal.receiver import Receiver
from rangeguard.signal.window import DB

# The largest shares that the front end has flagged for one reason in sound libraries. Without
# noise, a null can pass for a blank, and a lone scatterer for a spike.
CHANCE_FLAGGED, CHANCE_CORRUPT_WITHOUT_NOISE = 0.005, 0.025
_WINDOWS = {
    NO_TARGET: ("no-target", "only noise or clutter"),
    CORRUPT: ("corrupt", "a blanked stretch, a spike or a target cut by the edge"),
}


def receiver_effects(rows: Rows, receiver: Receiver) -> Iterator[Finding]:
    """Notes, since `fit` undoes each of them."""

    def note(kind: str, message: str, remedy: str, cells: Array) -> Finding:
        remedy = f"none while the field's receiver is the same: `fit` {remedy}"
        details = {"cells": cells.tolist()}
        return Finding(kind, False, message, remedy, *rows.where(np.arange(len(rows))), details)

    cells = receiver.cells
    if len(padding := np.setdiff1d(np.arange(receiver.shape[-1]), receiver.live)):
        message = f"cells {spans(padding.tolist())} are padding, or lie outside the range gate"
        yield note("padding", message, "leaves these cells out", padding)
    if receiver.step > 1:
        message = f"the profiles are oversampled: 1 cell in {receiver.step} holds all their detail"
        yield note("oversampling", message, "keeps only those cells", cells)
    if len(fixed := cells[receiver.sources != cells]):
        echo = np.unique(fixed[:, None] + np.arange(receiver.step))
        message = f"cells {spans(echo.tolist())} hold leakage, another fixed echo or nothing"
        yield note("leakage", message, "fills these cells with the floor beside them", echo)
    if (span_db := np.ptp(receiver.floor.constant) * DB) > 0:
        message = f"the floor slopes or rolls off by {span_db:.0f} dB across the window"
        yield note("uneven-floor", message, "evens it out", receiver.live)


def unusable_windows(rows: Rows, reasons: Array) -> Iterator[Finding]:
    for code, (kind, content) in _WINDOWS.items():
        if count := int(np.sum(reasons == code)):
            is_excused = code == CORRUPT and is_free_of_noise(rows.data.profiles)
            expected = len(rows) * (CHANCE_CORRUPT_WITHOUT_NOISE if is_excused else CHANCE_FLAGGED)
            is_fault = bool(count > expected + 2 * np.sqrt(expected) + 1)
            yield Finding(
                kind,
                is_fault,
                f"{content} in {counted(count, 'window')}"
                + ("" if is_fault else "; so few can be chance"),
                "look at these rows, and remove those that show no whole target",
                *rows.where(reasons == code),
            )
