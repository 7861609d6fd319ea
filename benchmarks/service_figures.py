"""Measures `rangeguard serve` on simulated aircraft, for the tables of docs/speed.md.

    python benchmarks/service_figures.py [--scale 0.02] [--update]

The service runs as users run it, with its log on. This process sends the lines and, throughout,
asks for what an open page asks for. It shares the machine's cores with the service.
"""

import argparse
import asyncio
import itertools
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager
from pathlib import Path

import httpx
import numpy as np
import orjson
import psutil
from pages import UPDATE_HELP, show
from websockets.asyncio.client import connect

from rangeguard import Rejector
from rangeguard.simulate import simulate

KNOWN_TYPES, PER_TYPE = 6, 300
# A million profiles and three adaptations would take long with that, so they meet this library.
SMALL = {"per_type": 50, "cells": 64, "bandwidth_hz": 100e6}
TRACKS, TRACK_LENGTH = 200, 50
RATE = 1000
LINES_PER_MESSAGE = 500
LATENCY_SECONDS = 10
WATCHED_PROFILES, STREAMED_PROFILES = 25_000, 1_000_000
LOG_MB = 200
# Live tracks, and profiles of each.
SIZES = ((20, 20), (200, 20), (5_000, 4))
PAGE_PATHS = ("/v1/status", "/v1/tracks", "/v1/questions", "/v1/adaptation")
clock = time.perf_counter


class Traffic:
    """Tracks side by side. Each ends after its pass, and the next pass takes its name."""

    def __init__(self, folder: Path, per_type: int = PER_TYPE, **radar: float) -> None:
        train = simulate("aircraft", per_type=per_type, track_length=5, **radar)[0]
        types = np.unique(train.labels)[:KNOWN_TYPES]
        rejector = Rejector().fit(train[np.isin(train.labels, types)])
        self.model, self.other_model = folder / "model.rg", folder / "other.rg"
        rejector.save(self.model)
        rejector.set_params(false_alarm=0.04).save(self.other_model)
        field = simulate("aircraft", per_type=1000, track_length=TRACK_LENGTH, seed=1, **radar)[1]
        names = np.random.default_rng(0).permutation(np.unique(field.tracks))
        self._passes = [
            [
                orjson.dumps(profile, option=orjson.OPT_SERIALIZE_NUMPY)
                for profile in field.profiles[field.tracks == name]
            ]
            for name in names
        ]

    def lines(self, tracks: int = TRACKS, ends: bool = True) -> Iterator[bytes]:
        for step in itertools.count():
            for track in range(tracks):
                life, place = divmod(step + track * ends, TRACK_LENGTH)
                profiles = self._passes[(track + 7 * life) % len(self._passes)]
                end = b',"end":true' * (ends and place == TRACK_LENGTH - 1)
                yield b'{"track":%d,"profile":%s%s}' % (track, profiles[place % len(profiles)], end)


