"""The service answers as `watch` does, by every way in."""

import asyncio
import json
import os
import runpy
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from prometheus_client.parser import text_string_to_metric_families
from scipy.io import savemat
from websockets.exceptions import ConnectionClosedError
from websockets.sync.client import connect

from rangeguard import Profiles, Rejector, integrate, read
from rangeguard.io import write_native
from rangeguard.service import batching, schemas
from rangeguard.service.batching import Batcher
from rangeguard.service.jobs import labels_of
from rangeguard.service.pictures import pictures
from rangeguard.service.recording import recorded
from rangeguard.service.streaming import MAX_REQUEST_LINES
from rangeguard.simulate import simulate
from rangeguard.watch import Watcher, encoded
from rangeguard.watch.lines import ANSWER_KEYS

EXAMPLES = Path(__file__).parents[2] / "examples"
TOKEN = "a-token-for-the-tests"


@pytest.fixture
def lines(traffic):
    return [
        *traffic.friend(track="F", time=1, squawk=7000),
        *traffic.stranger(track=7, time=2),
        traffic.line(track=7, end=True, time=3),
        traffic.line(track="F", label="fighter", time=4),
        traffic.line(profile=[1, 2], time=5),
        *traffic.friend(2, track=7, time=6),
    ]


def rounded(texts):
    """The last digits of a score depend on the size of its batch."""
    return [
        json.loads(text, parse_float=lambda x: pytest.approx(float(x), abs=2e-3)) for text in texts
    ]


def test_a_request_gets_the_answers_of_watch(client, fitted, lines):
    found = client.decide(lines)
    assert found == [json.loads(encoded(answer)) for answer in Watcher(fitted).answer(lines)]
    assert [found[row]["track_reason"] for row in (11, 23)] == ["", "novel"]
    assert [schemas.Answer(**answer).model_extra for answer in found[11:13]] == [
        {"squawk": 7000},
        {},
    ]


def test_a_websocket_answers_each_message_in_order_without_being_waited_for(client, fitted, lines):
    messages = [lines[0].decode(), b"\n".join(lines[1:20]), "", *lines[20:]]
    with connect(client.stream_address, proxy=None) as socket:
        for message in messages:
            socket.send(message)
        replies = [socket.recv().splitlines() for _ in messages]
    assert [len(reply) for reply in replies[:4]] == [1, 19, 0, 1]
    found = [json.loads(answer) for reply in replies for answer in reply]
    assert found == rounded(map(encoded, Watcher(fitted).answer(lines)))


def test_callers_share_a_turn_and_each_gets_its_own_answers(monkeypatch):
    monkeypatch.setattr(batching, "LINES_PER_TURN", 4)
    turns = []

    def answer(lines):
        turns.append(b"".join(lines))
        if b"!" in lines:
            raise OverflowError
        return [line.upper() for line in lines]

    async def call():
        batcher = Batcher(answer)
        texts = ("a", "bcdefg", "", "h", "!!!!!", "i")
        waiting = [batcher.submit([each.encode() for each in text]) for text in texts]
        waiting[3].cancel()
        return await asyncio.gather(*waiting, return_exceptions=True)

    first, second, empty, _, failed, last = asyncio.run(call())
    assert turns == [b"abcd", b"efgh", b"!!!!", b"i"]
    assert [b"".join(each) for each in (first, second, empty, last)] == [b"A", b"BCDEFG", b"", b"I"]
    assert isinstance(failed, OverflowError)


def test_too_many_lines_or_bytes_are_refused_whole(client):
    too_many, too_long = b"1\n" * (MAX_REQUEST_LINES + 1), b" " * (8 * 2**20 + 1)
    for body in (too_many, too_long, iter([too_long])):
        reply = client.post("/v1/profiles", content=body)
        assert (reply.status_code, "at once" in reply.json()["error"]) == (413, True)
    with connect(client.stream_address, proxy=None) as socket:
        socket.send("1")
        socket.send(too_many)
        assert json.loads(socket.recv())["row"] == 0
        with pytest.raises(ConnectionClosedError, match=r"1009.*send fewer"):
            socket.recv()
    assert client.decide([b"1"])[0]["row"] == 1


