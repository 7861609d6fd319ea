"""SAR chips, raw from the MSTAR release or as images, each reduced to one range profile."""

import re
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import numpy as np

from rangeguard.core.errors import RangeguardError
from rangeguard.core.profiles import Array
from rangeguard.io.limits import MAX_CHIP_PIXELS, require_within
from rangeguard.io.variable import Variable

RANGE_PIXELS, CROSS_RANGE_PIXELS = 128, 64
_QUARTER_TURNS_TO_BOTTOM = {"bottom": 0, "left": 1, "top": 2, "right": 3}
_HEADER = {"TargetType": "type", "TargetSerNum": "serial", "TargetAz": "azimuth"}
_HEADER |= {"MeasuredDepression": "depression", "RangePixelSpacing": "cell_m"}


def open_mstar(path: Path, stack: ExitStack) -> list[Variable]:
    file = stack.enter_context(path.open("rb"))
    text = file.read(16384).partition(b"[EndofPhoenixHeader]")[0].decode("latin-1")
    header = {key: value.strip() for key, value in re.findall(r"(?m)^(\w+)=(.*)", text)}
    rows, columns = int(header["NumberOfRows"]), int(header["NumberOfColumns"])
    require_within(abs(rows * columns), MAX_CHIP_PIXELS, "pixels", "cut out the target")
    file.seek(int(header["PhoenixHeaderLength"]) + int(header.get("native_header_length", 0)))
    chip = np.ndarray((rows, columns), ">f4", file.read(4 * abs(rows * columns)))
    turns = _QUARTER_TURNS_TO_BOTTOM[header.get("RadarPosition", "bottom").lower()]
    stated = {name: header[key] for key, name in _HEADER.items() if header.get(key)}
    found = [Variable.of(k, float(v) if k == "cell_m" else v) for k, v in stated.items()]
    return [_profile(np.rot90(chip, turns)), *found]


def open_image(path: Path, stack: ExitStack) -> list[Variable]:
    from PIL import Image

    # Naming the formats keeps Pillow from handing PostScript to an interpreter.
    try:
        image = stack.enter_context(Image.open(path, formats=["JPEG", "PNG", "TIFF", "BMP"]))
    except Image.DecompressionBombError as error:
        raise RangeguardError(f"has over {MAX_CHIP_PIXELS:,} pixels; cut out the target") from error
    require_within(image.width * image.height, MAX_CHIP_PIXELS, "pixels", "cut out the target")
    return [_profile(np.asarray(image.convert("F")))]


def _profile(chip: Array) -> Variable:
    """The RMS over cross-range of the chip's centre, nearest cell first; the radar is below."""
    top, left = np.subtract(chip.shape, (RANGE_PIXELS, CROSS_RANGE_PIXELS)).clip(0) // 2
    centre = chip[top : top + RANGE_PIXELS, left : left + CROSS_RANGE_PIXELS].astype(float)
    profile = np.sqrt(np.mean(centre**2, axis=1))[None, ::-1]
    note = "a SAR chip, reduced to the RMS over cross-range of its centre"
    return replace(Variable.of("profile", profile, ("profile", "cell"), "amplitude"), notes=(note,))
