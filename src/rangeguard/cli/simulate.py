"""The command that writes simulated recordings."""

from pathlib import Path
from typing import Annotated, Any

import typer

from rangeguard.cli.arguments import Seed
from rangeguard.cli.printing import say
from rangeguard.core.errors import RangeguardError
from rangeguard.core.files import atomic_write, own_files
from rangeguard.core.progress import show_progress

Folder = Annotated[Path, typer.Option("--output", "-o", help="The folder to write in.")]


def simulate(
    fleet: Annotated[
        str, typer.Argument(help="aircraft, ships, or site for drawings and two days.")
    ],
    output: Folder,
    per_type: Annotated[
        int | None, typer.Option(help="Profiles of each type; by default as in the papers.")
    ] = None,
    track_length: Annotated[int, typer.Option(help="Profiles in each track.")] = 10,
    bandwidth: Annotated[
        float | None, typer.Option(help="In MHz; by default 400 for aircraft and 100 for ships.")
    ] = None,
    cells: Annotated[int | None, typer.Option(help="Range cells in the window.")] = None,
    channels: Annotated[str | None, typer.Option(help="Polarisations, such as HH,HV.")] = None,
    pulses: Annotated[int, typer.Option(help="Write bursts of this many complex pulses.")] = 1,
    elevation: Annotated[
        float | None, typer.Option(help="Degrees above the target's horizon, or negative below.")
    ] = None,
    snr: Annotated[float | None, typer.Option(help="Signal to noise of a pulse, in dB.")] = None,
    seed: Seed = 0,
) -> None:
    """Write a simulated train.npz and test.npz, or a site's drawings.npz, day1.npz and day2.npz."""
    import numpy as np

    from rangeguard import simulate as simulator
    from rangeguard.core.profiles import Profiles
    from rangeguard.io import write_native

    options: dict[str, Any] = {
        "per_type": per_type,
        "seed": seed,
        "track_length": track_length,
        "bandwidth_hz": None if bandwidth is None else bandwidth * 1e6,
        "cells": cells,
        "channels": channels,
        "elevation_deg": elevation,
        "snr_db": snr,
    }
    is_site = fleet.lower() == "site"
    if is_site and pulses != 1:
        raise RangeguardError("a site is simulated in single pulses; leave out --pulses")
    names = ["drawings.npz", "day1.npz", "day2.npz"] if is_site else ["train.npz", "test.npz"]
    sets: list[Profiles | simulator.Recording]
    with own_files(output, names):
        with show_progress():
            if is_site:
                site = simulator.simulate_site(**options)
                # As at a real site, nobody has labelled the day that is learnt from.
                sets = [site.drawings, site.first_day.replace(labels=None), site.second_day]
            elif pulses == 1:
                sets = list(simulator.simulate(fleet.lower(), **options))
            else:
                sets = list(simulator.simulate_bursts(fleet.lower(), pulses, **options))
        for data, name in zip(sets, names, strict=True):
            path = output / name
            if isinstance(data, simulator.Recording):
                with atomic_write(path) as file:
                    np.savez(file, profiles=data.samples, pulses=pulses, **data.known)
                say(f"Wrote {len(data.samples):,} simulated bursts of {pulses} pulses to {path}")
            else:
                write_native(data, path)
                say(f"Wrote {len(data):,} simulated profiles of {data.cells} cells to {path}")
