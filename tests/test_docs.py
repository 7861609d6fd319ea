"""The examples in the README and the docs run, and their links lead somewhere."""

import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest
from scipy.io import savemat
from typer.main import get_command

from rangeguard import Rejector, read
from rangeguard.cli import app
from rangeguard.detectors import METHODS
from rangeguard.simulate import simulate

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
# The other pages' commands take hours or need public data, so they are only parsed.
PAGES_TO_FOLLOW = {"README.md", "guide.md", "commands.md", "audit.md", "deep-methods.md"}

every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.S | re.M)


def commands(page):
    lines = [line for block in blocks(page, "sh") for line in block.splitlines()]
    return [
        shlex.split(line, comments=True)[1:] for line in lines if line.startswith("rangeguard ")
    ]


@pytest.fixture(scope="module")
def recordings(tmp_path_factory):
    """The files that the guide names, saved as it says."""
    folder = tmp_path_factory.mktemp("recordings")
    train, test = simulate("aircraft", per_type=100, track_length=5)
    names = {
        "business-jet": "Falcon",
        "light-jet": "Tornado",
        "regional-jet": "E190",
        "short-airliner": "MQ-9",
    }
    train, test = (each[np.isin(each.labels, list(names))] for each in (train, test))
    train, test = (each.replace(labels=list(map(names.get, each.labels))) for each in (train, test))
    sets = {
        "known": train[train.labels != "MQ-9"],
        "new-type": train[train.labels == "MQ-9"],
        "friends": test[test.labels != "MQ-9"],
        "trial": test,
        "field": test,
    }
    for name, data in sets.items():
        variables = {
            "hrrp": data.profiles,
            "track": data.tracks.astype(object),
            "cell_m": data.cell_m,
        }
        if name != "field":
            variables |= {"labels": data.labels.astype(object), "aspect_deg": data.aspect_deg}
        savemat(folder / f"{name}.mat", variables)
    Rejector().fit(read(folder / "known.mat")).save(folder / "model.rg")
    return folder


@pytest.fixture
def desk(recordings, tmp_path, monkeypatch):
    shutil.copytree(recordings, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page, "python")], ids=lambda page: page.name
)
def test_python_examples_run(page, desk):
    namespace = {}
    for block in blocks(page, "python"):
        exec(compile(block, page.name, "exec"), namespace)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if page.name in PAGES_TO_FOLLOW], ids=lambda page: page.name
)
def test_commands_write_what_they_name(page, desk):
    for arguments in commands(page):
        assert not app(arguments, "rangeguard", standalone_mode=False)
        if "-o" in arguments:
            assert Path(arguments[arguments.index("-o") + 1]).stat().st_size


@pytest.mark.parametrize("page", [page for page in PAGES if commands(page)], ids=lambda p: p.name)
def test_commands_use_options_that_exist(page):
    for arguments in commands(page):
        assert app([*arguments, "--help"], "rangeguard", standalone_mode=False) == 0


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@every_page
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / name if name else page
        assert target.exists()
        assert not anchor or anchor in anchors(target), f"{name}#{anchor}"


def test_every_method_and_command_is_listed():
    methods, reference = (
        (ROOT / "docs" / n).read_text("utf-8") for n in ("methods.md", "commands.md")
    )
    assert [name for name in METHODS if f"`{name}`" not in methods] == []
    names = [command.callback.__name__ for command in app.registered_commands]
    assert [name for name in names if f"`{name} " not in reference] == []


def test_every_option_is_listed():
    pages = {
        name: (ROOT / "docs" / f"{name}.md").read_text("utf-8")
        for name in ("commands", "benchmark")
    }
    pages["simulate"] = (ROOT / "docs" / "simulator.md").read_text("utf-8")
    missing = [
        (name, option)
        for name, command in get_command(app).commands.items()
        for parameter in command.params
        for option in parameter.opts
        if option.startswith("--")
        and not re.search(rf"{option}(?![\w-])", pages["commands"] + pages.get(name, ""))
    ]
    assert missing == []
