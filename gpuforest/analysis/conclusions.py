"""What an analysis comes to, in figures and in sentences, for the report and the terminal."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from gpuforest.analysis import ForestAnalysis
from gpuforest.analysis.batches import BatchCheck
from gpuforest.analysis.forecasts import Forecasts, entries_per_row, usual_times
from gpuforest.analysis.importance import best_first
from gpuforest.analysis.settling import FEW_TREES, Repeatability, has_settled, most_trees
from gpuforest.analysis.significance import ALPHA
from gpuforest.analysis.uncertainty import has_intervals
from gpuforest.data.wording import counted
from gpuforest.forest.evaluation import Scores
from gpuforest.forest.metrics import Metrics
from gpuforest.forest.metrics.base import OUT_OF_BAG_DEPENDENCE, either
from gpuforest.forest.survival import Survival

MOST_DIRECTED = 100  #: The top features whose directions are found.
_STRONG_CONFOUNDING = 0.5
_MOST_INTERVALS, _INTERVAL_WORK = 3000, 1e8  # rows, and the leaves' entries that those may meet


class Conclusions:
    """Each is worked out once, if it is asked for.

    `importance` and `p_values` are the analysis's own tables, of permutation or impurity and of
    corrected importance. `batches` are labels, or the result of `check_batches`. `times` are those
    at which a survival forest's chances are given.
    """

    def __init__(
        self,
        analysis: ForestAnalysis,
        importance: pd.DataFrame | None = None,
        p_values: pd.DataFrame | None = None,
        batches: Any = None,
        times: Any = None,
    ) -> None:
        if times is not None and not isinstance(analysis.task, Survival):
            raise ValueError("times are for a survival forest, and this is not one.")
        self.analysis, self.fitted, self.p_values = analysis, analysis.fitted, p_values
        self._importance, self._batches, self._times = importance, batches, times
        self.unsupervised, self.n_trees = analysis.real is not None, analysis.trees.n_trees

    @cached_property
    def scores(self) -> Scores | None:
        scores = self.fitted.oob
        return scores if isinstance(scores, Scores) and np.isfinite(scores.error) else None

    @cached_property
    def metrics(self) -> Metrics | None:
        return None if self.scores is None else self.analysis.metrics()

    @cached_property
    def forecasts(self) -> Forecasts:
        """Out of bag, with a row for each of the user's. Of many rows, only some get intervals."""
        analysis = self.analysis
        if isinstance(analysis.task, Survival) and self.scores is not None:
            times = usual_times(analysis.task.items) if self._times is None else self._times
            chances = analysis.survival_function(times).to_frame()
            return Forecasts(chances.loc[:, ~chances.columns.duplicated()])
        if not has_intervals(self.fitted):
            return Forecasts()
        n_rows = np.clip(_INTERVAL_WORK / entries_per_row(analysis.trees), 200, _MOST_INTERVALS)
        return Forecasts(intervals=analysis.prediction_intervals(max_rows=int(n_rows)))

    @cached_property
    def has_oob_rows(self) -> bool:
        """True also of a forest that sampled its rows but was not asked to score them."""
        sampled = not self.analysis.job.takes_all
        return self.scores is not None or (sampled and isinstance(self.fitted.oob, str))

    @cached_property
    def importance(self) -> pd.DataFrame:
        """Best first."""
        table, analysis = self._importance, self.analysis
        if table is None and self.has_oob_rows:
            table = analysis.permutation_importance()
        elif table is None:
            table = analysis.impurity_importance()
        return best_first(table)

    @cached_property
    def directions(self) -> pd.DataFrame | None:
        """Of the top features."""
        names = self.best_features(MOST_DIRECTED)
        return None if self.unsupervised or not names else self.analysis.directions(names)

    @cached_property
    def outliers(self) -> pd.DataFrame:
        return self.analysis.outliers()

    @cached_property
    def embedding(self) -> pd.DataFrame:
        """The samples' places on a map."""
        return self.analysis.embedding(min(2, len(self.analysis.counted_rows)))

    @cached_property
    def batch_check(self) -> BatchCheck | None:
        given = self._batches
        if given is None or isinstance(given, BatchCheck):
            return given
        return None if self.unsupervised else self.analysis.check_batches(given)

    @property
    def batches(self) -> Any:
        """Each row's batch, or None."""
        return self._batches.batches if isinstance(self._batches, BatchCheck) else self._batches

    @cached_property
    def n_significant(self) -> int | None:
        """The features whose adjusted p-value is at most 5%, if there are p-values."""
        table = self.p_values
        return None if table is None else int((table["adjusted_p_value"] <= ALPHA).sum())

    @cached_property
    def has_learnt(self) -> bool | None:
        """Whether the forest is clearly better than one with no information. None if unknown."""
        if self.metrics is None or len(self.unjudged_classes):
            return None
        if self.analysis.real is None:
            return self.metrics.beats_baseline
        # Both errors are uncertain, and about equally so. The interval has most of that width.
        error, _, high, _ = self.metrics.estimates["error"]
        reach = np.sqrt(2 / OUT_OF_BAG_DEPENDENCE) * (high - error)
        return bool(error + reach < (self.analysis.real.baseline_error or 0))

    @property
    def features_stand_out(self) -> bool:
        """False if there is evidence, and by it the ranking could be that of noise."""
        return self.has_learnt is not False or bool(self.n_significant)

    def best_features(self, most: int, numeric: bool = False) -> list[str]:
        """The first of the features whose importance is above 0.

        If the forest is no better than chance, only those that beat noise count.
        """
        names = self.importance.index[self.importance["importance"] > 0]
        if self.has_learnt is False and self.p_values is not None:
            names = names[self.p_values["adjusted_p_value"].reindex(names) <= ALPHA]
        if numeric:
            categorical = list(self.analysis.fit_data.table.schema.levels)
            names = names[~names.isin(self.analysis.feature_labels[categorical])]
        return names[: most if self.features_stand_out else 0].tolist()

    @property
    def repeatability(self) -> Repeatability | None:
        """None if the ranking is not by permutation, or has no top to repeat."""
        facts = self.importance.attrs
        if not (facts.get("n_top") and self.has_learnt is not False):
            return None
        return Repeatability(facts["n_top"], facts["n_shared"])

    @cached_property
    def error_has_settled(self) -> bool:
        if self.scores is None or self.metrics is None:
            return False
        return has_settled(self.scores.error_curve, self.metrics.estimates["error"].std_error)

    @property
    def enough_trees(self) -> bool:
        ranking = self.repeatability
        return self.error_has_settled and (ranking is None or ranking.is_enough)

    @cached_property
    def unjudged_classes(self) -> np.ndarray:
        """The numbers of the classes that have more rows unscored than scored."""
        if self.scores is None or self.analysis.classes is None or self.unsupervised:
            return np.empty(0, np.int64)
        sizes = np.bincount(self.analysis.job.data.y, minlength=len(self.analysis.classes))
        return np.flatnonzero(2 * self.scores.confusion.sum(axis=1) < sizes)

    def on_accuracy(self) -> str:
        if self.metrics is None:
            oob = self.fitted.oob
            return (
                "There is no out-of-bag error: "
                f"{oob if isinstance(oob, str) else 'every tree drew every sample'}. "
                "Nothing here shows how well the forest does on new samples."
            )
        if self.unsupervised:
            if self.has_learnt:
                return "The features depend on one another: the forest has found structure."
            return "The forest found no clear structure. Any groups of samples may be chance."
        if len(self.unjudged_classes):
            names = self.analysis.task.as_given(self.unjudged_classes)
            return (
                "This error does not show how well the forest predicts. Most or all of the samples "
                f"whose class is {either(names)} were in every tree's sample, so they were not "
                "scored. Heavy weights, large samples or too few trees can do that."
            )
        return self.metrics.verdict()

    def on_batches(self) -> str | None:
        if (check := self.batch_check) is None:
            return None
        name = check.metrics.DECISIVE
        text = f"The batch explains {check.confounding:.0%} of the variation in the target."
        if check.metrics.n_rows:
            text += f" With each batch left out, the error is {check.metrics.written('error')[0]}"
            text += f" and the {check.metrics.in_words(name)}."
        else:
            text += " No batch can be left out, as each shares groups with all the others."
        return " ".join(filter(None, [text, self.batch_caution()]))

    def batch_caution(self) -> str | None:
        if (check := self.batch_check) is None:
            return None
        if self.has_learnt and check.metrics.n_rows and not check.metrics.beats_baseline:
            return (
                "On batches that it has not seen, it is not clearly better than chance: it may "
                "have learnt the batches, and not the target."
            )
        if check.confounding >= _STRONG_CONFOUNDING:
            return (
                "The batch and the target are strongly confounded, so differences between batches "
                "may pass for differences in the target."
            )
        return None

    def on_features(self) -> str | None:
        if not self.features_stand_out:
            return "No feature stands out: noise would give a ranking like this one."
        if self.n_significant is None:
            return None
        found = (
            counted(self.n_significant, "feature") if self.n_significant else "No single feature"
        )
        verb = "beat" if self.n_significant > 1 else "beats"
        text = f"{found} {verb} noise at a false discovery rate of {ALPHA:.0%}."
        if self.has_learnt is False:
            text += " As the forest is not clearly better than chance, that may be luck."
        return text

    def on_trees(self) -> str | None:
        if self.scores is None:
            return None
        if self.n_trees < FEW_TREES:
            text = f"With only {counted(self.n_trees, 'tree')}, the error may not have settled."
        else:
            text = f"The error {'has settled' if self.error_has_settled else 'was still changing'}."
        if ranking := self.repeatability:
            text += (
                f" Two halves of the forest share {ranking.n_shared:.1f} of their top "
                f"{counted(ranking.n_top, 'feature')}, so another seed would "
                + ("give much the same list." if ranking.is_enough else "change the list.")
            )
        if self.enough_trees:
            return text
        cap = most_trees(self.analysis.job, self.unsupervised)
        if self.fitted.parameters.until_settled and 2 * self.n_trees > cap:
            text += " The forest stopped at its cap on work."
        return f"{text} Run again with {max(4 * self.n_trees, 500):,} trees or more."
