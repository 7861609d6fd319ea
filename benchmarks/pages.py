"""Writes measured tables into a page of the docs."""

import re
from pathlib import Path


def show(tables: dict[str, str], *pages: Path | None) -> None:
    """Print the tables. In each page, each replaces the one that follows its `<!-- name -->`."""
    for name, table in tables.items():
        print(f"<!-- {name} -->\n{table}\n", flush=True)

    def fill(marker: re.Match[str]) -> str:
        return f"<!-- {marker[1]} -->\n{tables[marker[1]]}\n" if marker[1] in tables else marker[0]

    for page in filter(None, pages):
        text = page.read_text(encoding="utf-8")
        page.write_text(re.sub(r"<!-- (\S+) -->\n(?:\|.*\n)*", fill, text), encoding="utf-8")
