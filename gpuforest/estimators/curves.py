"""Curves, such as spectra or growth records, as features."""

from collections.abc import Iterable, Sequence
from itertools import pairwise
from numbers import Integral
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils import Tags, check_array
from sklearn.utils.validation import check_is_fitted, validate_data

from gpuforest.estimators.saving import public

_CELLS: dict[str, Any] = {"dtype": np.float64, "ensure_all_finite": "allow-nan"}


@public
class CurveDerivatives(TransformerMixin, BaseEstimator):
    """Turns curves, such as spectra, into features that describe their slope and curvature.

    Each row of X is a curve, and each column is a point on it. The differences between neighbouring
    points are divided by the distance between them, so they estimate derivatives on an uneven grid
    too. A curve of p points has p − 1 first differences, which lie midway between the points, and p
    − 2 second differences, at the inner points. A difference that involves a NaN is NaN.

    Parameters
    ----------
    orders : int, or sequence of 0, 1 and 2
        What to return, and in which order: 0 is the curve itself, 1 its first differences and 2 its
        second differences.
    grid : sequence of numbers, optional
        The position of each column, such as its wavelength, rising or falling throughout. The
        features are then named by position, as in "f(850)", "D1(851)" and "D2(852)". By default the
        points are 1 apart and the features are named by column, as in "b", "D1(a..b)" and "D2(b)".
    """

    orders_: tuple[int, ...]
    grid_: np.ndarray | None

    def __init__(self, orders: int | Sequence[int] = (0, 1, 2), grid: Any = None) -> None:
        self.orders = orders
        self.grid = grid

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def fit(self, X: Any, y: Any = None) -> Self:
        """Check the parameters against X's columns. Nothing is learnt from its values."""
        orders = _checked_orders(self.orders)
        cells = check_array(X, ensure_min_features=min(orders) + 1, estimator=self, **_CELLS)
        grid = _checked_grid(self.grid, cells.shape[1])
        validate_data(self, _named(X), skip_check_array=True)
        self.orders_, self.grid_ = orders, grid
        return self

    def transform(self, X: Any) -> np.ndarray:
        """The curves in X as an array of features, with the chosen orders side by side."""
        check_is_fitted(self)
        blocks = [validate_data(self, _named(X), reset=False, **_CELLS)]
        grid = np.arange(self.n_features_in_) if self.grid_ is None else self.grid_
        for order in range(1, max(self.orders_) + 1):
            blocks.append(np.diff(blocks[-1]) / ((grid[order:] - grid[:-order]) / order))
        return np.hstack([blocks[order] for order in self.orders_])

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """The name of each feature that `transform` gives."""
        check_is_fitted(self)
        points = list(OneToOneFeatureMixin.get_feature_names_out(self, input_features))
        curve, between = points, [f"{a}..{b}" for a, b in pairwise(points)]
        if self.grid_ is not None:
            points, between = map(_written, (self.grid_, self.positions(1)))
            curve = [f"f({point})" for point in points]
        names = curve, [f"D1({each})" for each in between], [f"D2({each})" for each in points[1:-1]]
        return np.array([name for order in self.orders_ for name in names[order]], object)

    def positions(self, order: int | None = None) -> np.ndarray:
        """Each feature's position on the grid, for plotting importance along the curve.

        With `order`, only the features of that order are given.
        """
        check_is_fitted(self)
        grid = np.arange(self.n_features_in_) if self.grid_ is None else self.grid_
        places = grid, (grid[1:] + grid[:-1]) / 2, grid[1:-1]
        orders = self.orders_ if order is None else _checked_orders(order)
        return np.concatenate([places[each] for each in orders], dtype=np.float64)


def _named(X: Any) -> Any:
    """Labels such as wavelengths as text, so that scikit-learn refuses them in another order."""
    if isinstance(X, pd.DataFrame) and not X.columns.equals(pd.RangeIndex(X.shape[1])):
        return X.rename(columns=str)
    return X


def _checked_orders(given: Any) -> tuple[int, ...]:
    orders = tuple(given) if isinstance(given, Iterable) else (given,)
    known = all(isinstance(order, Integral) and order in (0, 1, 2) for order in orders)
    if not (orders and known and len(set(orders)) == len(orders)):
        raise ValueError(f"orders must be some of 0, 1 and 2, each at most once; got {given!r}.")
    return tuple(map(int, orders))


def _checked_grid(given: Any, n_points: int) -> np.ndarray | None:
    if given is None:
        return None
    try:
        grid = np.array(given, np.float64)
    except (TypeError, ValueError):
        grid = np.empty(0)
    if grid.shape != (n_points,) or not np.isfinite(grid).all():
        raise ValueError(f"grid must have a finite number for each of the {n_points} columns of X.")
    if not ((np.diff(grid) > 0).all() or (np.diff(grid) < 0).all()):
        raise ValueError("grid must rise throughout or fall throughout, with no position repeated.")
    return grid


def _written(positions: np.ndarray) -> list[str]:
    """With enough digits to tell the positions apart."""
    whole_digits = len(f"{np.abs(positions).max(initial=0):.0f}")
    for digits in range(min(max(6, whole_digits + 2), 17), 18):
        texts = [f"{position:.{digits}g}" for position in positions]
        if len(set(texts)) == len(texts):
            break
    return texts
