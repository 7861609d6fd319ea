import pytest
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from rangeguard import RangeguardError
from rangeguard.service.guards import require_safe

TOKEN = "a-token-for-the-tests"


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "192.0.2.1", "localhost.example"])
def test_any_address_but_loopback_needs_a_token(host):
    with pytest.raises(RangeguardError, match="set RANGEGUARD_TOKEN"):
        require_safe(host, None)
    require_safe(host, TOKEN)


@pytest.mark.parametrize("token", ["short", "sixteen with a blank", "sixteen-with-ümlaut"])
def test_a_weak_or_unsendable_token_is_refused(token):
    with pytest.raises(RangeguardError, match="the token is short"):
        require_safe("127.0.0.1", token)


def test_other_sites_pages_cannot_call_it(client):
    others = [
        {"Origin": "http://elsewhere.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Host": "elsewhere.example", "Origin": "http://elsewhere.example"},
        {"Host": "127.0.0.1.example"},
    ]
    for headers in others:
        assert client.post("/v1/profiles", content="1", headers=headers).status_code == 403
        assert client.get("/v1/recording", headers=headers).status_code == 403
    with pytest.raises(InvalidStatus, match="403"):
        connect(client.stream_address, origin="http://elsewhere.example", proxy=None)

    own = [{"Origin": client.address}, {"Host": "localhost:9"}, {"Host": "[::1]:9"}]
    rows = [client.post("/v1/profiles", content="1", headers=each).json()["row"] for each in own]
    assert rows == [0, 1, 2]
    assert "frame-ancestors 'none'" in client.get("/").headers["Content-Security-Policy"]


def test_with_a_token_only_the_empty_page_and_health_are_open(serving):
    right = {"Authorization": f"Bearer {TOKEN}"}
    with serving(token=TOKEN) as client:
        paths = client.get("/v1/openapi.json", headers=right).json()["paths"]
        calls = [(method, path) for path in paths for method in paths[path] if path != "/healthz"]
        assert len(calls) > 15
        for method, path in calls:
            for headers in ({}, {"Authorization": f"Bearer {TOKEN}x"}):
                reply = client.request(method, path.format(track_id=0), headers=headers)
                assert reply.status_code == 401
        with pytest.raises(InvalidStatus, match="403"):
            connect(client.stream_address, proxy=None)
        assert {client.get(path).status_code for path in ("/", "/page/page.js", "/healthz")} == {
            200
        }
        assert client.get("/page/..%2Fapp.py").status_code == 404
        assert client.get("/v1/status", headers=right | {"Host": "radar.example"}).is_success


def test_a_bad_request_gets_one_line(client, traffic):
    client.decide(traffic.friend(1, track=1))
    faults = {
        "label: String should have at most": {"json": {"label": "x" * 257}},
        "label: String should match": {"json": {"label": " "}},
        "the body: Invalid JSON": {"content": b"\xff"},
        "the request is larger": {"content": " " * 5000},
    }
    for start, body in faults.items():
        assert client.put("/v1/tracks/0/label", **body).json()["error"].startswith(start)
    assert client.get(f"/v1/tracks/{2**70}").json()["error"].startswith("track_id: ")
    assert client.get("/v1/nothing").json() == {"error": "Not Found"}
