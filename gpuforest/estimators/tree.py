"""Single classification and regression trees (CART)."""

import copy
from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
from gpuforest_kernels.structures import Array, Trees
from sklearn.base import clone
from sklearn.utils import Bunch

from gpuforest.analysis.tree_rules import Entry, outline, rules_text
from gpuforest.data import check_row_order
from gpuforest.data.device import on_device_of_x, to_host
from gpuforest.estimators.base import Classifier, GroupsOnRequest, Regressor, TreeModel
from gpuforest.estimators.folds import SPLITS, make_folds
from gpuforest.estimators.saving import public
from gpuforest.forest.backends.recovery import with_fallback
from gpuforest.forest.checks import NON_NEGATIVE, NONE, check, count
from gpuforest.forest.fit_data import Response
from gpuforest.forest.pruning.risk import Nodes
from gpuforest.forest.pruning.subtrees import Subtrees
from gpuforest.forest.pruning.validation import Errors, Losses, Pruning
from gpuforest.forest.single_tree import grow_and_prune

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


class DecisionTree(GroupsOnRequest, TreeModel):
    """The base of the two trees. `fitted_forest_` has the pruned tree."""

    cv: Any
    ccp_alpha: float
    one_se: bool

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Grow the tree and prune it. If this fails, an earlier fit is left as it was.

        Parameters
        ----------
        X, y : table, and a target for each row
            As in `RandomForestClassifier.fit`.
        sample_weight : a number from 0 upwards for each row, optional
            How much each row counts in the splits, the leaves and the errors.
        groups : a label for each row, optional
            Rows with the same label stay in one fold of `cv`.

        Returns
        -------
        self
            The fitted tree.
        """
        parameters, cv = self.checked_parameters(), self.cv
        check("cv", cv, count(2), SPLITS, NONE)
        if cv is not None and self.ccp_alpha:
            raise ValueError("cv chooses ccp_alpha. Give one of them.")
        rows = self.read_fit_data(parameters, X, y, sample_weight, groups)
        # The folds are not kept: they are as large as the data, and may be a spent generator.
        seeded = parameters.but(cv=None).seeded()
        folds = [] if cv is None else make_folds(cv, rows, y, groups, seeded.random_state)
        data = self.local_executor().encode(rows, seeded, 1 + len(folds), 1 + len(folds))
        self.fitted_forest_ = with_fallback(
            data.backend, lambda on: grow_and_prune(data.on(on), seeded, folds)
        )
        return self

    def apply(self, X: Any) -> Array:
        """The number of the leaf that each row of X reaches."""
        return super().apply(X)[:, 0]

    def get_depth(self) -> int:
        """The depth of the tree: the most splits between its root and any leaf."""
        return self._fitted.depth

    def get_n_leaves(self) -> int:
        """The number of leaves."""
        return (self.n_nodes_ + 1) // 2

    @property
    def ccp_alpha_(self) -> float:
        """The penalty α at which the tree was pruned, whether it was given or chosen."""
        return self._pruning.alpha

    @property
    def pruning_path_(self) -> pd.DataFrame:
        """A table of the subtrees that pruning can give, from the largest to the root alone.

        `alpha` is the penalty from which a subtree is the best, `n_leaves` is its size and `risk`
        is its impurity or cost on the training rows. After `cv` or `prune_by_test`, the table also
        has the held-out `error` and its `std_error`. `chosen` marks the subtree that predicts.
        """
        _, on, alpha, errors, _ = self._pruning
        subtrees = self._subtrees(on)
        columns = {
            "alpha": subtrees.alphas,
            "n_leaves": subtrees.n_leaves,
            "risk": self._risks(subtrees),
        }
        path = pd.DataFrame(columns)
        if errors is not None:
            path["error"], path["std_error"] = errors
        path["chosen"] = path.index == subtrees.index(alpha)
        return path

    def cost_complexity_pruning_path(self, X: Any, y: Any, sample_weight: Any = None) -> Bunch:
        """Grow a tree on X and y, and return its pruning sequence in scikit-learn's form.

        The result has the penalties as `ccp_alphas`, and the subtrees' risks as `impurities`.
        """
        grown = clone(self).set_params(ccp_alpha=0.0, cv=None).fit(X, y, sample_weight)
        subtrees = grown._subtrees(grown._pruning.on)
        return Bunch(ccp_alphas=subtrees.alphas, impurities=grown._risks(subtrees))

    def prune(self, alpha: float) -> Self:
        """Return a new estimator, pruned with the penalty `alpha` for each leaf.

        Pruning starts from the tree as it was grown, so the result may be larger than this one.
        """
        check("alpha", alpha, NON_NEGATIVE)
        on = self.checked_parameters().prune_on
        errors = self._pruning.errors if on == self._pruning.on else None
        return self._pruned(self._subtrees(on), on, float(alpha), errors)

    def prune_by_test(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Return a new estimator, pruned to the subtree that predicts these test rows best.

        With `one_se`, it is the smallest subtree within one standard error of the best.
        """
        (backend, table), parameters = self._accept(X), self.checked_parameters()
        on = parameters.prune_on
        check_row_order(X, y=y, sample_weight=sample_weight)
        response = Response.held_out(self._fitted.task, table.n_rows, y, sample_weight)
        subtrees = self._subtrees(on)
        leaves = replace(self._fitted, trees=self._pruning.grown).leaves(backend, table)
        weight = response.weight_under(self._fitted.parameters.priors)
        losses = Losses(subtrees, response.y, weight)
        losses.add(subtrees, np.arange(table.n_rows), to_host(leaves)[:, 0])
        errors = losses.errors()
        alpha = float(subtrees.alphas[errors.choose(parameters.one_se)])
        return self._pruned(subtrees, on, alpha, errors)

    def rules(
        self, max_depth: int | None = None, max_leaves: int | None = None, digits: int = 6
    ) -> str:
        """The tree as text to print, with a line for each node's test and prediction.

        A missing value takes the branch with more training weight, unless the other one says "or
        missing". At a split on categories, it takes the branch that says "not in".

        Parameters
        ----------
        max_depth, max_leaves : int, optional
            Show only this much of the tree. For a branch that is cut off, its leaves are counted.
        digits : int
            The significant digits of the numbers.
        """
        return rules_text(self._outline(self._nodes(), max_depth, max_leaves, digits))

    def plot(
        self,
        max_depth: int | None = None,
        max_leaves: int | None = 12,
        digits: int = 4,
        ax: "Axes | None" = None,
    ) -> "Figure":
        """Draw what `rules` prints, on the axes `ax` or on a new figure, and return the figure."""
        from gpuforest.plot.tree import draw_tree

        nodes = self._nodes()
        return draw_tree(nodes, list(self._outline(nodes, max_depth, max_leaves, digits)), ax)

    @property
    def _pruning(self) -> Pruning:
        """A forest's tree is not pruned."""
        return self._fitted.pruning or Pruning(self._fitted.trees)

    def _nodes(self) -> Nodes:
        return Nodes(self._fitted.trees, self._fitted.task)

    def _outline(
        self, nodes: Nodes, max_depth: int | None, max_leaves: int | None, digits: int
    ) -> Iterator[Entry]:
        check("max_depth", max_depth, count(0), NONE)
        check("max_leaves", max_leaves, count(1), NONE)
        check("digits", digits, count(1))
        return outline(
            nodes, self._fitted.schema, nodes.task.classes, max_depth, max_leaves, digits
        )

    def _subtrees(self, on: str) -> Subtrees:
        measure = self._fitted.parameters.criterion if on == "impurity" else on
        return Subtrees.of(Nodes(self._pruning.grown, self._fitted.task), measure)

    def _risks(self, subtrees: Subtrees) -> np.ndarray:
        added = subtrees.added_risks
        if np.isnan(subtrees.whole_risk):
            return np.maximum(self._pruning.root_risk - added[-1], 0) + added
        return subtrees.whole_risk + added

    def _pruned(self, subtrees: Subtrees, on: str, alpha: float, errors: Errors | None) -> Self:
        """Its parameters are set so that fitting it to the same rows gives it again."""
        pruned = copy.copy(self).set_params(ccp_alpha=alpha, cv=None, random_state=self.seed_)
        grown = Trees(*map(np.array, self._pruning.grown))  # a view would keep its whole forest
        pruning = Pruning(grown, on, alpha, errors, self._pruning.root_risk)
        pruned.fitted_forest_ = replace(self._fitted, trees=subtrees.cut(alpha), pruning=pruning)
        return pruned


