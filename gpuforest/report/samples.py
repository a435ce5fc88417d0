"""The sections on the samples: their map, heat maps, and the ones that stand out."""

from typing import Any

import numpy as np
import pandas as pd

from gpuforest import plot
from gpuforest.report.blocks import Block, Listing, Paragraph, Picture, Section
from gpuforest.report.findings import MOST_DRAWN, Findings
from gpuforest.report.pictures import picture

_TABLE_BYTES = 300_000


def sample_map(findings: Findings) -> Section | None:
    if findings.n_rows < 3:
        return None
    embedding = findings.embedding
    caption = (
        "Each point is a sample, and samples that the trees often put together lie close. The "
        "axes have no units, and two of them cannot show every difference."
    )
    blocks: list[Block] = [
        picture(
            "Map of the samples",
            caption,
            lambda ax: plot.scaling(embedding, findings.y, ax=ax),
            height=4.6,
        )
    ]
    if findings.batches is not None:
        by_batch = picture(
            "Map of the samples by batch",
            "The same map, coloured by batch. Batches that lie apart differ in the features that "
            "the forest uses.",
            lambda ax: plot.scaling(embedding, pd.Categorical(findings.batches), ax=ax),
            height=4.6,
        )
        blocks.append(by_batch)
    return Section("map", "Sample map", blocks)


def feature_heat_map(findings: Findings) -> Picture | None:
    if not (names := findings.best_features(MOST_DRAWN, numeric=True)):
        return None
    counts = set(filter(findings.is_count, names))
    columns = {
        findings.names(name): np.log1p(cells) if name in counts else cells
        for name, cells in zip(names, map(findings.values, names), strict=True)
    }
    return picture(
        "Heat map of the top features",
        "A row for each top feature and a column for each sample. Red is above that feature's "
        f"mean, blue is below it, and grey is missing.{' Counts are logged.' * bool(counts)} These "
        "features were picked for their pattern, so even noise shows some.",
        lambda ax: plot.feature_heatmap(pd.DataFrame(columns), findings.y, ax=ax),
        height=1.4 + 0.15 * len(names) + _room_for_classes(findings),
    )


def heat_maps(findings: Findings) -> Section:
    blocks: list[Block] = [figure] if (figure := feature_heat_map(findings)) else []
    if findings.classes and (scores := findings.scores) is not None:
        figure = picture(
            "Heat map of the votes",
            "A column for each sample, darkest at the class that won its out-of-bag votes. Dark "
            "cells outside a sample's own class are confident mistakes.",
            lambda ax: plot.probability_heatmap(
                scores.predictions, findings.y, findings.classes, ax=ax
            ),
            height=1.4 + 0.16 * min(len(findings.classes), 40) + _room_for_classes(findings),
        )
        blocks.append(figure)
    figure = picture(
        "Heat map of the proximities",
        "Each cell is a pair of samples, darker the more often the trees put them together. Dark "
        "squares on the diagonal are groups of like samples.",
        lambda ax: plot.proximity_heatmap(
            findings.analysis.proximity_for_maps(), findings.y, ax=ax
        ),
        height=5.4,
        width=6.6,
    )
    return Section("heat-maps", "Heat maps", [*blocks, figure])


def outliers(findings: Findings) -> Section:
    table = findings.outliers
    order = np.argsort(-table["score"].to_numpy(), kind="stable")[: findings.n_rows]
    n_outliers = int(table["is_outlier"].sum())
    others = "the rest of its class" if findings.classes else "the others"
    text = f"No sample stands far from {others}."
    if n_outliers:
        text = (
            f"{n_outliers:,} of {findings.n_rows:,} samples {'is' if n_outliers == 1 else 'are'} "
            "unusual. Check each for a wrong label, a mix-up or poor quality before removing it."
        )
    if table.index.equals(pd.RangeIndex(len(table))):
        text += " Samples are named by their row number, counting from 0."
    cells: dict[str, tuple[Any, str]] = {
        "Sample": (table.index[order], ""),
        "Outlier score": (table["score"].to_numpy()[order], ".1f"),
        "Outlier": (np.where(table["is_outlier"].to_numpy()[order], "yes", "no"), ""),
    }
    if not findings.unsupervised:
        analysis = findings.analysis
        y = pd.DataFrame(analysis.fit_data.response.y, analysis.counted_rows).loc[order]
        predicted = None if findings.scores is None else findings.fitted.oob_predictions[order]
        cells |= findings.task_sections.outcome_cells(y, predicted)
    figure = picture(
        "Outlier scores",
        f"The higher a sample, the less often the trees put it with {others}. Above the dashed "
        f"line it is an outlier{', if it is also badly predicted' * (findings.y is not None)}.",
        lambda ax: plot.outliers(table, findings.y if findings.classes else None, ax=ax),
        height=3.2 + _room_for_classes(findings),
    )
    caption = "The samples, most unusual first."
    if findings.scores is not None and not findings.unsupervised:
        caption += " Predictions are out of bag."
    listing = Listing.of("samples", cells, caption, _TABLE_BYTES)
    return Section("outliers", "Outliers", [Paragraph(text), figure, listing])


def _room_for_classes(findings: Findings) -> float:
    """The inches that the classes' names take below an axis, where they may be slanted."""
    return 0.05 * min(max((len(str(label)) for label in findings.y_classes), default=0), 22)
