"""Writes measured tables into the docs."""

import argparse
import re
import warnings
from collections.abc import Iterable
from pathlib import Path

ROOT = Path(__file__).parents[1]
UPDATE_HELP = "also replace these tables in the docs"


def arguments(doc: str, tables: Iterable[str]) -> argparse.Namespace:
    """Those of a script that measures named tables on the public data."""
    parser, names = argparse.ArgumentParser(description=doc.splitlines()[0]), list(tables)
    parser.add_argument("data", type=Path)
    parser.add_argument("tables", nargs="*", default=names, help=", ".join(names))
    parser.add_argument("--update", action="store_true", help=UPDATE_HELP)
    given = parser.parse_args()
    for name in set(given.tables) - set(names):
        parser.error(f"{name} is not a table; choose from {', '.join(names)}")
    warnings.simplefilter("ignore")
    return given


def show(tables: dict[str, str], update: bool) -> None:
    """Print the tables. With `update`, each replaces the one that follows its `<!-- name -->`."""
    tables = {name: table.replace("\\`", "`") for name, table in tables.items()}
    for name, table in tables.items():
        print(f"<!-- {name} -->\n{table}\n", flush=True)

    def fill(marker: re.Match[str]) -> str:
        return f"<!-- {marker[1]} -->\n{tables[marker[1]]}\n" if marker[1] in tables else marker[0]

    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")] if update else []:
        text = page.read_text(encoding="utf-8")
        if (filled := re.sub(r"<!-- (\S+) -->\n(?:\|.*\n)*", fill, text)) != text:
            page.write_text(filled, encoding="utf-8")
