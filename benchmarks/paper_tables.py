"""Runs the studies of paper_studies.py and prints the tables of docs/results.md.

    python benchmarks/paper_tables.py DATA FOLDER [--update PAGE ...] [--redo match]

DATA holds sequences.npz, and mstar/ with train.npz, test.npz, others.npz and libraries.json.
FOLDER keeps the finished cells, so that the run resumes. It needs the extra `peers`.
"""

import argparse
import sys
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from statistics import fmean

from pages import show
from paper_studies import studies

from rangeguard.core.wording import percent
from rangeguard.experiments import benchmark, summarise
from rangeguard.experiments.export import markdown_table
from rangeguard.experiments.protocols import PROTOCOLS
from rangeguard.experiments.store import Store
from rangeguard.experiments.tables import HEADINGS, distinct, select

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
# Each row of the tables of conditions: its study, and the condition as `benchmark` names it.
CONDITIONS = {
    **{name: ("degraded", name) for name in ("plain", "cropped", "noisy", "faint")},
    "serial": ("other-vehicles", "serial"),
    "variant": ("variants", "serial"),
    "family": ("families", "family"),
    "steep": ("other-vehicles", "steep"),
    "sequence": ("sequences", "sequence"),
    "faint-aircraft": ("faint-aircraft", "very-faint"),
    "ships": ("new-hulls", "plain"),
    "track": ("degraded", "track"),
}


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


def each_set(runs, make):
    return {title: make(runs[name]) for name, title in DATA.items()}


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
    columns = {percent(share, exact=True): column(runs, "auc", share=share) for share in shares}
    for word in ("seen", "unseen"):
        for share in (shares[0], shares[-1]):
            heading = f"{word.capitalize()}, {percent(share, exact=True)}"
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


def conditions(runs):
    """AUC with one row per condition, and then match beside the best of the others."""
    chosen = {name: select(runs[study], condition=own) for name, (study, own) in CONDITIONS.items()}
    methods = sorted(distinct(chosen["plain"], "method"), key=lambda method: method != "match")
    aucs = {
        name: {method: summarise(own, "auc", method=method).mean for method in methods}
        for name, own in chosen.items()
    }
    aucs["mean"] = {m: fmean(aucs[name][m] for name in aucs if name != "track") for m in methods}
    every = [[name, *(f"{row[method]:.1f}" for method in methods)] for name, row in aucs.items()]
    best = []
    for name, own in chosen.items():
        rival = max(set(methods) - {"match"}, key=aucs[name].get)
        ours, its = aucs[name]["match"], aucs[name][rival]
        rates = at_threshold(own)["match"]
        best.append([name, f"{ours:.1f}", rival, f"{its:.1f}", f"{ours - its:+.1f}", rates])
    headings = ["Condition", "match", "Best other", "Its AUC", "Lead", "False alarms / caught"]
    return {
        "conditions": markdown_table([headings, *best]),
        "rivals": markdown_table([["Condition", *methods], *every]),
    }


def tables(runs):
    order, pollution = ranked(runs["vehicles"]), runs["pollution"]
    decided = [m for m in order if summarise(runs["vehicles"], "caught", method=m).count]
    in_paper = {"Paper A, 3,750": published(TABLE_3), "Paper A, 30,000": published(TABLE_3, 1)}
    found = {
        name: joined(
            {"Paper A": published(TABLE_2, place)} | each_set(runs, lambda r, f=name: column(r, f)),
            order,
        )
        for place, name in enumerate(["auc", "oracle_f1"])
    }
    return found | {
        **conditions(runs),
        "threshold": joined(each_set(runs, at_threshold), decided),
        "errors": error_ratios(runs),
        "published": joined(
            {
                "Paper A": published(TABLE_2),
                "Our defaults": column(runs["vehicles"], "auc", seed=0),
                "Its settings": column(runs["published"], "auc"),
            }
        ),
        "sizes": joined(in_paper | by_size(runs["sizes"])),
        "paper-ablation": joined(
            {"Paper A": published(TABLE_4), "Vehicles": column(runs["ablation"], "auc")}
        ),
        "exposed": joined(
            {
                f"{title}, {word}": column(runs[name], f"auc_{word}", False)
                for name, title in DATA.items()
                for word in ("seen", "unseen")
            },
            ["dmmsvdd", "dmmsad", "deep-svdd", "deep-sad"],
        ),
        "normal-classes": joined(
            by_setting(pollution, share=0)
            | {"Mean": column(pollution, "auc", False, share=0)}
            | {"Three classes normal": column(runs["several-normal"], "auc", False)}
            | {HEADINGS["fit_seconds"]: column(pollution, "fit_seconds", False, share=0)}
        ),
        "pollution": by_share(pollution),
        "pollutants": change_by_type(pollution, distinct(pollution, "method"), 0.1),
        "labelled": by_share(runs["labelled"]),
        "labelled-types": change_by_type(runs["labelled"], ["deep-sad"], 0.1),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--update", type=Path, nargs="+", default=[], help="pages to update")
    parser.add_argument("--redo", action="append", default=[], help="a method to fit again")
    parser.add_argument("--jobs", type=int, help="fits at once; by default one a core")
    arguments = parser.parse_args()
    chosen, runs = list(studies(arguments.data)), defaultdict(list)
    # All at once, since studies share cells.
    for study in chosen:
        store = Store(arguments.folder / "cells", study.data)
        cells = (trial.cell for trial in study.plan.trials(PROTOCOLS[study.protocol], study.data))
        store.discard(store.key(cell) for cell in cells if cell.method.name in arguments.redo)
    for study in chosen:
        results = benchmark(
            study.protocol,
            study.data,
            arguments.folder,
            study.plan,
            jobs=arguments.jobs,
            log=lambda line, name=study.name: print(f"{name}: {line}", file=sys.stderr),
        )
        runs[study.name] += results.experiments[study.protocol].runs
    show(tables(runs), *arguments.update)


if __name__ == "__main__":
    main()
