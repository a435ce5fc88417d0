"""p-values for importances, and the corrected impurity importance that they suit.

Nembrini, König and Wright's correction grows a forest on the p features and p *shadows*: the same
columns with their rows in another order. A feature's decrease in impurity, less its shadow's, is
symmetric about 0 for noise. So the scores of 0 or less, mirrored, show what noise gets (Janitza,
Celik and Boulesteix).
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from gpuforest_kernels.randomness import derive
from gpuforest_kernels.structures import LEAF
from scipy.stats import false_discovery_control

from gpuforest.forest.donors import random_donors
from gpuforest.forest.encoded_data import EncodedData
from gpuforest.forest.growth import GrowthJob
from gpuforest.forest.parameters import Parameters

FEWEST_FEATURES = 100  #: Below which the scores of 0 or less are too few to describe noise.
LEAST_NULL_SHARE = 0.1  #: Of the scores; about half of those of noise are 0 or less.
MOST_RUNS = 25  #: Whose pooled null is large enough for a lone feature to pass at 5%.
ALPHA = 0.05

_FEWEST_RUNS = 2
_TREES_AT_ONCE = 4000
_SHADOWS = 3  # a descendant of the seed that no forest uses


class Significance(NamedTuple):
    importance: np.ndarray
    p_value: np.ndarray
    adjusted_p_value: np.ndarray
    n_runs: int


def mirrored_p_values(scores: np.ndarray, pool: np.ndarray) -> np.ndarray:
    """Against the null made of the pool's zeros, its negative values and their mirror images."""
    null = np.sort(np.concatenate([pool[pool <= 0], -pool[pool < 0]]))
    return (1 + len(null) - null.searchsorted(scores)) / (1 + len(null))


def corrected_importance(
    data: EncodedData,
    parameters: Parameters,
    n_runs: int | None,
    has_signal: bool,
    advance: Callable[[int], object] = int,
) -> Significance:
    """Average over forests with different shadows. With no `n_runs`, grow as many as it takes.

    Correlated features fit y by chance together, which a few runs' shadows may not show. So unless
    the features are known to predict y (`has_signal`), a discovery must hold up over all the runs.
    """
    real: list[np.ndarray] = []
    shadows: list[np.ndarray] = []
    while True:
        decreases = _decreases(data, parameters, len(real), advance)
        real.append(decreases[0])
        shadows.append(decreases[1])
        if len(real) < (n_runs or _FEWEST_RUNS):
            continue
        scores = np.array(real) - shadows
        # A feature on which no tree split, such as a gene that is never expressed, is no test. Its
        # zeros in the null would make every other feature's score look rarer than it is.
        used = np.any(real, axis=0) | np.any(shadows, axis=0)
        importance, pool = scores.mean(axis=0), np.zeros(0)
        p_value, adjusted = np.ones((2, len(used)))
        if used.any():
            pool = _null_pool(scores[:, used], np.array(shadows)[:, used])
            p_value[used] = mirrored_p_values(importance[used], pool)
            adjusted[used] = false_discovery_control(p_value[used])
        # A feature above every null value is held back only by the null's size.
        undecided = (importance > -pool.min(initial=0)) & (adjusted > ALPHA)
        undecided |= (adjusted <= ALPHA) & (not has_signal)
        if n_runs or len(real) == MOST_RUNS or not undecided.any():
            return Significance(importance, p_value, adjusted, len(real))


def _null_pool(scores: np.ndarray, shadows: np.ndarray) -> np.ndarray:
    """The scores or, if too few features are noise, each shadow's difference between two runs."""
    is_wide = scores.shape[1] >= FEWEST_FEATURES and np.mean(scores <= 0) >= LEAST_NULL_SHARE
    if is_wide or len(shadows) == 1:
        return scores
    return shadows - np.roll(shadows, 1, axis=0)


def _decreases(
    data: EncodedData, parameters: Parameters, run: int, advance: Callable[[int], object]
) -> np.ndarray:
    """One forest's decrease in impurity per tree, for the features and for their shadows."""
    key = derive(derive(np.array([parameters.random_state], np.uint64), _SHADOWS), run)
    n_features, n_trees = data.shape[1], parameters.n_estimators
    donors = random_donors(data.backend, data.response.units, int(derive(key, 0)[0]))
    with data.backend.active():
        order, every = donors(range(1)), np.arange(n_features)
    both = data.with_shadows(every, every, lambda _: order)
    seed = int(derive(key, 1)[0])
    job = GrowthJob.of(
        both, parameters.but(max_features=parameters.mtry(n_features), random_state=seed)
    )
    sums = np.zeros(2 * n_features + 1)
    # Trees are dropped as they are counted. The step is fixed, so that every backend adds alike.
    step = max(16, min(_TREES_AT_ONCE, 2_000_000 // data.shape[0]))
    for first in range(0, n_trees, step):
        trees = job.grow(range(n_trees)[first : first + step], advance=advance)
        sums += np.bincount(trees.feature - LEAF, trees.decrease, len(sums))
    return sums[1:].reshape(2, n_features) / n_trees