@public
class DecisionTreeClassifier(Classifier, DecisionTree):
    """A single classification tree (CART), which can be pruned, printed and drawn.

    By default the tree is grown in full and is not pruned. Parameters that are not listed here are
    as in `RandomForestClassifier`.

    Parameters
    ----------
    priors : mapping or sequence, optional
        The share of each class in the population, to use in place of its share of the training
        rows. Equal priors balance the classes.
    costs : matrix, DataFrame or mapping, optional
        The cost of each kind of mistake, with the true classes in rows, or as ``{(true, predicted):
        cost}``. Each leaf predicts the class with the lowest expected cost.
    prune_on : "impurity" or "cost"
        The risk that pruning weighs against the tree's size: the leaves' impurity, as in
        scikit-learn, or the cost of their mistakes, as in CART and rpart.
    ccp_alpha : float
        The penalty for each leaf. The tree is pruned to the smallest subtree that minimises the
        risk plus these penalties.
    cv : int, scikit-learn splitter, or list of (train, test) positions, optional
        Choose `ccp_alpha` by cross-validation, with this many folds or with these folds.
    one_se : bool
        Choose the smallest subtree whose held-out error is within one standard error of the lowest,
        and not the one with the lowest error.
    """

    _sections = "classes", "pruning"

    def __init__(
        self,
        *,
        criterion: str = "gini",
        max_features: str | int | float | None = None,
        max_depth: int | None = None,
        min_samples_split: int | float = 2,
        min_samples_leaf: int | float = 1,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        priors: Any = None,
        costs: Any = None,
        prune_on: str = "impurity",
        ccp_alpha: float = 0.0,
        cv: Any = None,
        one_se: bool = False,
        categorical_features: Any = None,
        backend: str = "auto",
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self._keep_parameters(locals())

    def predict_proba(self, X: Any) -> Array:
        """Each class's share of the leaf that each row reaches, as [rows, classes]."""
        return self._fitted.votes(*self._accept(X))

    @on_device_of_x
    def predict(self, X: Any) -> Array:
        """The largest class in each row's leaf or, with `costs`, the class that costs least."""
        task = self._fitted.task
        return task.as_given(task.decide(self.predict_proba(X)))


@public
class DecisionTreeRegressor(Regressor, DecisionTree):
    """A single regression tree (CART), which can be pruned, printed and drawn.

    `criterion` is "squared_error" or "poisson", and is also the risk that pruning uses. The other
    parameters are as in `DecisionTreeClassifier`.
    """

    _sections = ("pruning",)

    def __init__(
        self,
        *,
        criterion: str = "squared_error",
        max_features: str | int | float | None = None,
        max_depth: int | None = None,
        min_samples_split: int | float = 2,
        min_samples_leaf: int | float = 1,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        ccp_alpha: float = 0.0,
        cv: Any = None,
        one_se: bool = False,
        categorical_features: Any = None,
        backend: str = "auto",
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self._keep_parameters(locals())
