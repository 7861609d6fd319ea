"""What was answered outlives a kill, within a cap, and a failing disk stops nothing."""

import json
import signal
import sqlite3
import sys
import threading
from contextlib import closing, suppress

import httpx
import pytest

from rangeguard import RangeguardError
from rangeguard.service import log as log_module
from rangeguard.service import station as station_module
from rangeguard.service.log import DATABASE, LEAST_CAP_MB, MODELS, Log
from rangeguard.service.recording import recorded
from rangeguard.service.server import opened
from rangeguard.watch import Watcher


def answers(station, lines):
    return [json.loads(answer) for answer in station.answer(lines)]


@pytest.mark.skipif(sys.platform != "linux", reason="it limits another process's files")
def test_a_kill_loses_no_answer_and_a_full_disk_no_decision(launch, model_path, fitted, traffic):
    import resource

    process, client = launch("serve", model_path)
    before = traffic.stranger(track="S") + traffic.friend(6, track="F")
    answered, is_busy = client.decide(before), threading.Event()

    def send():
        with suppress(httpx.TransportError):
            for _ in range(10_000):
                answered.extend(client.decide(traffic.friend(3)))
                if len(answered) > 60:
                    is_busy.set()
        is_busy.set()

    (sender := threading.Thread(target=send)).start()
    is_busy.wait()
    process.kill()
    sender.join()
    process.wait()

    process, client = launch("serve", model_path, "--track-timeout", 0)
    logged = list(map(json.loads, client.get("/v1/answers").content.splitlines()))
    assert logged[: len(answered)] == answered
    later = traffic.friend(1, track="S") + traffic.friend(1, start=6, track="F")
    stranger, friend = client.decide(later)
    assert (stranger["row"], stranger["track_id"]) == (len(logged), 0)
    assert (stranger["track_reason"], friend["track_length"]) == ("novel", 7)
    unbroken = Watcher(fitted).answer(before + later)[-1]
    assert friend["track_novelty"] == pytest.approx(unbroken["track_novelty"], abs=1e-3)

    resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (1, resource.RLIM_INFINITY))
    (friend,) = client.decide(traffic.friend(1, start=7, track="F"))
    assert (friend["track_decision"], friend["logged"]) == ("known", False)
    assert client.read("/v1/status")["alerts"][0]["type"] == "log-failed"
    assert client.read("/healthz") == {"status": "not-logging"}
    assert client.read("/v1/tracks")["counts"]["known"] == 1
    process.send_signal(signal.SIGINT)
    assert process.wait() == 130


def test_the_log_catches_up_when_it_has_room_again(open_station, traffic, monkeypatch, caplog):
    monkeypatch.setattr(station_module, "RECOVERY_SECONDS", -1)
    with open_station() as station:
        station.log._db.execute("PRAGMA max_page_count = 1")
        found = answers(station, traffic.stranger(track="S")) + answers(station, traffic.friend())
        assert caplog.text.count("disk is full") == 1
        assert {answer["logged"] for answer in found} == {False}
        station.log._db.execute("PRAGMA max_page_count = 100000")
        assert "logged" not in answers(station, traffic.friend(1))[0]
        station.tick()
        assert station.alerts == []
        assert [each["type"] for each in station.history.events(0, 9)] == [
            "log-failed",
            "log-resumed",
        ]
    with open_station() as station:
        assert answers(station, traffic.friend(1, track="S"))[0]["track_reason"] == "novel"


def test_the_cap_drops_the_oldest_lines_but_not_the_operators_work(open_station, traffic):
    with open_station() as station:
        answers(station, traffic.friend(track="labelled") + traffic.friend(track="other"))
        station.label(station.board.find(0), "fighter")
        sizes, bulky = [], traffic.friend(20, padding="x" * 20_000)
        for _ in range(120):
            station.answer(bulky)
            sizes.append(station.log.size)
        assert 0.6 * station.log.cap < max(sizes) <= station.log.cap
        assert json.loads(next(station.history.answers(0)).splitlines()[0])["row"] > 1000
        assert [track.name for track in station.history.tracks([0, 12])] == ["labelled"]
        field = station.history.field(10, 50)
        assert (len(field), set(field.labels)) == (12, {"fighter"})
        assert json.loads(next(recorded(station.history, 0)).splitlines()[0])["label"] == "fighter"


def test_the_oldest_label_gives_way_and_undoing_one_restores_the_transponders(
    open_station, traffic, monkeypatch
):
    monkeypatch.setattr(log_module, "MOST_ANSWERED_TRACKS", 2)
    with open_station() as station:
        answers(station, [traffic.friend(1, track=name, label="sent")[0] for name in "abc"])
        for track in (0, 1, 2):
            station.label(station.board.find(track), "chosen")
        station.label(station.board.find(2), "")
        assert station.history.field(10, 50).labels.tolist() == ["sent", "chosen", "sent"]
    with open_station() as station:
        assert station.labels == {1: "chosen"}


def test_a_track_that_ended_or_timed_out_during_a_stop_is_not_resumed(open_station, traffic):
    with open_station() as station:
        answers(station, traffic.stranger(track="ended") + traffic.stranger(track="silent"))
        answers(station, [traffic.line(track="ended", end=True)])
    with open_station(track_timeout=0) as station:
        assert [track.name for track in station.board.top(9)] == ["silent"]
    with open_station(track_timeout=1e-9) as station:
        station.tick()
        assert station.board.top(9) == station.log.live_tracks() == []


def test_alerts_are_logged_and_outlive_a_restart(open_station, traffic):
    with open_station() as station:
        answers(station, traffic.stranger(500))
    with open_station() as station:
        assert "rejections-up" in [alert["type"] for alert in station.alerts]
        assert "rejections-up" in [each["type"] for each in station.history.events(0, 9)]


def test_the_log_is_private_and_small_caps_and_taken_ports_are_refused(client, fitted, tmp_path):
    if sys.platform != "win32":
        kept = [*(tmp_path / "log").glob(f"{DATABASE}*"), tmp_path / "log" / MODELS]
        assert {path.stat().st_mode & 0o077 for path in kept} == {0}
    with pytest.raises(RangeguardError, match="at least 32 MB"):
        Log(tmp_path, 1)
    taken = {"cap_mb": LEAST_CAP_MB, "host": "127.0.0.1", "port": client.base_url.port}
    with pytest.raises(RangeguardError, match="choose another --host or --port"):
        opened(Watcher(fitted), tmp_path / "other", **taken).__enter__()


def test_a_log_has_one_writer_and_one_window_and_is_nobody_elses_file(serving, fitted, tmp_path):
    with serving(), pytest.raises(RangeguardError, match="another service is writing"):
        Log(tmp_path / "log", LEAST_CAP_MB)
    other_window = {"cells": 300, "cell_m": fitted.model_.geometry.cell_m}
    with pytest.raises(RangeguardError, match="other cells"), serving(**other_window):
        pass
    with closing(sqlite3.connect(tmp_path / DATABASE)) as db:
        db.execute("CREATE TABLE theirs (x)")
    before = (tmp_path / DATABASE).read_bytes()
    with pytest.raises(RangeguardError, match="not a log of this release"):
        Log(tmp_path, LEAST_CAP_MB)
    assert (tmp_path / DATABASE).read_bytes() == before
