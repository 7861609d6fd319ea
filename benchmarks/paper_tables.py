"""Runs the studies of paper_studies.py and prints the tables of docs/results.md.

    python benchmarks/paper_tables.py DATA FOLDER [--update] [--redo match]

DATA holds airliners.npz, sequences.npz, and mstar/ with train.npz, test.npz, others.npz and
libraries.json. FOLDER keeps the finished cells, so that a run resumes. It needs the extra `peers`.
"""

import argparse
import sys
from collections import defaultdict
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from statistics import fmean

from pages import UPDATE_HELP, show
from paper_studies import studies

from rangeguard.core.wording import percent
from rangeguard.experiments import benchmark, difference, summarise
from rangeguard.experiments.export import markdown_table
from rangeguard.experiments.protocols import PROTOCOLS
from rangeguard.experiments.store import Store
from rangeguard.experiments.tables import distinct, select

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
SETS = ("airliners", "vehicles", "ships")
SETS_OF_A = SETS[:2]
# Paper A's claims, as pairs of methods of its Table 2.
RANKED_PAIRS = [
    ("dmmsvdd", "dmsvdd"),
    ("dmsvdd", "deep-svdd"),
    ("dmmsvdd", "mpn"),
    ("dmmsvdd", "kde"),
    ("dmmsad", "dmmsvdd"),
]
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


def column(runs, *figures, **where):
    """For each method, the means of the figures with slashes between them."""
    found = {}
    for method in distinct(runs, "method"):
        entries = [summarise(runs, figure, method=method, **where) for figure in figures]
        if all(entry.count for entry in entries):
            found[method] = "/".join(f"{entry.mean:.1f}" for entry in entries)
    return found


def across(runs, field, *figures):
    return {value: column(runs, *figures, **{field: value}) for value in distinct(runs, field)}


def published(table, *places):
    return {method: "/".join(f"{row[i]:.1f}" for i in places) for method, row in table.items()}


def joined(columns, methods=None):
    """Rows follow the last column, unless `methods` lists them."""
    methods = methods or list(columns.values())[-1]
    rows = ([method, *(each.get(method, "-") for each in columns.values())] for method in methods)
    return markdown_table([["Method", *columns], *rows])


def each_set(runs, pattern, *figures, names=SETS):
    return {name.capitalize(): column(runs[pattern.format(name)], *figures) for name in names}


def ranked(runs):
    return sorted(distinct(runs, "method"), key=lambda m: -summarise(runs, "auc", method=m).mean)


def conditions(runs):
    """AUC with one row per condition, and then match against the best of the others."""
    chosen = {name: select(runs[study], condition=own) for name, (study, own) in CONDITIONS.items()}
    methods, rows = distinct(chosen["plain"], "method"), []
    for name, own in chosen.items():
        rival = next(method for method in ranked(own) if method != "match")
        aucs, rates = column(own, "auc"), column(own, "false_alarms", "caught")
        lead = str(difference(own, "match", rival))
        rows.append([name, *map(aucs.get, methods), lead, rates.get("match", "-")])
    del chosen["track"]
    means = (
        fmean(summarise(own, "auc", method=m).mean for own in chosen.values()) for m in methods
    )
    rows.insert(-1, ["mean", *(f"{mean:.1f}" for mean in means), "", ""])
    return markdown_table([["Condition", *methods, "Lead", "Rates"], *rows])


def rates(runs):
    shifted, unshifted = runs["rates, vehicles"], runs["unshifted"]
    columns = {
        "Test set": column(shifted, "false_alarms"),
        "Unshifted": column(unshifted, "false_alarms"),
        "Caught": column(shifted, "caught"),
    }
    means = (summarise(own, "false_alarms").mean for own in (shifted, unshifted))
    return joined(columns, ranked(shifted)) + "\n| mean | {:.1f} | {:.1f} | |".format(*means)