class Service:
    def __init__(self, process: psutil.Process, client: httpx.AsyncClient) -> None:
        self.process, self.client = process, client
        self.stream = f"ws://{client.base_url.netloc.decode()}/v1/stream"

    async def call(self, method: str, path: str, **body: object) -> httpx.Response:
        return (await self.client.request(method, path, **body)).raise_for_status()

    async def keep_page_open(self) -> None:
        while True:
            replies = [await self.call("GET", path) for path in PAGE_PATHS]
            for track in orjson.loads(replies[1].content)["tracks"][:1]:
                await self.call("GET", f"/v1/tracks/{track['id']}")
            await asyncio.sleep(1)

    async def keep_adapting(self) -> None:
        while True:
            await self.call("POST", "/v1/adaptation")
            await asyncio.sleep(1)

    async def by_socket(self, lines: Iterator[bytes], count: int) -> float:
        """Profiles per second."""
        async with connect(self.stream, proxy=None, max_size=None, compression=None) as socket:
            messages = list(range(0, count, LINES_PER_MESSAGE))

            async def send() -> None:
                for first in messages:
                    await socket.send(_body(lines, min(LINES_PER_MESSAGE, count - first)))

            start, sender = clock(), asyncio.create_task(send())
            decided = sum([_decisions(await socket.recv(decode=False)) for _ in messages])
            await sender
        assert decided == count
        return count / (clock() - start)

    async def by_request(self, lines: Iterator[bytes], count: int) -> float:
        """Profiles per second, with each request sent when the one before is answered."""
        start, decided = clock(), 0
        for first in range(0, count, LINES_PER_MESSAGE):
            body = _body(lines, min(LINES_PER_MESSAGE, count - first))
            decided += _decisions((await self.call("POST", "/v1/profiles", content=body)).content)
        assert decided == count
        return count / (clock() - start)

    async def delays(self, lines: Iterator[bytes], count: int) -> list[float]:
        """Each from when its line was due, so that a stall counts for every line behind it."""
        async with connect(self.stream, proxy=None, compression=None) as socket:
            due = (clock() + np.arange(count) / RATE).tolist()

            async def send() -> None:
                for moment in due:
                    await asyncio.sleep(moment - clock())
                    await socket.send(next(lines))

            sender, delays = asyncio.create_task(send()), []
            for moment in due:
                assert _decisions(await socket.recv(decode=False)) == 1
                delays.append(clock() - moment)
            await sender
        return delays

    async def seconds(self, method: str, path: str, repeats: int = 5, **body: object) -> float:
        times = []
        for _ in range(repeats):
            start = clock()
            await self.call(method, path, **body)
            times.append(clock() - start)
        return statistics.median(times)

    async def seconds_until(self, path: str, text: bytes) -> float:
        start = clock()
        while text not in (reply := await self.call("GET", path)).content:
            assert b'"failed"' not in reply.content, reply.text
            assert clock() < start + 120, reply.text
            await asyncio.sleep(0.05)
        return clock() - start


def _body(lines: Iterator[bytes], count: int) -> bytes:
    return b"\n".join(itertools.islice(lines, count))


def _decisions(answers: bytes) -> int:
    assert b'"logged"' not in answers
    return answers.count(b'"track_decision"')


@asynccontextmanager
async def serving(traffic: Traffic) -> AsyncIterator[Service]:
    with tempfile.TemporaryDirectory(dir=traffic.model.parent) as log:
        options = ["--port", "0", "--log", log, "--log-size", str(LOG_MB), "--track-timeout", "600"]
        with subprocess.Popen(
            [sys.executable, "-m", "rangeguard", "serve", traffic.model, *options],
            env=os.environ | {"RANGEGUARD_TOKEN": ""},
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            text=True,
        ) as process:
            try:
                address = process.stdout.readline().split()[2]
                async with httpx.AsyncClient(base_url=address, trust_env=False, timeout=120) as web:
                    yield Service(psutil.Process(process.pid), web)
            finally:
                process.terminate()


def watch_rate(traffic: Traffic, count: int) -> float:
    """From a file, which is its fastest, and without the time that it takes to start."""
    path = traffic.model.with_name("lines.jsonl")
    times = []
    for lines in (TRACKS, TRACKS + count):
        path.write_bytes(_body(traffic.lines(), lines))
        with path.open("rb") as source:
            command, start = [sys.executable, "-m", "rangeguard", "watch", traffic.model], clock()
            quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
            subprocess.run(command, stdin=source, check=True, **quiet)
        times.append(clock() - start)
    path.unlink()
    return count / (times[1] - times[0])


async def stream_tables(folder: Path, scale: float) -> dict[str, str]:
    traffic = Traffic(folder)
    count, lines = round(scale * WATCHED_PROFILES), traffic.lines()
    rates, latency = {"`watch`": watch_rate(traffic, count)}, {}
    async with serving(traffic) as service, asyncio.TaskGroup() as tasks:
        await service.by_socket(lines, TRACKS * 10)
        page = tasks.create_task(service.keep_page_open())
        rates["`serve`, WebSocket"] = await service.by_socket(lines, count)
        rates["`serve`, HTTP"] = await service.by_request(lines, count)
        count = round(RATE * LATENCY_SECONDS * max(scale, 0.3))
        latency["With the page open"] = await service.delays(lines, count)
        adapting = tasks.create_task(service.keep_adapting())
        latency["And `adapt` running"] = await service.delays(lines, count)
        for task in (page, adapting):
            task.cancel()
    speeds = [
        [way, f"{rate:,.0f}", f"{rate / rates['`watch`']:.0%}"] for way, rate in rates.items()
    ]
    delays = [
        [case, *(f"{1000 * each:.1f} ms" for each in np.quantile(found, [0.5, 0.99, 1]))]
        for case, found in latency.items()
    ]
    return {
        "throughput": table(["", "Profiles per second", "Of `watch`"], speeds),
        "latency": table([f"{RATE:,} profiles per second", "Median", "99%", "Longest"], delays),
    }