def test_a_reader_that_stops_holds_nobody_up(client, traffic):
    for _ in range(2):
        client.decide(traffic.friend(10, padding="x" * 700_000))
    with client.stream("GET", "/v1/recording") as stalled:
        assert "decision" in client.decide(traffic.friend(1))[0]
        assert stalled.read().count(b"\n") == 20


def test_a_download_ends_at_the_row_that_was_the_latest_when_it_was_asked(open_station, traffic):
    with open_station() as station:
        station.answer(traffic.friend(3))
        downloads = recorded(station.history, 0), station.history.answers(0)
        station.answer(traffic.friend(2))
        assert [b"".join(each).count(b"\n") for each in downloads] == [3, 3]


def test_the_recording_is_data_and_a_stream(client, fitted, traffic, lines, tmp_path):
    answers = client.decide(lines)
    client.put(f"/v1/tracks/{answers[12]['track_id']}/label", json={"label": "drone"})
    (path := tmp_path / "shift.jsonl").write_bytes(client.get("/v1/recording").content)
    data = read(path)
    assert np.array_equal(data.profiles[:12], traffic.friends[:12])
    assert data.tracks.tolist() == ["F"] * 12 + ["7"] * 12 + ["7#2"] * 2
    assert data.labels.tolist() == ["fighter"] * 12 + ["drone"] * 12 + [""] * 2

    def verdicts(answers):
        return [(a["time"], a["track_reason"]) for a in answers if "decision" in a]

    assert verdicts(Watcher(fitted).answer(path.read_bytes().splitlines())) == verdicts(answers)
    logged = client.get("/v1/answers", params={"start": 20}).content.splitlines()
    assert list(map(json.loads, logged)) == answers[20:]


def test_every_reply_is_as_the_description_says(client, lines):
    client.decide(lines)
    client.put("/v1/tracks/0/label", json={"label": "fighter"})
    description = client.read("/v1/openapi.json")
    checked = []
    for path, operations in description["paths"].items():
        content = operations.get("get", {}).get("responses", {}).get("200", {}).get("content", {})
        if schema := content.get("application/json", {}).get("schema"):
            found = client.read(path.format(track_id=0))
            model = getattr(schemas, schema.get("items", schema)["$ref"].rpartition("/")[2])
            checked += [model.model_validate(x) for x in (found if "items" in schema else [found])]
    assert len({type(each) for each in checked}) == 7
    assert set(description["components"]["schemas"]["Answer"]["properties"]) >= ANSWER_KEYS


def test_the_table_has_strangers_first_and_a_track_has_its_pictures(client, traffic):
    client.decide(traffic.stranger(track="S") + traffic.friend(track="F", squawk=7000))
    client.decide([traffic.line(track="N", label="fighter")])
    table = client.read("/v1/tracks")
    assert [(each["track"], each["reason"]) for each in table["tracks"]] == [
        ("S", "novel"),
        ("N", "undecided"),
        ("F", ""),
    ]
    assert client.read("/v1/tracks?limit=1")["counts"] == {"novel": 1, "undecided": 1, "known": 1}

    stranger, friend = (client.read(f"/v1/tracks/{row}") for row in (0, 12))
    assert (friend["label"], friend["extra"]) == (traffic.friend_type, {"squawk": 7000})
    assert np.array_equal(np.max(friend["picture"], axis=1), [255] * 12)
    assert friend["picture"][-1][traffic.friends[11].argmax()] == 255
    assert [step["track_reason"] for step in stranger["evidence"]][-1] == "novel"
    fits = [np.corrcoef(each["profile"], each["template"])[0, 1] for each in (stranger, friend)]
    assert fits[0] < fits[1]
    assert client.get("/v1/tracks/5").status_code == 404


