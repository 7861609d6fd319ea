"""Figures, and the self-contained pages made of them. docs/report.md lists the figures."""

from rangeguard.report.candidates import candidate_groups, new_type
from rangeguard.report.decision_figures import (
    plot_aspect_errors,
    plot_breakdown,
    plot_confidence,
    plot_confusion,
    plot_novelty,
    plot_roc,
)
from rangeguard.report.findings import Findings, examine
from rangeguard.report.library_figures import plot_coverage, plot_expected_catch
from rangeguard.report.method_figures import (
    plot_attention,
    plot_feature_map,
    plot_preprocessing,
    plot_training,
    preprocessing_stages,
)
from rangeguard.report.profile_figures import plot_group, plot_match, plot_window
from rangeguard.report.rejector_page import write_report

__all__ = [
    "Findings",
    "candidate_groups",
    "examine",
    "new_type",
    "plot_aspect_errors",
    "plot_attention",
    "plot_breakdown",
    "plot_confidence",
    "plot_confusion",
    "plot_coverage",
    "plot_expected_catch",
    "plot_feature_map",
    "plot_group",
    "plot_match",
    "plot_novelty",
    "plot_preprocessing",
    "plot_roc",
    "plot_training",
    "plot_window",
    "preprocessing_stages",
    "write_report",
]
