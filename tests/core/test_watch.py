import io
import json
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest

from rangeguard import Profiles, RangeguardError, watch
from rangeguard.calibration.conformal import Conformal
from rangeguard.signal.traits import CONTRAST, describe_traits, typical_contrast
from rangeguard.watch import Watcher
from rangeguard.watch import tracks as live_tracks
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
        (b'{"end": true}', 'needs the "track"'),
        (b'{"track": 1, "end": "no"}', "true or false"),
        (b'{"track": 1, "label": {}}', '"label" must be'),
        (b'{"own": %s1%s}' % (b"[" * 500, b"]" * 500), "nested too deeply"),
        (b"1" * 3_000_000, "longer than"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_line_gets_an_error_and_the_stream_goes_on(fitted, library, bad, cause):
    good = line(library.profiles[0], time=0)
    first, second, third = answers(fitted, [good, bad, b"\r", good + b"\r"])
    assert cause in second["error"]
    assert "decision" not in second
    # A matrix product rounds by a row's place in its batch on some processors.
    assert third == first | {"row": 2, "novelty": pytest.approx(first["novelty"], rel=1e-5)}


def test_bare_lists_and_decibels(fitted, library):
    profile = library.profiles[0]
    bare = answers(fitted, [json.dumps((20 * np.log10(profile)).tolist()).encode()], units="dB")
    assert bare[0]["novelty"] == pytest.approx(fitted.decide(profile).novelty[0], abs=1e-3)


def test_only_the_most_recent_tracks_are_kept(fitted, library, monkeypatch):
    monkeypatch.setattr(live_tracks, "MAX_TRACKS", 2)
    found = answers(fitted, [line(library.profiles[0], track=name) for name in "abacab"])
    assert [a["track_length"] for a in found] == [1, 1, 2, 1, 3, 1]


@pytest.fixture
def friend(fitted, field):
    return field.profiles[field.labels == fitted.types[0]][:12]


@pytest.fixture
def stranger(fitted, field):
    return field.profiles[~np.isin(field.labels, fitted.types)][:20]


def endings(found):
    events = [(a["row"], each) for a in found for each in a.get("events", [])]
    return [(row, each["track"], each["track_id"], each["cause"]) for row, each in events]


def test_answers_name_the_types_as_the_rejector_does(fitted, field):
    data = Profiles(field.profiles[::40], tracks=np.arange(30))
    found = answers(fitted, [line(x, track=row) for row, x in enumerate(data.profiles)])
    for prefix, each in (("", fitted.decide(data)), ("track_", fitted.decide(data, by_track=True))):
        assert [tuple(a[f"{prefix}candidates"]) for a in found] == each.candidates.tolist()
        given = [[a[f"{prefix}probabilities"].get(name, 0) for name in fitted.types] for a in found]
        assert np.array(given) == pytest.approx(each.probabilities, abs=1e-3)


@pytest.mark.parametrize("last", [{}, {"profile": [1, 2]}], ids=["alone", "on a refused line"])
def test_after_its_end_a_name_is_another_track(fitted, friend, stranger, last):
    end = json.dumps({"track": 7, "end": True, **last}).encode()
    lines = [line(x, track=7) for x in np.r_[stranger, friend]]
    found = answers(fitted, [*lines[:20], end, *lines[20:], end, end])
    assert (found[19]["track_reason"], found[19]["track_id"]) == ("novel", 0)
    assert (found[32]["track_reason"], found[32]["track_id"]) == ("", 21)
    assert endings(found)[:2] == [(20, 7, 0, "message"), (33, 7, 21, "message")]
    assert ("error" in found[20], found[34]["end"]) == (bool(last), True)


def test_a_line_that_ends_its_track_still_counts_in_it(fitted, friend):
    found = answers(fitted, [line(friend[0], track=1, end=end) for end in (False, True, None)])
    assert [a["track_length"] for a in found] == [1, 2, 1]


def test_a_silent_track_ends_by_either_clock(fitted, friend, monkeypatch):
    by_sender = [line(friend[0], track=1, time=seconds) for seconds in (0, 60, 121, 122, 0)]
    assert [a["track_length"] for a in answers(fitted, by_sender)] == [1, 2, 1, 2, 1]
    assert answers(fitted, by_sender, track_timeout=0)[-1]["track_length"] == 5

    monkeypatch.setattr(watch, "time", SimpleNamespace(time=iter([0, 50, 100]).__next__))
    watcher = Watcher(fitted)
    found = [watcher.answer([line(friend[0], track=name)])[0] for name in "abb"]
    assert [a["time"] for a in found] == [0, 50, 100]
    assert endings(found) == [(2, "a", 0, "timeout")]
    assert list(watcher.judge._states) == ["1"]
    with pytest.raises(RangeguardError, match="0 or more seconds"):
        Watcher(fitted, track_timeout=-1)


def test_a_burst_does_not_span_two_lives_of_a_name(fitted, friend):
    lines = [line(friend[0], track=1, end=end) for end in (True, False)]
    assert [a["pulse"] for a in answers(fitted, lines, pulses=2)] == [1, 1]


def test_own_keys_are_echoed_but_none_can_pass_for_a_decision(fitted, stranger):
    own = {"time": "12:00:01", "Beam": {"az": [1, 2]}, "track_quality": 3}
    posing = {"decision": "known", "Track_Decision": "known", "model": "x", "events": []}
    decided, refused = answers(
        fitted, [line(x, **own, **posing) for x in (stranger[5], np.ones(2))]
    )
    for answer in (decided, refused):
        assert answer.items() >= own.items()
        assert answer["model"] == fitted.model_.id
        assert not answer.keys() & {"Track_Decision", "track_decision", "events"}
    assert (decided["decision"], refused.get("decision")) == ("unknown", None)


def test_a_watcher_follows_its_rejector(rejector, field, stranger):
    watcher, profiles = Watcher(rejector), field.profiles[::20]
    before = watcher.answer([line(x, track=1) for x in stranger])[-1]
    strict = rejector.decide(profiles).decision.tolist()
    rejector.set_params(false_alarm=0.5)
    *found, after = watcher.answer([*map(line, profiles), line(0 * stranger[0], track=1)])
    assert [a["decision"] for a in found] == rejector.decide(profiles).decision.tolist() != strict
    assert before["model"] != after["model"] == rejector.model_.id
    assert (after["track_reason"], after["track_length"]) == ("novel", 0)


def test_a_transponders_label_is_echoed_and_decides_nothing(fitted, stranger):
    lines = [line(x, track=1, label=fitted.types[1], time=0) for x in stranger]
    # A last line of its own here too, since other batches would round the scores otherwise.
    *plain, _ = answers(
        fitted, [*(line(x, track=1, time=0) for x in stranger), b'{"track": 2, "end": true}']
    )
    *found, alone = answers(fitted, [*lines, b'{"track": 1, "label": 7}'])
    assert found == [answer | {"given_label": fitted.types[1]} for answer in plain]
    assert (alone["given_label"], alone.get("error")) == (7, None)


def test_what_the_check_finds_is_a_typed_event(fitted, field):
    known = field.profiles[np.isin(field.labels, fitted.types)][::2][:200]
    mirrored = known[:, ::-1]
    last = Watcher(fitted).answer([line(x) for x in mirrored])[-1]
    found = [each["message"] for each in last["events"] if each["type"] == "unlike-library"]
    assert found == fitted.check(mirrored[::4])
    assert "mirrored" in last["alert"]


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
    (raised,) = [answer for answer in found if "alert" in answer]
    assert [(each["type"], each["share"] > 0.5) for each in raised["events"]] == [
        ("rejections-up", True)
    ]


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


def test_the_streams_contrast_is_measured_as_the_librarys(library):
    profiles = np.stack([library.profiles[:50], 0 * library.profiles[:50]], axis=1)
    assert typical_contrast(profiles) == pytest.approx(describe_traits(profiles)[CONTRAST, 1])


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
    assert [expected in alert["message"] for alert in raised] == ([True] if expected else [])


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
