"""The commands that decide on a live stream."""

import os
import sys
from io import BufferedIOBase
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, cast

import typer

from rangeguard.cli.arguments import (
    AspectError,
    Cells,
    CellSize,
    Channels,
    ModelFile,
    Pulses,
    channel_names,
)
from rangeguard.cli.printing import note, say
from rangeguard.core.progress import show_progress

if TYPE_CHECKING:
    from rangeguard.service.traffic import Traffic
    from rangeguard.watch import Watcher

HOST, PORT, LOG_MB = "127.0.0.1", 8470, 2000
# Small enough to adapt to in a few seconds.
DEMO_SITE: dict[str, Any] = {"per_type": 200, "tracks": 60, "track_length": 20, "cells": 128}

Units = Annotated[str, typer.Option(help="amplitude, power, db, sweep or fmcw.")]
TrackTimeout = Annotated[
    float, typer.Option(metavar="SECONDS", help="End a track after this silence; 0 for never.")
]
Port = Annotated[int, typer.Option(min=0, max=65535, help="The port to listen on; 0 for any.")]


def watch(
    model: ModelFile,
    units: Units = "amplitude",
    cells: Cells = None,
    cell_size: CellSize = None,
    channels: Channels = None,
    pulses: Pulses = None,
    aspect_error: AspectError = None,
    track_timeout: TrackTimeout = 60,
) -> None:
    """Decide on JSON Lines from standard input.

    Each line is a list of numbers, or {"profile": [...], "track": NAME, "id": ANY}. It may have
    "i" and "q" for "profile", and may add "time", "label", "aspect_deg" and "elevation_deg".
    Other keys are echoed. {"track": NAME, "end": true} ends a track.
    """
    watcher = _watcher(
        model, units, cells, cell_size, channels, pulses, aspect_error, track_timeout
    )
    source, sink = (cast(BufferedIOBase, stream.buffer) for stream in (sys.stdin, sys.stdout))
    watcher.run(source, sink)
    if watcher.counts:
        note(", ".join(f"{lines:,} {outcome}" for outcome, lines in watcher.counts.items()))


def serve(
    model: ModelFile,
    host: Annotated[
        str, typer.Option(help="The address to listen on. Any but loopback needs RANGEGUARD_TOKEN.")
    ] = HOST,
    port: Port = PORT,
    log: Annotated[Path, typer.Option(metavar="DIR", help="The log's folder.")] = Path(
        "rangeguard-log"
    ),
    log_size: Annotated[int, typer.Option(metavar="MB", help="The log's cap.")] = LOG_MB,
    units: Units = "amplitude",
    cells: Cells = None,
    cell_size: CellSize = None,
    channels: Channels = None,
    pulses: Pulses = None,
    aspect_error: AspectError = None,
    track_timeout: TrackTimeout = 60,
) -> None:
    """Run `watch` as a service, with a log and the operator's page."""
    watcher = _watcher(
        model, units, cells, cell_size, channels, pulses, aspect_error, track_timeout
    )
    _run(watcher, log, log_size, host, port)


def serve_demo(folder: Path, port: int) -> None:
    """A library of drawings, fielded at a simulated site. Each run starts with an empty log."""
    from tempfile import TemporaryDirectory

    from rangeguard.rejector import Rejector
    from rangeguard.service.traffic import played
    from rangeguard.simulate import simulate_site
    from rangeguard.watch import Watcher

    with show_progress():
        site = simulate_site(**DEMO_SITE)
        rejector = Rejector().fit(site.drawings, synthetic=True)
    say("Simulated traffic, at a site unlike the drawings that the library was made from.")
    say("Open the page, answer some questions as the lookout says, then adapt and field it.")
    folder.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix="live-", dir=folder) as log:
        days = (simulate_site(**DEMO_SITE, seed=seed).second_day for seed in count())
        traffic = played(site.first_day, days)
        _run(Watcher(rejector), Path(log), LOG_MB, HOST, port, "Simulated traffic", traffic)


def _run(
    watcher: Watcher,
    log: Path,
    cap_mb: int,
    host: str,
    port: int,
    title: str = "",
    traffic: Traffic = (),
) -> None:
    from rangeguard.service.guards import TOKEN_VARIABLE
    from rangeguard.service.server import opened

    given, token = watcher.judge.id, os.environ.get(TOKEN_VARIABLE) or None
    with opened(
        watcher, log, cap_mb=cap_mb, host=host, port=port, token=token, title=title, traffic=traffic
    ) as server:
        if watcher.judge.id != given:
            note(f"going on with model {watcher.judge.id}, which was fielded after {given}")
        say(f"Serving at {server.address} with the log in {log}. Ctrl-C stops it.")
        server.run()


def _watcher(
    model: Path,
    units: str,
    cells: int | None,
    cell_size: float | None,
    channels: str | None,
    pulses: int | None,
    aspect_error: float | None,
    track_timeout: float,
) -> Watcher:
    from rangeguard.rejector import Rejector
    from rangeguard.watch import Watcher

    return Watcher(
        Rejector.load(model),
        units,
        cells=cells,
        cell_m=cell_size,
        channels=channel_names(channels),
        pulses=pulses,
        aspect_error=aspect_error,
        track_timeout=track_timeout,
    )
