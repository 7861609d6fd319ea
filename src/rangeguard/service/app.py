"""The service's addresses. Each handler runs on the deciding thread, and reads files off it."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Iterator
from importlib.metadata import version
from pathlib import Path
from typing import Annotated, Any

import orjson
import pydantic
from fastapi import APIRouter, FastAPI, Query, Request, Response
from fastapi import Path as InPath
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, StreamingResponse
from prometheus_client import CONTENT_TYPE_LATEST
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from rangeguard.core.errors import RangeguardError
from rangeguard.service import schemas
from rangeguard.service.board import summary
from rangeguard.service.description import describe, takes
from rangeguard.service.fielding import Conflict, model_path
from rangeguard.service.guards import Guard, body_within, chunks_within
from rangeguard.service.pictures import pictures
from rangeguard.service.recording import recorded
from rangeguard.service.service import Service
from rangeguard.service.streaming import JSON_LINES
from rangeguard.watch.tracks import LiveTrack

PAGE = Path(__file__).with_name("page")
PAGE_TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}
MAX_MODEL_BYTES = 2**30
MAX_JSON_BYTES = 4096
ANSWERED_SHOWN = 20
_MODEL_FILE = "application/octet-stream"
_LARGEST_ROW = 2**63 - 1

Row = Annotated[int, Query(ge=0, le=_LARGEST_ROW)]
Limit = Annotated[int, Query(ge=1, le=1000)]
TrackId = Annotated[int, InPath(ge=0, le=_LARGEST_ROW, description="An answer's `track_id`.")]


class Json(Response):
    """The schemas describe what is sent, and the tests hold it to them."""

    media_type = "application/json"

    def render(self, content: Any) -> bytes:
        return orjson.dumps(content, option=orjson.OPT_SERIALIZE_NUMPY)


class JsonLines(StreamingResponse):
    media_type = JSON_LINES


def application(service: Service, token: str | None) -> Guard:
    app = FastAPI(
        title="Rangeguard",
        version=version("rangeguard"),
        lifespan=lambda _: service.running(),
        openapi_url="/v1/openapi.json",
        # These pages load their scripts from elsewhere.
        docs_url=None,
        redoc_url=None,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
        responses={"4XX": {"model": schemas.Error}},
        generate_unique_id_function=lambda route: route.name,
    )
    for add in (_add_stream, _add_state, _add_tracks, _add_models, _add_adaptation, _add_page):
        add(app.router, service)
    for kind, handler in _ERROR_HANDLERS.items():
        app.add_exception_handler(kind, handler)
    describe(app, needs_token=token is not None)
    return Guard(app, token)


def _add_stream(router: APIRouter, service: Service) -> None:
    history = service.station.history
    answers: dict[int | str, dict[str, Any]] = {200: takes(JSON_LINES, schemas.Answer)}

    @router.post(
        "/v1/profiles",
        response_class=JsonLines,
        responses=answers,
        openapi_extra={"requestBody": takes(JSON_LINES, schemas.Line)},
    )
    async def decide(request: Request) -> Response:
        """Answer each line, as `watch` does. The WebSocket /v1/stream does so for each message."""
        return await service.streaming.post(request)

    router.add_websocket_route("/v1/stream", service.streaming.socket)

    @router.get("/v1/answers", response_class=JsonLines, responses=answers)
    async def logged_answers(start: Row = 0) -> Response:
        """The answers in the log, from the row `start` on."""
        return JsonLines(await asyncio.to_thread(history.answers, start))

    @router.get(
        "/v1/recording", response_class=JsonLines, responses={200: takes(JSON_LINES, schemas.Line)}
    )
    async def recording(start: Row = 0) -> Response:
        """The profiles and labels in the log, as a .jsonl file that every command reads."""
        return JsonLines(await asyncio.to_thread(recorded, history, start))

    @router.get("/v1/events", response_model=list[schemas.NumberedEvent])
    async def events(after: Row = 0, limit: Limit = 1000) -> Response:
        """The alerts, labels and model changes in the log whose `number` is above `after`."""
        return Json(await asyncio.to_thread(history.events, after, limit))


def _add_state(router: APIRouter, service: Service) -> None:
    station = service.station

    @router.get("/healthz", response_model=schemas.Health)
    async def health() -> Response:
        """200 whenever it decides, since a restart would not mend a full disk."""
        return Json({"status": "not-logging" if station.log_failure else "ok"})

    @router.get("/metrics", response_class=Response)
    async def metrics() -> Response:
        """Figures for Prometheus."""
        return Response(service.metrics.text(), media_type=CONTENT_TYPE_LATEST)

    @router.get("/v1/status", response_model=schemas.Status)
    async def status() -> Response:
        """The stream, the log, the model and the alerts."""
        geometry, failure = station.watcher.geometry, station.log_failure
        stream = {
            "cells": geometry.cells,
            "cell_m": geometry.cell_m,
            "last_line": station.last_line,
        }
        rates = dict(zip(("lines_per_second", "errors_per_second"), station.rates, strict=True))
        log = {"bytes": station.log.size, "cap": station.log.cap}
        return Json(
            {
                "title": service.title,
                "time": time.time(),
                "stream": stream | rates,
                "log": log | {"error": failure and failure["message"]},
                "model": service.fielding.status(),
                "alerts": station.alerts,
            }
        )


def _add_tracks(router: APIRouter, service: Service) -> None:
    station = service.station

    async def found(ids: list[int]) -> list[LiveTrack]:
        logged = {each.id: each for each in await asyncio.to_thread(station.history.tracks, ids)}
        return [track for each in ids if (track := station.board.find(each) or logged.get(each))]

    async def one(track_id: int) -> LiveTrack:
        for track in await found([track_id]):
            return track
        raise HTTPException(404, f"the log has no track {track_id}; give an answer's track_id")

    def summaries(tracks: list[LiveTrack]) -> list[dict[str, Any]]:
        return [summary(track, station.labels) for track in tracks]

    @router.get("/v1/tracks", response_model=schemas.Table)
    async def tracks(limit: Limit = 200) -> Response:
        """The live tracks, strangers first."""
        return Json({"counts": station.board.counts, "tracks": summaries(station.board.top(limit))})

    @router.get("/v1/tracks/{track_id}", response_model=schemas.TrackDetail)
    async def track(track_id: TrackId) -> Response:
        """A live or logged track, with its pictures."""
        head = summary(await one(track_id), station.labels)
        judge = station.watcher.judge
        return Json(head | await asyncio.to_thread(pictures, station.history, judge, track_id))

    @router.put(
        "/v1/tracks/{track_id}/label",
        response_model=schemas.Track,
        openapi_extra={"requestBody": takes(Json.media_type, schemas.Label)},
    )
    async def label(track_id: TrackId, request: Request) -> Response:
        """Give the operator's label, which outranks a transponder's. It changes no decision."""
        given = schemas.Label.model_validate_json(await body_within(request, MAX_JSON_BYTES))
        station.label(track := await one(track_id), given.label.strip())
        return Json(summary(track, station.labels))

    @router.delete("/v1/tracks/{track_id}/label", response_model=schemas.Track)
    async def undo_label(track_id: TrackId) -> Response:
        """Take the operator's label back."""
        station.label(track := await one(track_id), "")
        return Json(summary(track, station.labels))

    @router.get("/v1/questions", response_model=schemas.Questions)
    async def questions() -> Response:
        """The tracks most worth labelling. Asking starts the search, so ask again later."""
        answered = list(station.labels)[: -ANSWERED_SHOWN - 1 : -1]
        tracks = summaries(await found([*service.questions.open(), *answered]))
        return Json(
            {
                "questions": [track for track in tracks if not track["operator_label"]],
                "answered": [track for track in tracks if track["operator_label"]],
                "note": service.questions.note,
            }
        )


