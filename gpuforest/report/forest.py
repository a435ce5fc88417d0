"""The report on a fitted forest and its training data."""

import os
from collections.abc import Mapping
from typing import Any

import pandas as pd

from gpuforest.analysis import ForestAnalysis
from gpuforest.report import accuracy, features, samples
from gpuforest.report.blocks import Headline, Section
from gpuforest.report.findings import Findings
from gpuforest.report.page import write_page
from gpuforest.report.reasons import reasons
from gpuforest.report.settings import settings_section


def write_report(
    analysis: ForestAnalysis,
    path: str | os.PathLike[str],
    *,
    title: str | None = None,
    settings: Mapping[str, Any] | None = None,
    importance: pd.DataFrame | None = None,
    outliers: pd.DataFrame | None = None,
    p_values: pd.DataFrame | None = None,
    batches: Any = None,
    symbols: Mapping[str, str] | pd.Series | None = None,
    times: Any = None,
    figures: str | os.PathLike[str] | None = None,
) -> None:
    """`Analysis.report`, as a function."""
    if not isinstance(analysis, ForestAnalysis):
        raise TypeError(f"A report needs the result of analyze, not a {type(analysis).__name__}.")
    if not isinstance(settings, Mapping | None):
        raise TypeError(f"settings must map names to texts, not be a {type(settings).__name__}.")
    findings = Findings(analysis, importance, outliers, p_values, batches, symbols, times)
    write_findings(findings, path, title, settings, figures)


def write_findings(
    findings: Findings,
    path: str | os.PathLike[str],
    title: str | None,
    settings: Mapping[str, Any] | None,
    figures: str | os.PathLike[str] | None,
) -> None:
    """`write_report`, for a caller that has other uses for the same findings."""
    analysis = findings.analysis
    builders = (
        accuracy.errors,
        accuracy.batches,
        accuracy.trees,
        features.ranking,
        features.values,
        features.effects,
        reasons,
        samples.sample_map,
        samples.heat_maps,
        samples.outliers,
        features.prototypes,
    )

    def contents() -> tuple[Headline, list[Section | None]]:
        sections = []
        progress = analysis.executor.progress("Reporting", len(builders), " sections")
        with progress as bar, analysis.checked_once():
            for build in builders:
                sections.append(build(findings))
                bar.update()
        return accuracy.headline(findings), [*sections, settings_section(findings, settings or {})]

    title = "Random forest report" if title is None else title
    write_page(path, title, findings.description(), contents, figures)
