"""A model takes over between two profiles, or is refused."""

import asyncio
import copy
import json
import os
import threading
from concurrent.futures import ThreadPoolExecutor, wait

import numpy as np
import pytest

from rangeguard import RangeguardError, Rejector
from rangeguard.service import jobs
from rangeguard.service.worker import Worker
from rangeguard.watch.events import event
from rangeguard.watch.judge import Judge


@pytest.fixture(scope="module")
def stricter(fitted, tmp_path_factory):
    rejector = copy.copy(fitted).set_params(false_alarm=0.1)
    rejector.save(path := tmp_path_factory.mktemp("stricter") / "model.rg")
    return rejector.model_.id, path.read_bytes()


@pytest.fixture(scope="module")
def of_strangers(recordings, fitted):
    """It knows the type that the other model rejects, and not the other's."""
    field = recordings[1]
    types = np.setdiff1d(field.labels, fitted.types)[:2]
    return Rejector().fit(field[np.isin(field.labels, types)], self_test=False)


def test_a_swap_drops_nothing_outlives_a_restart_and_rolls_back(serving, fitted, stricter, traffic):
    old, (new, content) = fitted.model_.id, stricter
    with serving(track_timeout=0) as client, ThreadPoolExecutor() as pool:
        answers = client.decide(traffic.friend(track="F"))
        swap = pool.submit(client.put, "/v1/model", content=content)
        while wait([swap], timeout=0.02).not_done:
            answers += client.decide(traffic.friend(1))
        assert (swap.result().json()["id"], swap.result().json()["previous"]) == (new, old)
        answers += client.decide(traffic.friend(1, track="F"))
    assert [answer["row"] for answer in answers if "decision" in answer] == list(
        range(len(answers))
    )
    models = [answer["model"] for answer in answers]
    assert models == [old] * models.count(old) + [new] * models.count(new)
    assert (models[-1], answers[-1]["track_id"]) == (new, 0)

    with serving(track_timeout=0) as client:
        assert client.get("/v1/model").content == content
        assert client.decide(traffic.friend(1, track="F"))[0]["track_length"] == 2
        assert client.post("/v1/model/rollback", json={"model": old}).json()["id"] == old
        assert client.post("/v1/model/rollback", json={"model": old}).status_code == 409
        assert client.decide(traffic.friend(1))[0]["model"] == old
        changes = [each for each in client.read("/v1/events") if each["type"] == "model-changed"]
    assert [each["cause"] for each in changes] == ["start", "upload", "rollback"]


def test_a_damaged_model_is_refused_and_the_old_one_stays(client, fitted, stricter, traffic):
    reply = client.put("/v1/model", content=stricter[1][:-1000])
    assert (reply.status_code, "is damaged" in reply.json()["error"]) == (422, True)
    assert client.decide(traffic.friend(1))[0]["model"] == fitted.model_.id
    assert client.read("/v1/events")[-1]["type"] == "model-refused"


def test_an_unfit_model_is_refused(
    open_station, fitted, of_strangers, recordings, traffic, tmp_path
):
    library = recordings[0]
    unfit = {
        "rejects .* accepted profiles": of_strangers,
        "held-out blocks": copy.copy(fitted).set_params(false_alarm=0.005),
        "cells per profile": Rejector("lof").fit(library.profiles[:, :128], self_test=False),
    }
    with open_station() as station:
        station.answer(traffic.friend(80))
        for cause, rejector in unfit.items():
            rejector.save(tmp_path / "unfit.rg")
            with pytest.raises(RangeguardError, match=cause):
                jobs.vet(tmp_path / "unfit.rg", station.history, force=False)
        of_strangers.save(tmp_path / "meant.rg")
        assert jobs.vet(tmp_path / "meant.rg", station.history, True).id == of_strangers.model_.id


@pytest.mark.parametrize("by_restart", [False, True])
def test_a_swap_makes_no_track_known_without_new_evidence(
    open_station, of_strangers, traffic, by_restart
):
    with open_station(track_timeout=0) as station:
        station.answer(traffic.stranger(track="S") + traffic.friend(track="F"))
        if not by_restart:
            station.swap(Judge(of_strangers, station.watcher.geometry), event("swap", ""))
            return check_tracks_after_a_swap(station, traffic)
    with open_station(of_strangers, track_timeout=0) as station:
        return check_tracks_after_a_swap(station, traffic)


def check_tracks_after_a_swap(station, traffic):
    assert station.board.counts == {"novel": 1, "undecided": 1, "known": 0}
    empty = traffic.lines(np.zeros((3, 256)), track="S")
    found = list(map(json.loads, station.answer(empty + traffic.stranger(track="S"))))
    assert [answer["track_reason"] for answer in found[:3]] == ["novel"] * 3
    assert (found[-1]["track_reason"], found[-1]["track_length"]) == ("", 12)


def test_an_adaptation_changes_nothing_unless_it_is_fielded(client, fitted, traffic, monkeypatch):
    may_finish, other = threading.Event(), copy.copy(fitted).set_params(false_alarm=0.1)
    old, new = fitted.model_.id, other.model_.id

    async def run(_, job, base, fielded, history, output):
        await asyncio.to_thread(may_finish.wait)
        history.field(10, 10)
        other.save(output)
        summary = {"model": new, "replaces": old, "groups": [], "notes": []}
        return jobs.Proposal(Judge(other, history.geometry), "It is ready.", summary)

    def adapt():
        client.post("/v1/adaptation")
        return client.wait_for("/v1/adaptation", lambda found: found["state"] != "running")

    def field(model):
        return client.post("/v1/adaptation/field", json={"model": model})

    monkeypatch.setattr(Worker, "run", run)
    client.post("/v1/adaptation")
    found = client.decide(traffic.friend(1)), client.delete("/v1/adaptation").status_code
    may_finish.set()
    assert (found[0][0]["model"], found[1]) == (old, 409)
    assert "no tracks yet" in adapt()["note"]

    track = client.decide(traffic.friend(track=1))[0]["track_id"]
    assert adapt()["proposal"]["model"] == new
    client.put(f"/v1/tracks/{track}/label", json={"label": "stranger"})
    assert "Labels have changed" in client.read("/v1/adaptation")["note"]
    assert field(old).status_code == 409
    client.delete("/v1/adaptation")
    assert field(new).status_code == 409
    assert client.decide(traffic.friend(1))[0]["model"] == old

    adapt()
    assert field(new).json()["adapted_from"] == old
    adapt()
    assert "another model has been fielded" in field(new).json()["error"]


def test_a_worker_that_dies_is_an_error_and_is_replaced():
    async def run(worker):
        with pytest.raises(RangeguardError, match="died"):
            await worker.run(os._exit, 1)
        return await worker.run(os.getpid)

    worker = Worker()
    assert asyncio.run(run(worker)) != os.getpid()
    worker.close()
