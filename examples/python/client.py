"""Sends the profiles of a file to `rangeguard serve`, and prints each track's last verdict.

    python client.py DATA [ws://127.0.0.1:8470/v1/stream]

`connection` and `decide` need only the package `websockets`, so they can be copied anywhere.
"""

import json
import os
import sys
from collections.abc import Iterable
from contextlib import AbstractContextManager
from typing import Any

from websockets.sync.client import ClientConnection, connect

ADDRESS = "ws://127.0.0.1:8470/v1/stream"
LINES_PER_MESSAGE = 50


def connection(address: str = ADDRESS) -> AbstractContextManager[ClientConnection]:
    token = os.environ.get("RANGEGUARD_TOKEN")
    headers = {"Authorization": f"Bearer {token}"} if token else {}
    return connect(address, additional_headers=headers, proxy=None, max_size=None)


def decide(socket: ClientConnection, lines: Iterable[dict[str, Any]]) -> list[dict[str, Any]]:
    """One answer for each line, such as {"track": "T17", "profile": [0.01, 0.83, ...]}."""
    socket.send("\n".join(map(json.dumps, lines)))
    return [json.loads(answer) for answer in socket.recv(decode=False).splitlines()]


def main(path: str, address: str = ADDRESS) -> None:
    from rangeguard import read

    data, latest = read(path), {}
    names = ["1"] * len(data) if data.tracks is None else data.tracks.tolist()
    with connection(address) as socket:
        for start in range(0, len(data), LINES_PER_MESSAGE):
            rows = range(start, min(start + LINES_PER_MESSAGE, len(data)))
            lines = [{"track": names[row], "profile": data.profiles[row].tolist()} for row in rows]
            latest |= {answer["track"]: answer for answer in decide(socket, lines)}
        for name, answer in latest.items():
            decide(socket, [{"track": name, "end": True}])
            fault = answer.get("error") or answer.get("track_error")
            print(name, fault or answer["track_reason"] or answer["track_label"])


if __name__ == "__main__":
    main(*sys.argv[1:])
