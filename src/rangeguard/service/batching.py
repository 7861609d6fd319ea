"""Decides together on whatever lines are waiting, so that a backlog makes each of them cheaper."""

import asyncio
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field

# Between two turns the event loop serves the page and the other connections.
LINES_PER_TURN = 512


@dataclass(slots=True)
class _Request:
    lines: list[bytes]
    done: asyncio.Future[list[bytes]]
    answers: list[bytes] = field(default_factory=list)


class Batcher:
    """Gives each caller the answers to its own lines. All are decided in order of arrival."""

    def __init__(self, answer: Callable[[list[bytes]], list[bytes]]) -> None:
        self._answer = answer
        self._waiting: deque[_Request] = deque()

    def submit(self, lines: list[bytes]) -> asyncio.Future[list[bytes]]:
        loop = asyncio.get_running_loop()
        if not self._waiting:
            loop.call_soon(self._take_turn)
        self._waiting.append(_Request(lines, loop.create_future()))
        return self._waiting[-1].done

    def _take_turn(self) -> None:
        lines: list[bytes] = []
        shares: list[tuple[_Request, slice]] = []
        while self._waiting and (room := LINES_PER_TURN - len(lines)):
            request, start = self._waiting.popleft(), len(lines)
            lines += request.lines[len(request.answers) : len(request.answers) + room]
            shares.append((request, slice(start, len(lines))))
        try:
            answers = self._answer(lines)
        except Exception as error:  # Its callers must hear of it, and the others be served.
            for request, _ in shares:
                if not request.done.cancelled():
                    request.done.set_exception(error)
        else:
            for request, share in shares:
                request.answers += answers[share]
                if len(request.answers) < len(request.lines):
                    self._waiting.appendleft(request)
                elif not request.done.cancelled():
                    request.done.set_result(request.answers)
        if self._waiting:
            asyncio.get_running_loop().call_soon(self._take_turn)