def _add_models(router: APIRouter, service: Service) -> None:
    fielding = service.fielding

    @router.get("/v1/model", response_class=Response, responses={200: takes(_MODEL_FILE)})
    async def model() -> Response:
        """The fielded model's file."""
        path = model_path(service.station.log, fielding.current["id"])
        return FileResponse(path, media_type=_MODEL_FILE, filename=path.name)

    @router.put(
        "/v1/model",
        response_model=schemas.ModelStatus,
        openapi_extra={"requestBody": takes(_MODEL_FILE)},
    )
    async def field_model(request: Request, force: bool = False) -> Response:
        """Field a model file. With `force`, even one that rejects nearly all accepted profiles."""
        await fielding.upload(chunks_within(request, MAX_MODEL_BYTES), force)
        return Json(fielding.status())

    @router.post("/v1/model/rollback", response_model=schemas.ModelStatus, openapi_extra=_CHOICE)
    async def roll_back(request: Request) -> Response:
        """Bring back the previous model."""
        await fielding.roll_back(await _chosen_model(request))
        return Json(fielding.status())


def _add_adaptation(router: APIRouter, service: Service) -> None:
    adaptation = service.adaptation

    @router.get("/v1/adaptation", response_model=schemas.Adaptation)
    async def adaptation_status() -> Response:
        """How far the adaptation is, and what its result would change."""
        return Json(adaptation.status())

    @router.post("/v1/adaptation", response_model=schemas.Adaptation, status_code=202)
    async def adapt() -> Response:
        """Start to adapt to the log. It fields nothing."""
        adaptation.start()
        return Json(adaptation.status(), 202)

    @router.delete("/v1/adaptation", response_model=schemas.Adaptation)
    async def discard_adaptation() -> Response:
        """Discard the result."""
        adaptation.discard()
        return Json(adaptation.status())

    @router.post("/v1/adaptation/field", response_model=schemas.ModelStatus, openapi_extra=_CHOICE)
    async def field_adaptation(request: Request) -> Response:
        """Field the result."""
        await adaptation.field(await _chosen_model(request))
        return Json(service.fielding.status())


