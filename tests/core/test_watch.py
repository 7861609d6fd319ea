import io
import json
import subprocess
import sys

import numpy as np
import pytest

from rangeguard import Profiles, watch
from rangeguard.thresholds.calibration import Calibration
from rangeguard.thresholds.drift import DriftAlarm
from rangeguard.watch import Watcher


def line(profile, **more):
    return json.dumps({"profile": profile.tolist(), **more}).encode()


def answers(rejector, lines, **options):
    sink = io.BytesIO()
    Watcher(rejector, **options).run(io.BytesIO(b"\n".join(lines)), sink)
    return [json.loads(each) for each in sink.getvalue().splitlines()]


def test_answers_and_running_track_decisions_are_the_rejectors(fitted, field):
    data = Profiles(field.profiles[::40], tracks=np.arange(30) % 2)
    found = answers(fitted, [line(x, track=row % 2) for row, x in enumerate(data.profiles)])
    each = fitted.decide(data)
    assert [a["decision"] for a in found] == each.decision.tolist()
    assert [a["p_value"] for a in found] == pytest.approx(each.p_value)
    for seen in (2, 10, 30):
        tracks = fitted.decide(data[:seen], by_track=True)
        assert [a["track_p_value"] for a in found[seen - 2 : seen]] == pytest.approx(tracks.p_value)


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


def test_a_stream_of_strangers_raises_one_alert(fitted, field):
    strangers = field.profiles[~np.isin(field.labels, fitted.types)]
    with pytest.warns(UserWarning, match="drifted"):
        found = answers(fitted, [line(x) for x in strangers])
    assert sum("alert" in answer for answer in found) == 1


@pytest.mark.parametrize(("rate", "expected"), [(0.05, None), (0.2, "above"), (0.005, "below")])
def test_drift_in_either_direction_but_none_at_the_calibrated_rate(rate, expected):
    rng = np.random.default_rng(0)
    alarm = DriftAlarm(Calibration(rng.normal(size=2000), np.arange(2000), "tracks"), 0.05)
    alerts = list(filter(None, map(alarm.add, (rng.random(100_000) < rate).tolist())))
    assert [expected in alert for alert in alerts] == ([True] if expected else [])


def test_the_command_answers_each_line_before_the_next_is_sent(model_path, library):
    command = [sys.executable, "-m", "rangeguard", "watch", model_path]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        for number in range(2):
            process.stdin.write(line(library.profiles[number], id=f"p{number}") + b"\n")
            process.stdin.flush()
            assert json.loads(process.stdout.readline())["id"] == f"p{number}"
    assert process.returncode == 0
