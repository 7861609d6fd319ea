"""netCDF, through xarray, which applies the declared scale, offset and fill value."""

import re
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from rangeguard.core.errors import import_extra
from rangeguard.io.limits import MAX_PROFILES, require_within
from rangeguard.io.variable import Variable


def open_netcdf(path: Path, stack: ExitStack, engine: str = "scipy") -> Iterator[Variable]:
    xarray = import_extra("xarray", "netcdf")
    options = {"engine": engine, "cache": False, "decode_times": False, "decode_timedelta": False}
    if engine == "scipy":
        groups = {"/": xarray.open_dataset(path, **options)}
    else:
        import_extra(engine, "netcdf")
        groups = xarray.open_groups(path, phony_dims="access", **options)
    is_cfradial = re.search(r"(?i)cf\W?radial", str(groups["/"].attrs.get("Conventions")))
    for place, group in groups.items():
        scope = place[1:].replace("/", ".") + "." * (place != "/")
        for name, array in stack.enter_context(group).variables.items():
            values, units = array, str(array.attrs.get("units", ""))
            if array.dtype.kind not in "biufcS":
                require_within(array.size, MAX_PROFILES, "names")
                values = array.values.astype(str)
            variable = Variable.of(f"{scope}{name}", values, list(map(str, array.dims)), units)
            # CfRadial's angles say where the antenna points, and its other lists are settings.
            is_setting = name in ("azimuth", "elevation") or (array.ndim < 2 and not variable.role)
            yield replace(variable, given_role="other") if is_cfradial and is_setting else variable
        yield from (Variable.of(f"{scope}{name}", value) for name, value in group.attrs.items())