async def memory_table(folder: Path, scale: float) -> dict[str, str]:
    traffic, rows, sent = Traffic(folder, **SMALL), [], 0
    lines = traffic.lines()
    async with serving(traffic) as service, asyncio.TaskGroup() as tasks:
        page = tasks.create_task(service.keep_page_open())
        for share in (0.1, 0.25, 0.5, 0.75, 1):
            total = round(share * scale * STREAMED_PROFILES)
            await service.by_socket(lines, total - sent)
            log = (await service.call("GET", "/v1/status")).json()["log"]["bytes"]
            memory, sent = service.process.memory_info().rss, total
            rows.append([f"{sent:,}", f"{memory / 1e6:.0f} MB", f"{log / 1e6:.0f} MB"])
        page.cancel()
    return {"memory": table(["After profiles", "Memory", f"Log, capped at {LOG_MB} MB"], rows)}


async def endpoint_seconds(traffic: Traffic, tracks: int, length: int) -> dict[str, float]:
    found, lines = {}, traffic.lines(tracks, ends=False)
    async with serving(traffic) as service:
        await service.by_socket(lines, tracks * length)

        async def measure(call: str, repeats: int = 5, **body: object) -> None:
            method, path = call.split()
            found[f"`{call}`"] = await service.seconds(
                method, path.replace("ID", "0"), repeats, **body
            )

        await measure("POST /v1/profiles", content=next(lines))
        paths = "/ /healthz /metrics /v1/openapi.json /v1/status /v1/tracks /v1/tracks/ID"
        for path in (*paths.split(), "/v1/events", "/v1/adaptation", "/v1/model"):
            await measure(f"GET {path}")
        await measure("PUT /v1/tracks/ID/label", json={"label": "stranger"})
        await measure("DELETE /v1/tracks/ID/label")
        await measure("GET /v1/answers", 1)
        await measure("GET /v1/recording", 1)
        await measure("PUT /v1/model", 1, content=traffic.other_model.read_bytes())
        previous = (await service.call("GET", "/v1/status")).json()["model"]["previous"]
        await measure("POST /v1/model/rollback", 1, json={"model": previous})
        found["The first questions"] = await service.seconds_until("/v1/questions", b'"track"')
        await measure("GET /v1/questions")
        await measure("POST /v1/adaptation", 1)
        found["Its result"] = await service.seconds_until("/v1/adaptation", b'"ready"')
        proposal = (await service.call("GET", "/v1/adaptation")).json()["proposal"]
        await measure("POST /v1/adaptation/field", 1, json={"model": proposal["model"]})
        await measure("DELETE /v1/adaptation")
    return found


async def endpoint_table(folder: Path, scale: float) -> dict[str, str]:
    traffic = Traffic(folder, **SMALL)
    sizes = SIZES if scale >= 1 else SIZES[:1]
    columns = [await endpoint_seconds(traffic, *size) for size in sizes]
    rows = [[call, *(_duration(each[call]) for each in columns)] for call in columns[0]]
    headings = [f"{tracks:,} tracks of {length}" for tracks, length in sizes]
    return {"endpoints": table(["", *headings], rows)}


def _duration(seconds: float) -> str:
    return f"{1000 * seconds:.0f} ms" if seconds < 1 else f"{seconds:.1f} s"


def table(headings: list[str], rows: list[list[str]]) -> str:
    rule = ["---", *["--:"] * (len(headings) - 1)]
    return "\n".join(f"| {' | '.join(row)} |" for row in (headings, rule, *rows))


def main() -> None:
    parts = {"stream": stream_tables, "memory": memory_table, "endpoints": endpoint_table}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--scale", type=float, default=1, help="below 1, for a quick try")
    parser.add_argument("--only", choices=parts)
    parser.add_argument("--update", action="store_true", help=UPDATE_HELP)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        for name in [arguments.only] if arguments.only else parts:
            show(asyncio.run(parts[name](Path(folder), arguments.scale)), arguments.update)


if __name__ == "__main__":
    main()
