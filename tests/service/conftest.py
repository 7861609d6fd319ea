import json
import os
import queue
import signal
import subprocess
import sys
import threading
import time
from contextlib import ExitStack, closing, contextmanager

import httpx
import numpy as np
import pytest

from rangeguard import Rejector
from rangeguard.service.log import LEAST_CAP_MB, Log
from rangeguard.service.server import opened
from rangeguard.service.station import Station
from rangeguard.simulate import simulate
from rangeguard.watch import Watcher

# Only a hang takes this long, however busy the machine is.
PATIENCE_SECONDS = 300


class Client(httpx.Client):
    def __init__(self, address, **options):
        super().__init__(base_url=address, trust_env=False, timeout=PATIENCE_SECONDS, **options)
        self.address = address
        self.stream_address = f"{address.replace('http', 'ws')}/v1/stream"

    def decide(self, lines):
        reply = self.post("/v1/profiles", content=b"\n".join(lines)).raise_for_status()
        return [json.loads(line) for line in reply.content.splitlines()]

    def read(self, path):
        return self.get(path).raise_for_status().json()

    def wait_for(self, path, condition):
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not condition(found := self.read(path)):
            assert time.monotonic() < deadline, found
            time.sleep(0.1)
        return found


class Traffic:
    """Lines of simulated targets."""

    def __init__(self, field, types):
        self.friend_type = types[0]
        self.friends = field.profiles[field.labels == types[0]]
        self.strangers = field.profiles[~np.isin(field.labels, types)]

    def friend(self, count=12, start=0, **keys):
        return self.lines(self.friends[start : start + count], **keys)

    def stranger(self, count=12, **keys):
        return self.lines(self.strangers[:count], **keys)

    def lines(self, profiles, **keys):
        return [self.line(profile=each.tolist(), **keys) for each in profiles]

    def line(self, **keys):
        return json.dumps(keys).encode()


def heed_interrupts():
    """A job in the background hands on that it ignores them."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


@pytest.fixture(scope="session")
def recordings():
    train, test = simulate("aircraft", per_type=120, track_length=5)
    return train[np.isin(train.labels, np.unique(train.labels)[:3])], test


@pytest.fixture(scope="session")
def fitted(recordings):
    return Rejector().fit(recordings[0])


@pytest.fixture(scope="session")
def model_path(fitted, tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "model.rg"
    fitted.save(path)
    return path


@pytest.fixture(scope="session")
def traffic(recordings, fitted):
    return Traffic(recordings[1], fitted.types)


@pytest.fixture
def open_station(fitted, tmp_path):
    @contextmanager
    def open_station(rejector=fitted, **options):
        with closing(Log(tmp_path / "log", LEAST_CAP_MB)) as log:
            yield Station(Watcher(rejector, **options), log)

    return open_station


@pytest.fixture
def serving(fitted, tmp_path):
    """Runs a service on a thread of this process, and gives a client of it."""

    @contextmanager
    def serving(rejector=fitted, token=None, **options):
        started = queue.Queue()

        def run():
            settings = {"cap_mb": LEAST_CAP_MB, "host": "127.0.0.1", "port": 0, "token": token}
            try:
                with opened(Watcher(rejector, **options), tmp_path / "log", **settings) as server:
                    started.put(server)
                    server.uvicorn.run([server.listener])
            except Exception as error:
                started.put(error)

        (thread := threading.Thread(target=run)).start()
        if isinstance(server := started.get(), Exception):
            raise server
        try:
            with Client(server.address) as client:
                client.get("/healthz")
                yield client
        finally:
            server.uvicorn.should_exit = True
            thread.join()

    return serving


@pytest.fixture
def client(serving):
    with serving() as client:
        yield client


@pytest.fixture
def launch(tmp_path):
    """Starts a command that serves, and gives its process and a client."""
    with ExitStack() as stack:

        def launch(*arguments):
            command = [sys.executable, "-m", "rangeguard", *map(str, arguments), "--port", "0"]
            environment = os.environ | {"RANGEGUARD_TOKEN": ""}
            process = subprocess.Popen(
                command,
                cwd=tmp_path,
                env=environment,
                preexec_fn=heed_interrupts,
                stdout=subprocess.PIPE,
                text=True,
            )
            stack.enter_context(process)
            stack.callback(process.terminate)
            line = next(line for line in process.stdout if line.startswith("Serving at"))
            return process, stack.enter_context(Client(line.split()[2]))

        yield launch
