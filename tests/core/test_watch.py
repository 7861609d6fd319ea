import io
import json
import subprocess
import sys

import numpy as np
import pytest

from rangeguard import Profiles, watch
from rangeguard.calibration.conformal import Conformal
from rangeguard.watch import Watcher
from rangeguard.watch.drift import DriftAlarm, Pass


def line(profile, **more):
    return json.dumps({"profile": profile.tolist(), **more}).encode()


def answers(rejector, lines, **options):
    sink = io.BytesIO()
    Watcher(rejector, **options).run(io.BytesIO(b"\n".join(lines)), sink)
    return [json.loads(each) for each in sink.getvalue().splitlines()]


def alerts(rejector, profiles):
    found = Watcher(rejector).answer([line(x) for x in profiles])
    return [answer["alert"] for answer in found if "alert" in answer]


def test_answers_and_the_running_means_are_the_rejectors(fitted, field):
    data = Profiles(field.profiles[::40], tracks=np.arange(30) % 2)
    found = answers(fitted, [line(x, track=row % 2) for row, x in enumerate(data.profiles)])
    each = fitted.decide(data)
    assert [a["decision"] for a in found] == each.decision.tolist()
    assert [a["reason"] for a in found] == each.reason.tolist()
    assert [a["p_value"] for a in found] == pytest.approx(each.p_value)
    for seen in (2, 10, 30):
        tracks, last = fitted.decide(data[:seen], by_track=True), found[seen - 2 : seen]
        assert [a["track_novelty"] for a in last] == pytest.approx(tracks.novelty)
        assert [a["track_label"] for a in last] == tracks.label.tolist()


def test_a_swap_is_noticed_and_the_track_stays_unknown(fitted, field):
    known = field.profiles[field.labels == fitted.types[0]]
    stranger = field.profiles[~np.isin(field.labels, fitted.types)][:20]
    found = answers(fitted, [line(x, track=1) for x in np.r_[known, stranger, known[:50]]])
    reasons = [answer["track_reason"] for answer in found]
    assert set(reasons[: len(known)]) == {""}
    assert set(reasons[len(known) + 15 :]) == {"novel"}


