"""The papers' experiments, on any labelled data. docs/benchmark.md is the manual."""

from rangeguard.experiments.methods import Method
from rangeguard.experiments.pairs import difference
from rangeguard.experiments.plan import Plan
from rangeguard.experiments.runner import Experiment, Results, benchmark
from rangeguard.experiments.settings import read_settings
from rangeguard.experiments.split import Split
from rangeguard.experiments.tables import summarise

__all__ = [
    "Experiment",
    "Method",
    "Plan",
    "Results",
    "Split",
    "benchmark",
    "difference",
    "read_settings",
    "summarise",
]
