from html.parser import HTMLParser

import numpy as np
import pytest

from rangeguard import Profiles, Rejector
from rangeguard.report import examine, write_report

CELLS = 128
# Each type is a few scatterers: their cells and amplitudes.
SHAPES = {
    "pair": {28: 1.0, 36: 1.0},
    "triple": {22: 1.0, 32: 0.7, 42: 1.0},
    "long": {12: 1.0, 20: 0.5, 44: 0.5, 52: 1.0},
    "comb": {20: 1.0, 26: 1.0, 32: 1.0, 38: 1.0, 44: 1.0},
}


@pytest.fixture(scope="session")
def record():
    """Profiles of the named shapes, in tracks of five."""

    def make(shapes, each=40, seed=0, names=None):
        rng, cells = np.random.default_rng(seed), np.arange(CELLS)
        outlines = [
            sum(height * np.exp(-((cells - at) ** 2) / 2) for at, height in SHAPES[shape].items())
            for shape in shapes
        ]
        count = each * len(shapes)
        profiles = (np.repeat(outlines, each, 0) + 0.03) * rng.lognormal(0, 0.15, (count, CELLS))
        labels = np.repeat(names or shapes, each)
        return Profiles(profiles, labels, np.arange(count) // 5, np.arange(count) % each * 1.0)

    return make


@pytest.fixture(scope="session")
def rejector(record):
    return Rejector("kde", preprocess="normalise").fit(record(["pair", "triple"], each=150))


@pytest.fixture(scope="session")
def findings(rejector, record):
    return examine(rejector, record(list(SHAPES), seed=1))


class Page(HTMLParser):
    """The tags of a page, and its text by the id of the section that holds it."""

    def __init__(self, path):
        super().__init__()
        self.path, self.tags, self.attributes = path, set(), []
        self._section, self._texts = "header", {}
        self.feed(path.read_text(encoding="utf-8"))
        self.ids = {value for name, value in self.attributes if name == "id"}

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes += attributes
        if tag == "section":
            self._section = dict(attributes)["id"]

    def handle_data(self, data):
        self._texts.setdefault(self._section, []).append(data)

    def __getitem__(self, section):
        return " ".join("".join(self._texts[section]).split())


@pytest.fixture(scope="session")
def page_of(tmp_path_factory):
    def write(rejector, data, **options):
        path = tmp_path_factory.mktemp("page") / "report.html"
        write_report(rejector, data, path, **options)
        return Page(path)

    return write
