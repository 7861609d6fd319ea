"""The operator's page, in a real browser."""

import re
import shutil

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

from rangeguard.cli.serving import DEMO_SITE
from rangeguard.simulate import simulate_site

PATIENCE_MS = 300_000
TOKEN = "a-token-for-the-tests"
FLAGS = [
    *("--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update"),
]


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not installed")
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=FLAGS)


@pytest.fixture
def page(browser):
    with browser.new_context(viewport={"width": 1440, "height": 900}) as context:
        context.set_default_timeout(PATIENCE_MS)
        page, errors, hosts = context.new_page(), [], set()
        page.on("pageerror", lambda error: errors.append(error))
        page.on("request", lambda request: hosts.add(request.url.split("/")[2]))
        yield page
    assert (errors, len(hosts)) == ([], 1)


def accepted_shares(client, day, types, traffic):
    """Of the friends' tracks and of the strangers', each sent whole."""
    shares = {True: [], False: []}
    for name in np.unique(day.tracks):
        track = day[day.tracks == name]
        lines = [*traffic.lines(track.profiles, track=name), traffic.line(track=name, end=True)]
        shares[track.labels[0] in types].append(
            client.decide(lines)[-2]["track_decision"] == "known"
        )
    return np.mean(shares[True]), np.mean(shares[False])


def test_a_newcomer_sees_friends_rejected_answers_and_sees_them_accepted(launch, page, traffic):
    _, client = launch("demo", "--live")
    client.wait_for("/v1/tracks", lambda table: table["counts"]["novel"] > 3)
    drawn = client.read("/v1/status")["model"]
    page.goto(client.address)
    expect(page.locator("#alerts")).to_contain_text("rejection rate has drifted")
    expect(page.locator("#tracks tbody tr").first).to_contain_text("Stranger")

    def answer(label=None):
        # The pointer holds the list still, as a reader's would.
        page.locator("#open-questions").hover()
        question = page.locator("#open-questions > li").first
        name, told = re.match(
            r"(Track \d+)lookout: (.*)", question.locator("p").text_content()
        ).groups()
        label = label or (told if told in drawn["types"] else "stranger")
        question.get_by_role("button", name=label, exact=True).click()
        expect(page.locator("#answers li").first).to_contain_text(f"{name}: {label}")

    answer("stranger")
    page.get_by_role("button", name="Undo").click()
    expect(page.locator("#answers li")).to_have_count(0)
    for _ in range(6):
        answer()

    page.get_by_role("button", name="Adapt to the log").click()
    expect(page.locator("#adaptation-note")).to_contain_text(re.compile("become known|Not adapted"))
    cells = page.locator("#proposal tr", has_text="Not labelled").locator("td")
    tracks, before, after = map(int, cells.all_text_contents()[1:])
    assert before < 0.4 * tracks < after
    assert client.decide(traffic.lines(np.ones((1, 128))))[0]["model"] == drawn["id"]

    page.get_by_role("button", name="Field it").click()
    expect(page.locator("#model")).to_contain_text("adapted")
    expect(page.locator("#count-known")).to_have_text(re.compile(r"^([3-9]|\d\d) known"))
    unseen = simulate_site(**DEMO_SITE | {"per_type": 20, "tracks": 50, "seed": 1000}).second_day
    friends, strangers = accepted_shares(client, unseen, drawn["types"], traffic)
    assert (friends > 0.7, strangers < 0.35) == (True, True)

    page.get_by_role("button", name="Roll back").click()
    expect(page.locator("#model")).to_have_text(drawn["id"])


def test_names_stay_text_and_the_keyboard_does_the_work(serving, page, traffic):
    markup = "<img src=x onerror=alert(1)>"
    with serving(token=TOKEN, track_timeout=0) as client:
        client.headers["Authorization"] = f"Bearer {TOKEN}"
        client.decide(traffic.friend(track=markup, label=markup, **{markup: markup}))
        client.decide(traffic.stranger(track="S"))
        page.goto(client.address)
        page.get_by_label("This service needs its token").fill(TOKEN)
        page.keyboard.press("Enter")
        rows = page.locator("#tracks tbody tr")
        expect(rows).to_contain_text(["SStranger", f"{markup}Known{traffic.friend_type}"])

        rows.first.get_by_role("button").focus()
        page.keyboard.press("ArrowDown")
        expect(page.locator("#detail-heading")).to_have_text(f"Track {markup}")
        expect(page.locator("#facts")).to_contain_text(f"transponder{markup}{markup}{markup}")
        expect(page.locator("#evidence rect")).to_have_count(12)
        expect(page.locator("#match path[d^='M']")).to_have_count(2)
        page.keyboard.press("Tab")
        page.keyboard.press("Enter")
        expect(page.locator("#answers")).to_contain_text(f"{markup}: {traffic.friend_type}")
        assert page.locator("img").count() == 0

        page.set_viewport_size({"width": 360, "height": 700})
        assert page.evaluate("document.documentElement.scrollWidth") == 360
    expect(page.get_by_role("alert")).to_contain_text("No contact with the service")