def test_a_model_with_too_few_blocks_still_decides_on_profiles(rejector, library):
    rejector.false_alarm = 0.005
    (answer,) = answers(rejector, [line(library.profiles[0], track=1)])
    assert "needs 199 held-out blocks" in answer["track_error"]
    assert (answer["decision"], answer.get("track_decision")) == ("known", None)


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        (b"{oops", "not JSON"),
        (b"\xff\xfe", "not JSON"),
        (b"[" * 100_000, "not JSON"),
        (b"[NaN]", "not JSON"),
        (b"[1, 2]", "2 cells"),
        (b"[[1], [2, 3]]", "flat list"),
        (b'"text"', "list of numbers"),
        (b'{"track": 1}', 'no "profile"'),
        (b'{"track": [], "profile": [1]}', '"track" must be'),
        (line(np.zeros(256)), "all zero"),
        (line(np.full(256, 1e300)), "non-finite"),
        (line(np.ones((2, 256))), "--channels"),
        (b'{"i": [1, 2], "q": [1]}', "of one length"),
        (b'{"i": 1, "q": 1}', "list of numbers"),
        (line(np.ones(256), elevation_deg="low"), "number of degrees"),
        (b"1" * 3_000_000, "longer than"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_line_gets_an_error_and_the_stream_goes_on(fitted, library, bad, cause):
    good = line(library.profiles[0])
    first, second, third = answers(fitted, [good, bad, b"\r", good + b"\r"])
    assert cause in second["error"]
    assert "decision" not in second
    assert third == first | {"row": 2}


def test_bare_lists_and_decibels(fitted, library):
    profile = library.profiles[0]
    bare = answers(fitted, [json.dumps((20 * np.log10(profile)).tolist()).encode()], units="dB")
    assert bare[0]["novelty"] == pytest.approx(fitted.decide(profile).novelty[0], abs=1e-3)


def test_only_the_most_recent_tracks_are_kept(fitted, library, monkeypatch):
    monkeypatch.setattr(watch, "MAX_TRACKS", 2)
    found = answers(fitted, [line(library.profiles[0], track=name) for name in "abacab"])
    assert [a["track_length"] for a in found] == [1, 1, 2, 1, 3, 1]


def test_i_and_q_as_two_lists_or_as_pairs(fitted, library):
    samples = library.profiles[0] * np.exp(1j * np.arange(256))
    lines = [
        json.dumps({"I": samples.real.tolist(), "Q": samples.imag.tolist()}).encode(),
        line(np.c_[samples.real, samples.imag]),
    ]
    expected = pytest.approx(fitted.decide(samples).novelty[0], abs=1e-3)
    assert [answer["novelty"] for answer in answers(fitted, lines)] == [expected] * 2


def test_a_stream_of_strangers_raises_one_alert(fitted, field):
    strangers = field.profiles[~np.isin(field.labels, fitted.types)]
    with pytest.warns(UserWarning, match="drifted"):
        found = answers(fitted, [line(x) for x in strangers])
    assert sum("alert" in answer for answer in found) == 1


def test_empty_windows_and_sinking_echoes_raise_alerts(fitted, field):
    rng = np.random.default_rng(0)
    known = field.profiles[np.isin(field.labels, fitted.types)]
    assert alerts(fitted, known) == []

    noise = rng.normal(size=(*known.shape, 2)) @ [1, 1j] / np.sqrt(2)
    noise *= np.sqrt(np.mean(known**2, axis=1, keepdims=True))
    emptied = np.where(np.arange(len(known))[:, None] % 5, known, np.abs(noise))
    (alert,) = alerts(fitted, emptied)
    assert "set aside as no-target" in alert
    sunk = alerts(fitted, np.r_[known[:200], np.abs(known + noise * 10 ** (-5 / 20))])
    assert sum("noise level" in alert for alert in sunk) == 1


def test_each_reason_is_counted_apart(fitted, library):
    watcher, good = Watcher(fitted), library.profiles[0]
    watcher.answer([line(good), line(good), line(0 * good), line(-good), b"?"])
    assert watcher.counts == {"known": 2, "no-target": 1, "corrupt": 1, "error": 1}


@pytest.fixture
def alarm():
    novelty = np.random.default_rng(0).normal(size=2000)
    return DriftAlarm(Conformal(novelty, np.arange(2000), np.arange(2000)), 0.05)


@pytest.mark.parametrize(("rate", "expected"), [(0.05, None), (0.2, "above"), (0.002, "below")])
def test_drift_in_either_direction_but_none_at_the_calibrated_rate(alarm, rate, expected):
    rejected = (np.random.default_rng(1).random(50_000) < rate).tolist()
    raised = [alert for each in rejected for alert in alarm.add(each)]
    assert [expected in alert for alert in raised] == ([True] if expected else [])


@pytest.mark.parametrize(("length", "is_named"), [(100, False), (100, True), (500, True)])
def test_tracks_that_arrive_in_turn_are_no_drift(alarm, length, is_named):
    rng = np.random.default_rng(2)
    scores = (rng.normal(size=(120, 1)) + rng.normal(size=(120, length))) / np.sqrt(2)
    for rejected in (scores > 1.645).tolist():
        track = Pass() if is_named else None
        assert not [alert for each in rejected for alert in alarm.add(each, track=track)]


def test_the_command_answers_each_line_before_the_next_is_sent(model_path, library):
    command = [sys.executable, "-m", "rangeguard", "watch", model_path]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        for number in range(2):
            process.stdin.write(line(library.profiles[number], id=f"p{number}") + b"\n")
            process.stdin.flush()
            assert json.loads(process.stdout.readline())["id"] == f"p{number}"
    assert process.returncode == 0
