import os
import shutil
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

from rangeguard import Profiles, RangeguardError, Rejector
from rangeguard.core.wording import percent
from rangeguard.io import write_native
from rangeguard.metrics import evaluate, parse_requirements
from rangeguard.simulate import simulate

ODD_NAMES = ["</svg><script>x()</script>", r"$\bad$ 5$", "_歼-20 مقاتلة", "W" * 200]
NO_TORCH = """
import sys
from rangeguard.cli import main
try:
    main()
finally:
    assert "torch" not in sys.modules
"""
SHAPES = ["pair", "triple", "long", "comb"]


@pytest.fixture(scope="module")
def network(record):
    options = {"pretrain_epochs": 2, "epochs": 2, "components": 3}
    return Rejector("dmmsvdd", options=options).fit(record(SHAPES[:2], 100, names=ODD_NAMES[:2]))


@pytest.fixture(scope="module")
def field(record):
    data = record(SHAPES, seed=1, names=ODD_NAMES)
    data.source = "<img src=x>.npz"
    data.profiles[[0, 1, 2]], data.profiles[7, 5] = 0, np.nan
    return data


@pytest.fixture(scope="module")
def page(page_of, network, field):
    return page_of(network, field)


def test_summary_gives_the_measured_rates(page, network, field):
    result = evaluate(network, field[np.delete(np.arange(160), [0, 1, 2, 7])])
    low, high = map(percent, result.false_alarms_interval)
    assert f"{low} to {high}Pfa. 5% asked." in page["summary"]
    assert f"It caught {percent(result.unknowns_caught)} of" in page["summary"]


def test_every_figure_is_there(page):
    figures = {"novelty", "roc", "confusion", "aspect", "features", "attention", "preprocessing"}
    assert figures | {"confidence", "short-lists", "snr"} <= page.ids
    assert "Mixture components" in page["method"]


def test_bad_rows_are_named_and_keep_the_numbering(page, network, field):
    assert "4 bad rows" in page["summary"]
    assert "Each of rows 0-2 is all zero. Row 7 has a missing" in page["summary"]
    decisions = network.decide(field, allow_bad=True)
    novelty = np.where(decisions.reason == "novel", decisions.novelty, -np.inf)
    assert f"Row {novelty.argmax()}," in page["novel"]


def test_names_stay_text_and_nothing_is_loaded(page):
    assert page.tags.isdisjoint({"script", "img", "link", "iframe"})
    links = [value for name, value in page.attributes if name.endswith(("href", "src"))]
    assert all(link.startswith(("#", "data:image/png")) for link in links)
    assert "<img src=x>.npz" in page["header"]
    assert all(name in page["types"] for name in ODD_NAMES)
    assert all(name in page["method"] for name in ODD_NAMES[:3])  # In the feature map's legend.


def test_without_labels_or_rejections(page_of, rejector, findings):
    page = page_of(rejector, findings.data.profiles[~findings.decisions.unknown][:1])
    assert "called 0 of 1 profile unknown" in page["summary"]
    assert "The data have no labels" in page["summary"]
    assert "Nothing was rejected" in page["candidates"]
    assert page.ids.isdisjoint({"roc", "confusion", "aspect", "attention", "training"})


def test_library_without_labels_on_its_own_data(page_of, record):
    data = record(["pair"], each=150)
    page = page_of(Rejector("kde").fit(data.profiles), data)
    assert "The library has no type names" in page["summary"]
    assert "these very profiles" in page["summary"]


def test_known_targets_in_more_noise(page_of, rejector, record):
    data = record(["pair"], each=9, seed=1)
    noisy = data.profiles + np.random.default_rng(0).rayleigh(0.3, data.profiles.shape)
    page = page_of(rejector, Profiles(noisy, data.labels, np.arange(9)))
    for phrase in ("clearly more than the 5% asked", "no unknown targets", "unlike the library"):
        assert phrase in page["summary"]


def test_empty_windows_are_counted_apart_and_are_no_candidates(page_of, rejector, record):
    data = record(["pair"], each=60, seed=1)
    data.profiles[20:] = np.random.default_rng(0).rayleigh(size=(40, data.cells))
    page = page_of(rejector, data)
    assert "Only noise or clutter 400" in page["reasons"]  # Known targets, then unknown ones.
    assert "A new threshold would not help" in page["summary"]
    assert "too few look alike" in page["candidates"]


