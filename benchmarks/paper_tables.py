"""Runs the studies of paper_studies.py and prints the tables of docs/results.md.

    python benchmarks/paper_tables.py VEHICLES FOLDER [--update docs/results.md] [--redo match]

VEHICLES holds train.npz, test.npz and libraries.json. FOLDER keeps the finished cells, so that the
run resumes, and gets one page of figures per study.
"""

import argparse
import re
import sys
from dataclasses import replace
from pathlib import Path

from paper_studies import STUDIES, load

from rangeguard.experiments import benchmark, summarise
from rangeguard.experiments.export import markdown_table
from rangeguard.experiments.protocols import PROTOCOLS
from rangeguard.experiments.store import Store
from rangeguard.experiments.tables import HEADINGS, distinct, select
from rangeguard.report.benchmark_page import write_benchmark

# Dong et al., Remote Sensing 16(4):649, 2024, on measured aircraft: mean AUC and F1 of Table 2,
# AUC with 3,750 and 30,000 profiles of Table 3, and AUC of Table 4.
TABLE_2 = {
    "ocsvm": (63.92, 52.86),
    "iforest": (59.98, 48.70),
    "kde": (59.63, 48.64),
    "ae": (59.80, 48.58),
    "vae": (53.15, 43.13),
    "mpn": (68.13, 56.23),
    "hrn": (59.86, 49.38),
    "neutral": (66.59, 54.58),
    "deep-svdd": (69.73, 57.60),
    "dmsvdd": (71.91, 59.91),
    "dmmsvdd": (78.81, 66.61),
    "dmmsad": (80.90, 68.99),
}
TABLE_3 = {
    "ocsvm": (79.54, 79.67),
    "iforest": (75.91, 76.18),
    "kde": (75.50, 75.83),
    "ae": (73.93, 79.01),
    "deep-svdd": (78.00, 81.25),
    "dmsvdd": (78.85, 83.87),
    "dmmsvdd": (83.06, 87.70),
}
TABLE_4 = {
    "dmsvdd": (66.07,),
    "mixture": (73.77,),
    "mixture + channel attention": (74.22,),
    "dmmsvdd": (74.77,),
    "dmmsad": (75.41,),
}
DATA = {"vehicles": "Vehicles", "aircraft": "Simulated aircraft", "ships": "Simulated ships"}


def column(runs, figure, spread=True, **where):
    """One entry per method."""
    entries = {m: summarise(runs, figure, method=m, **where) for m in distinct(runs, "method")}
    return {m: str(e if spread else replace(e, count=min(e.count, 1))) for m, e in entries.items()}


def published(table, place=0):
    return {method: f"{figures[place]:.1f}" for method, figures in table.items()}


def at_threshold(runs, **where):
    alarms, caught = (column(runs, name, False, **where) for name in ("false_alarms", "caught"))
    return {m: "-" if alarms[m] == "-" else f"{alarms[m]} / {caught[m]}" for m in alarms}


def joined(columns, methods=None):
    """Rows follow the last column, unless `methods` lists them."""
    methods = methods or list(columns.values())[-1]
    rows = ([method, *(each.get(method, "-") for each in columns.values())] for method in methods)
    return markdown_table([["Method", *columns], *rows])


def each_set(runs, make, study=""):
    return {title: make(runs[name + study]) for name, title in DATA.items() if name + study in runs}


def ranked(runs, figure="auc"):
    return sorted(distinct(runs, "method"), key=lambda m: -summarise(runs, figure, method=m).mean)


def error_ratios(runs):
    rows = [["Data", "Unknown types", "Best other method", "Its error", "Error of match", "Ratio"]]
    for name, title in DATA.items():
        for types, figure in (("all", "auc"), ("unseen", "auc_unseen")):
            best = next(method for method in ranked(runs[name], figure) if method != "match")
            its, ours = (
                100 - summarise(runs[name], figure, method=m).mean for m in (best, "match")
            )
            rows.append([title, types, best, f"{its:.1f}", f"{ours:.1f}", f"{ours / its:.2f}"])
    return markdown_table(rows)


def by_share(runs):
    shares = distinct(runs, "share")
    columns = {percent(share): column(runs, "auc", share=share) for share in shares}
    for word in ("seen", "unseen"):
        for share in (shares[0], shares[-1]):
            heading = f"{word.capitalize()}, {percent(share)}"
            columns[heading] = column(runs, f"auc_{word}", False, share=share)
    return joined(columns)


def by_setting(runs, **where):
    names = distinct(runs, "setting")
    return {name: column(runs, "auc", False, setting=name, **where) for name in names}