def claims_of_a(runs):
    rows = [["Difference in AUC", "Paper A", *map(str.capitalize, SETS_OF_A)]]
    ablated = [pair[::-1] for pair in pairwise(TABLE_4)][:-1]
    for table, pattern, pairs in (
        (TABLE_2, "{}", RANKED_PAIRS),
        (TABLE_4, "ablation, {}", ablated),
    ):
        for ours, other in pairs:
            found = (str(difference(runs[pattern.format(name)], ours, other)) for name in SETS_OF_A)
            rows.append(
                [f"{ours} over {other}", f"{table[ours][0] - table[other][0]:+.1f}", *found]
            )
    return markdown_table(rows)


def sizes(runs):
    columns = {"Paper A": published(TABLE_3, 0, 1)}
    for name in SETS_OF_A:
        own = runs[f"sizes, {name}"]
        for fraction, aucs in across(own, "fraction", "auc").items():
            size = summarise(own, "library_size", fraction=fraction).mean
            columns[f"{name.capitalize() if fraction == 0.125 else ''} {size:,.0f}".strip()] = aucs
    return joined(columns)


def by_share(runs):
    """AUC by share, and the change from none to the most."""
    columns = {percent(s, exact=True): aucs for s, aucs in across(runs, "share", "auc").items()}
    most = max(distinct(runs, "share"))
    columns["Seen/unseen"] = column(runs, "auc_seen", "auc_unseen", share=most)
    columns["Change"] = {
        method: str(change(select(runs, method=method), most))
        for method in distinct(runs, "method")
    }
    return joined(columns)


def change(runs, share):
    """Of one method's AUC, from a clean library to one with this share."""
    named = [replace(run, method=str(run.share), share=share) for run in runs]
    return difference(named, str(share), "0.0")


def change_by_type(runs, share):
    """The change in AUC, as a mean of the methods, for each normal class and each added one."""
    classes = distinct(runs, "setting")

    def entry(known, added):
        own = select(runs, setting=known, seen=added)
        before, after = (summarise(own, "auc", share=each).mean for each in (0, share))
        return f"{after - before:+.1f}" if own else "-"

    rows = ([known, *(entry(known, added) for added in classes)] for known in classes)
    return markdown_table([["Normal class", *classes], *rows])


def tables(runs):
    clean = select(runs["pollution, ships"], share=0)
    return {
        "conditions": conditions(runs),
        "ranking": joined(
            {"Paper A": published(TABLE_2, 0, 1)} | each_set(runs, "{}", "auc", "oracle_f1"),
            ranked(runs["vehicles"]),
        ),
        "rates": rates(runs),
        "fleet-conditions": joined(
            {
                f"{name.capitalize()}, {condition}": aucs
                for name in ("airliners", "ships")
                for condition, aucs in across(runs[f"noisy-{name}"], "condition", "auc").items()
                if condition != "plain"
            }
        ),
        "claims": claims_of_a(runs),
        "paper-ablation": joined(
            {"Paper A": published(TABLE_4, 0)}
            | each_set(runs, "ablation, {}", "auc", names=SETS_OF_A),
            list(TABLE_4),
        ),
        "published": joined(each_set(runs, "published, {}", "auc", names=SETS_OF_A)),
        "sizes": sizes(runs),
        "exposed": joined(
            each_set(runs, "{}", "auc_seen", "auc_unseen"),
            ["dmmsvdd", "dmmsad", "deep-svdd", "deep-sad"],
        ),
        "normal-classes": joined(
            across(clean, "setting", "auc")
            | {"Three normal": column(runs["several-normal"], "auc")}
            | {"CPU seconds": column(clean, "fit_seconds")}
        ),
        "pollution": by_share(runs["pollution, ships"]),
        "pollutants": change_by_type(runs["pollution, ships"], 0.1),
        "labelled": by_share(runs["labelled, ships"]),
        "labelled-types": change_by_type(runs["labelled, ships"], 0.1),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--update", action="store_true", help=UPDATE_HELP)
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
        if results.failures:
            sys.exit("the tables would hide these failures; the same command retries them")
        runs[study.name] += results.experiments[study.protocol].runs
    show(tables(runs), arguments.update)


if __name__ == "__main__":
    main()