def _add_page(router: APIRouter, _: Service) -> None:
    # Read now and typed here, since Windows' registry may call a script plain text.
    files = {path.name: (path.read_bytes(), PAGE_TYPES[path.suffix]) for path in _page_files()}

    @router.get("/page/{name}", include_in_schema=False)
    async def page_file(name: str) -> Response:
        if name not in files:
            raise HTTPException(404)
        return Response(files[name][0], media_type=files[name][1])

    @router.get("/", include_in_schema=False)
    async def page() -> Response:
        return await page_file("index.html")


def _page_files() -> Iterator[Path]:
    return (path for path in PAGE.iterdir() if path.suffix in PAGE_TYPES)


_CHOICE = {"requestBody": takes(Json.media_type, schemas.ModelChoice)}


async def _chosen_model(request: Request) -> str:
    return schemas.ModelChoice.model_validate_json(await body_within(request, MAX_JSON_BYTES)).model


def _answering(
    status: int, wording: Callable[[Any], str] = str
) -> Callable[[Request, Exception], Awaitable[Response]]:
    async def handler(_: Request, error: Exception) -> Response:
        return Json({"error": wording(error)}, getattr(error, "status_code", status))

    return handler


def _first_fault(error: RequestValidationError | pydantic.ValidationError) -> str:
    fault = error.errors()[0]
    place = fault["loc"][-1] if fault["loc"] else "the body"
    return f"{place}: {fault['msg']}; see /v1/openapi.json"


_ERROR_HANDLERS = {
    HTTPException: _answering(400, lambda error: error.detail),
    ClientDisconnect: _answering(400),
    RequestValidationError: _answering(422, _first_fault),
    pydantic.ValidationError: _answering(422, _first_fault),
    RangeguardError: _answering(422),
    Conflict: _answering(409),
    OSError: _answering(507, lambda error: f"{error.strerror}; check the disk of the log"),
}