def change_by_type(runs, methods, share):
    """The change in AUC, as a mean of the methods, for each normal class and each added one."""
    classes = distinct(runs, "setting")

    def change(known, added):
        if known == added:
            return "-"
        own = [run for run in select(runs, setting=known, seen=added) if run.method in methods]
        return (
            f"{summarise(own, 'auc', share=share).mean - summarise(own, 'auc', share=0).mean:+.1f}"
        )

    rows = ([known, *(change(known, added) for added in classes)] for known in classes)
    return markdown_table([["Normal class", *(f"With {name}" for name in classes)], *rows])


def by_size(runs):
    sizes = {f: summarise(runs, "library_size", fraction=f) for f in distinct(runs, "fraction")}
    return {f"{size.mean:,.0f}": column(runs, "auc", fraction=f) for f, size in sizes.items()}


def by_condition(runs):
    names = distinct(runs, "condition")
    columns = {f"AUC, {name}": column(runs, "auc", False, condition=name) for name in names}
    return joined(
        columns | {name.capitalize(): at_threshold(runs, condition=name) for name in names}
    )


def tables(runs):
    order, pollution, several = ranked(runs["vehicles"]), runs["ships-pollution"], "several-normal"
    paper_b = [method for method in distinct(pollution, "method") if method != "match"]
    in_paper = {"Paper A, 3,750": published(TABLE_3), "Paper A, 30,000": published(TABLE_3, 1)}
    found = {
        name: joined(
            {"Paper A": published(TABLE_2, place)} | each_set(runs, lambda r, f=name: column(r, f)),
            order,
        )
        for place, name in enumerate(["auc", "oracle_f1"])
    }
    found |= {
        "threshold": joined(each_set(runs, at_threshold), order),
        "errors": error_ratios(runs),
        "published": joined(
            {"Paper A": published(TABLE_2)}
            | each_set(runs, lambda r: column(r, "auc"), "-published")
        ),
        "vehicles-sizes": joined(by_size(runs["vehicles-sizes"])),
        "aircraft-sizes": joined(in_paper | by_size(runs["aircraft-sizes"])),
        "ablation": joined(
            {"Paper A": published(TABLE_4)}
            | each_set(runs, lambda r: column(r, "auc"), "-ablation")
        ),
        "exposed": joined(
            {
                f"{title}, {word}": column(runs[name], f"auc_{word}", False)
                for name, title in DATA.items()
                for word in ("seen", "unseen")
            },
            ["dmmsvdd", "dmmsad", "deep-svdd", "deep-sad"],
        ),
        "pollutants": change_by_type(pollution, paper_b, 0.1),
        "labelled-types": change_by_type(runs["ships-labelled"], ["deep-sad"], 0.1),
        "normal-classes": joined(
            by_setting(pollution, share=0)
            | {HEADINGS["fit_seconds"]: column(runs["ships-timing"], "fit_seconds")}
        ),
        several: joined(
            by_setting(runs[f"ships-{several}"])
            | {"Mean": column(runs[f"ships-{several}"], "auc")}
            | {"One normal class": column(pollution, "auc", share=0)}
        ),
    }
    for study, (_, protocol, _) in STUDIES.items():
        if protocol in ("pollution", "labelled"):
            found[study] = by_share(runs[study])
        elif protocol == "conditions":
            found[study] = by_condition(runs[study])
    return found


def update(path, found):
    """Replace the table that follows each `<!-- name -->` line."""

    def fill(marker):
        return f"<!-- {marker[1]} -->\n{found[marker[1]]}\n"

    text = path.read_text(encoding="utf-8")
    path.write_text(re.sub(r"<!-- (\S+) -->\n(?:\|.*\n)*", fill, text), encoding="utf-8")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("vehicles", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--update", type=Path, help="a page whose tables to replace")
    parser.add_argument("--redo", choices=["match"], help="fit its stored cells again")
    arguments = parser.parse_args()
    sets, runs = load(arguments.vehicles), {}
    plans = {
        study: (protocol, sets[name][0], replace(sets[name][1], **changes))
        for study, (name, protocol, changes) in STUDIES.items()
    }
    if arguments.redo:
        for protocol, data, plan in plans.values():
            store = Store(arguments.folder / "cells", data)
            cells = (trial.cell for trial in plan.trials(PROTOCOLS[protocol], data))
            store.discard(store.key(cell) for cell in cells if cell.method.name == arguments.redo)
    for study, (protocol, data, plan) in plans.items():
        print(study, file=sys.stderr)
        results = benchmark(protocol, data, arguments.folder, plan)
        for failure in results.failures:
            print(f"failed: {failure}", file=sys.stderr)
        write_benchmark(results, arguments.folder / study)
        runs[study] = results.experiments[protocol].runs
    found = tables(runs)
    for name, table in found.items():
        print(f"<!-- {name} -->\n{table}\n")
    if arguments.update:
        update(arguments.update, found)


if __name__ == "__main__":
    main()
