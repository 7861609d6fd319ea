"""Takes the pictures in docs/images, of the demo's report and of its live page.

    python benchmarks/pictures.py

It needs the extra `dev` and Chromium.
"""

import re
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from pages import ROOT
from playwright.sync_api import Browser, Page, expect, sync_playwright

IMAGES = ROOT / "docs" / "images"
COMMAND = [sys.executable, "-m", "rangeguard"]
ANSWERS, PATIENCE_MS = 6, 300_000
# By then every track on the page has been judged by the new model alone.
SETTLING_MS = 25_000


def report(browser: Browser, folder: Path) -> None:
    subprocess.run([*COMMAND, "demo", "-o", folder], check=True)
    page = browser.new_page(viewport={"width": 1056, "height": 1280})
    page.goto((folder / "report.html").as_uri())
    page.screenshot(path=IMAGES / "report.png")


def live_page(browser: Browser, folder: Path) -> None:
    command = [*COMMAND, "demo", "--live", "--port", "0"]
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, text=True) as service:
        try:
            page = browser.new_page(viewport={"width": 1440, "height": 900})
            page.set_default_timeout(PATIENCE_MS)
            page.goto(next(x for x in service.stdout if x.startswith("Serving at")).split()[2])
            _adapt(page)
            page.wait_for_timeout(SETTLING_MS)
            expect(page.locator("#count-known")).to_have_text(re.compile(r"^\d\d known"))
            page.locator("#tracks tbody tr", has_text="Stranger").last.click()
            expect(page.locator("#match path[d^='M']")).to_have_count(2)
            page.screenshot(path=IMAGES / "page.png")
        finally:
            service.terminate()


def _adapt(page: Page) -> None:
    """Answer some questions as the demo's lookout does, and field the result."""
    for _ in range(ANSWERS):
        page.locator("#open-questions").hover()
        question = page.locator("#open-questions > li").first
        name, told = question.locator("p").text_content().split("lookout: ")
        label = told if told in question.get_by_role("button").all_text_contents() else "stranger"
        question.get_by_role("button", name=label, exact=True).click()
        expect(page.locator("#answers li").first).to_contain_text(f"{name}: {label}")
    page.get_by_role("button", name="Adapt to the log").click()
    page.get_by_role("button", name="Field it").click()
    expect(page.locator("#model")).to_contain_text("adapted")


if __name__ == "__main__":
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright, TemporaryDirectory() as name:
        chromium = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=["--disable-background-networking"]
        )
        report(chromium, Path(name))
        live_page(chromium, Path(name))
