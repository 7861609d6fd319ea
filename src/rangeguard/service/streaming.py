"""The two ways in for a stream's lines: a request, and a WebSocket."""

import asyncio
import time
from urllib.parse import unquote_to_bytes

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.status import WS_1009_MESSAGE_TOO_BIG
from starlette.websockets import WebSocket, WebSocketDisconnect

from rangeguard.service.batching import Batcher
from rangeguard.service.guards import body_within
from rangeguard.service.metrics import Metrics
from rangeguard.service.station import Station

JSON_LINES = "application/x-ndjson"
MAX_REQUEST_BYTES = 8 * 2**20
MAX_REQUEST_LINES = 10_000
# A WebSocket whose answers are not read is not read from either, beyond this many messages.
MESSAGES_AHEAD = 64
_FORM_FIELD = b"lines="

Answers = asyncio.Future[list[bytes]]


class Streaming:
    def __init__(self, station: Station, metrics: Metrics) -> None:
        self.max_bytes = max(MAX_REQUEST_BYTES, station.watcher.max_line_bytes)
        self._batcher, self._seconds = Batcher(station.answer), metrics.answer_seconds

    def submit(self, text: bytes) -> Answers:
        # One piece more than the limit shows that it is passed, and costs no more than that.
        lines = text.rstrip().split(b"\n", MAX_REQUEST_LINES)
        if len(lines) > MAX_REQUEST_LINES:
            raise HTTPException(413, f"over {MAX_REQUEST_LINES:,} lines; send fewer at once")
        start = time.perf_counter()
        answers = self._batcher.submit([line for line in lines if line.strip()])
        answers.add_done_callback(lambda _: self._seconds.observe(time.perf_counter() - start))
        return answers

    async def post(self, request: Request) -> Response:
        body = await body_within(request, self.max_bytes)
        # Octave can send only forms, and no line of JSON starts like this.
        if body.startswith(_FORM_FIELD):
            body = unquote_to_bytes(body.removeprefix(_FORM_FIELD).replace(b"+", b" "))
        return Response(b"".join(await self.submit(body)), media_type=JSON_LINES)

    async def socket(self, socket: WebSocket) -> None:
        """Each message gets one in return, in order. A client need not wait for it."""
        await socket.accept()
        pending: asyncio.Queue[Answers] = asyncio.Queue(MESSAGES_AHEAD)
        try:
            async with asyncio.TaskGroup() as tasks:
                tasks.create_task(self._send(socket, pending))
                await self._receive(socket, pending)
        except* WebSocketDisconnect:
            pass

    async def _receive(self, socket: WebSocket, pending: asyncio.Queue[Answers]) -> None:
        while (message := await socket.receive())["type"] == "websocket.receive":
            try:
                answers = self.submit(message.get("bytes") or (message.get("text") or "").encode())
            except HTTPException as error:
                await pending.join()
                await socket.close(WS_1009_MESSAGE_TOO_BIG, error.detail)
                break
            await pending.put(answers)
        raise WebSocketDisconnect

    async def _send(self, socket: WebSocket, pending: asyncio.Queue[Answers]) -> None:
        while True:
            await socket.send_text(b"".join(await (await pending.get())).decode())
            pending.task_done()