def test_the_metrics_count_what_happened(client, fitted, lines):
    answers = client.decide(lines)
    families = text_string_to_metric_families(client.get("/metrics").text)
    found = {(x.name, *x.labels.values()): x.value for family in families for x in family.samples}
    known = sum(answer.get("decision") == "known" for answer in answers)
    assert found["rangeguard_lines_total", "known"] == known
    assert found["rangeguard_lines_total", "error"] == 1
    assert found["rangeguard_events_total", "track-ended"] == 1
    assert found["rangeguard_model_info", fitted.model_.id] == found["rangeguard_log_up",] == 1
    assert found["rangeguard_answer_seconds_count",] == 1


@pytest.fixture
def two_tracks(traffic):
    profiles = np.r_[traffic.friends[:12], traffic.strangers[:12]]
    return Profiles(profiles, tracks=["F"] * 12 + ["S"] * 12)


def test_the_python_client(serving, traffic, two_tracks, tmp_path, monkeypatch, capsys):
    write_native(two_tracks, tmp_path / "field.npz")
    monkeypatch.setenv("RANGEGUARD_TOKEN", TOKEN)
    main = runpy.run_path(str(EXAMPLES / "python" / "client.py"))["main"]
    with serving(token=TOKEN) as client:
        main(str(tmp_path / "field.npz"), client.stream_address)
    assert capsys.readouterr().out == f"F {traffic.friend_type}\nS novel\n"


@pytest.mark.skipif(not shutil.which("octave"), reason="Octave is not installed")
def test_the_matlab_client_in_octave(serving, traffic, two_tracks, tmp_path):
    savemat(tmp_path / "field.mat", {"hrrp": two_tracks.profiles.astype(float)})
    with serving(token=TOKEN) as client:
        script = f"""
            addpath('{EXAMPLES / "matlab"}'); load field.mat
            a = rangeguard_decide(hrrp(1:12, :) * 1i, repmat({{'a+b &='}}, 12), '{client.address}');
            b = rangeguard_decide(hrrp(13:24, :), 7 * ones(12, 1), '{client.address}');
            a = a{{12}}; b = b{{12}};
            printf('%s|%s|%d|%s', a.track, a.track_label, b.track, b.track_reason)
        """
        run = subprocess.run(
            ["octave", "--no-gui", "--norc", "--eval", script],
            cwd=tmp_path,
            env=os.environ | {"RANGEGUARD_TOKEN": TOKEN, "no_proxy": "127.0.0.1"},
            capture_output=True,
            text=True,
        )
    assert run.stdout == f"a+b &=|{traffic.friend_type}|7|novel", run.stderr


def test_bursts_of_two_channels_for_a_library_without_names(open_station, tmp_path):
    radar = {"per_type": 20, "track_length": 2, "channels": ("HH", "HV"), "cells": 128}
    library = simulate("aircraft", **radar)[0].replace(labels=None)
    rejector = Rejector().fit(library, self_test=False)
    bursts = np.repeat(library.profiles[:3, None], 2, axis=1)
    lines = [{"track": 1, "profile": x.tolist(), "elevation_deg": 3} for x in np.vstack(bursts)]
    with open_station(rejector, pulses=2) as station:
        station.answer([json.dumps(line).encode() for line in lines])
        field = station.history.field(10, 50)
        shown = pictures(station.history, station.watcher.judge, 0)
        (path := tmp_path / "shift.jsonl").write_bytes(b"".join(recorded(station.history, 0)))
    data = read(path)
    assert (data.cell_m, data.channels) == (library.cell_m, ("HH", "HV"))
    assert np.array_equal(data.profiles, field.profiles)
    assert field.profiles == pytest.approx(integrate(bursts, channels=("HH", "HV")).profiles)
    assert (field.pulses, field.channels, *set(field.elevation_deg)) == (2, ("HH", "HV"), 3)
    assert (shown["picture"].shape, len(shown["evidence"])) == ((3, 128), 3)
    assert labels_of(rejector) == (["known"], "stranger")