def test_the_library_of_a_model_on_another_radar_needs_no_pytorch(tmp_path):
    lab = simulate("aircraft", per_type=60, track_length=3)[0]
    lacking = (lab.labels == "fighter") & (lab.aspect_deg > 25)
    Rejector().fit(lab[:240][~lacking[:240]]).save(tmp_path / "model.rg")
    site = simulate("aircraft", per_type=10, bandwidth_hz=300e6, cells=160)[1]
    write_native(site, tmp_path / "site.npz")
    command = [sys.executable, "-c", NO_TORCH, "report", "model.rg", "site.npz", "-o", "page.html"]
    done = subprocess.run([*command, "--require", "pd>=0.999"], cwd=tmp_path, capture_output=True)
    assert (done.returncode, b"Traceback" in done.stderr) == (1, False)
    assert b"Unknowns caught at least 99.9%" in done.stdout
    page = (tmp_path / "page.html").read_text("utf-8")
    expected = ["Range (m)", "160 cells of 0.5 m", "Expected catch", "Fault, aspect-gap"]
    assert [phrase for phrase in (*expected, 'id="coverage"') if phrase not in page] == []


def test_an_acceptance_test_by_track_with_some_labels_missing(page_of, record):
    def named(data):
        categories = np.where(np.isin(data.labels, ["pair", "long"]), "<b>even", "odd")
        return data.replace(categories=categories, individuals=data.aspect_deg // 20)

    library = named(record(["pair", "triple"], each=300)).replace(individuals=None)
    rejector = Rejector("kde", preprocess="normalise").fit(library, self_test=False)
    data = named(record(SHAPES, seed=1, names=["pair", "triple", "long", ""]))
    require = parse_requirements("caught>=0.5,false_alarms<=0.01")
    page = page_of(rejector, data, by_track=True, require=require)
    assert "It caught 100% of the tracks of unknown" in page["summary"]
    assert "leave out 8 tracks with an empty label" in page["summary"]
    assert "not yet shown The trial shows 1 of 2 requirements, by track" in page["requirements"]
    assert "at least 50%The whole interval is above the limit.100% 63.1% to" in page["requirements"]
    assert "By profile of 120By track of 24" in page["figures"]
    assert "<b>even100%" in page["identification"]
    assert "long 14100% 39.8% to 100%" in page["conditions"]  # Its individual 1, on 4 tracks.
    with pytest.raises(RangeguardError, match="a requirement needs labels"):
        page_of(rejector, data[120:], require=require)


def test_only_bad_rows(page_of, rejector):
    with pytest.raises(RangeguardError, match=r"row 0 .* is all zero"):
        page_of(rejector, np.zeros((3, rejector.cells)))


def test_browser_shows_and_prints_the_page(page, tmp_path):
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not installed")
    flags = [
        *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
        *("--disable-background-networking", "--disable-component-update"),
        *["--no-sandbox"] * (os.geteuid() == 0),
        f"--user-data-dir={tmp_path / 'profile'}",
        "--window-size=1300,3400",
        f"--screenshot={tmp_path / 'page.png'}",
        f"--print-to-pdf={tmp_path / 'page.pdf'}",
    ]
    subprocess.run(
        [chromium, *flags, page.path.as_uri()], check=True, capture_output=True, timeout=90
    )
    pixels = np.asarray(Image.open(tmp_path / "page.png").convert("RGB"))
    # The confusion matrix and the bars are drawn, and the long name stays out of the margin.
    assert (pixels[100:] == (0x1F, 0x6A, 0xA5)).all(axis=2).sum() > 20_000
    assert (pixels == (0xD9, 0x54, 0x1E)).all(axis=2).sum() > 1000
    assert len(np.unique(pixels[:-200, 1200:1270].reshape(-1, 3), axis=0)) == 1
    assert 4 <= (tmp_path / "page.pdf").read_bytes().count(b"/Type /Page\n") <= 9
