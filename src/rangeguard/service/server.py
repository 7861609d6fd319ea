"""Opens the log and the port, and runs the service until it is stopped."""

import gc
import socket
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

import uvicorn

from rangeguard.core.errors import RangeguardError
from rangeguard.service.app import application
from rangeguard.service.fielding import model_to_resume
from rangeguard.service.guards import require_safe
from rangeguard.service.log import Log
from rangeguard.service.service import Service
from rangeguard.service.station import Station
from rangeguard.service.traffic import Traffic
from rangeguard.watch import Watcher
from rangeguard.watch.judge import Judge

MOST_CONNECTIONS = 256
SHUTDOWN_SECONDS = 5
HEADERS = [
    (
        "Content-Security-Policy",
        "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    ),
    ("X-Content-Type-Options", "nosniff"),
    ("Cache-Control", "no-store"),
]


@dataclass(frozen=True)
class Server:
    service: Service
    listener: socket.socket
    uvicorn: uvicorn.Server

    @property
    def address(self) -> str:
        host, port = self.listener.getsockname()[:2]
        return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"

    def run(self) -> None:
        # A full collection would otherwise walk every loaded module, and delay the answers.
        gc.freeze()
        self.uvicorn.run([self.listener])


@contextmanager
def opened(
    watcher: Watcher,
    folder: Path,
    *,
    cap_mb: int,
    host: str,
    port: int,
    token: str | None = None,
    title: str = "",
    traffic: Traffic = (),
) -> Iterator[Server]:
    """A server whose port is open. Callers wait until it is `run`."""
    require_safe(host, token)
    with _listener(host, port) as listener, closing(Log(folder, cap_mb)) as log:
        given = watcher.rejector
        service = Service(Station(_resumed(watcher, log), log), given, title, traffic)
        config = uvicorn.Config(
            application(service, token),
            loop="asyncio",
            http="httptools",
            ws="websockets-sansio",
            ws_max_size=service.streaming.max_bytes,
            ws_per_message_deflate=False,
            # A client that only reads between its messages would be cut off for not answering.
            ws_ping_timeout=None,
            lifespan="on",
            log_config=None,
            access_log=False,
            proxy_headers=False,
            server_header=False,
            headers=HEADERS,
            limit_concurrency=MOST_CONNECTIONS,
            timeout_graceful_shutdown=SHUTDOWN_SECONDS,
        )
        yield Server(service, listener, uvicorn.Server(config))


def _listener(host: str, port: int) -> socket.socket:
    try:
        family, *_, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        listener = socket.create_server(address, family=family)
    except OSError as error:
        raise RangeguardError(
            f"cannot listen on {host}, port {port} ({error.strerror}); choose another --host or "
            "--port"
        ) from error
    # Connections inherit this. Without it a short answer can wait 40 ms for an acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
    return listener


def _resumed(watcher: Watcher, log: Log) -> Watcher:
    geometry = watcher.geometry
    window = [geometry.cells, geometry.cell_m, list(geometry.channel_keys)]
    if log.fact("window") is None:
        log.write(facts={"window": window})
    elif log.fact("window") != window:
        raise RangeguardError(
            f"{log.folder}: holds profiles with other cells or channels; choose another --log"
        )
    if (rejector := model_to_resume(log, watcher.rejector)) is not watcher.rejector:
        watcher.swap(Judge(rejector, geometry))
    watcher.judge.warm_up()
    return watcher
