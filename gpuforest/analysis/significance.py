"""p-values for importances, and the corrected impurity importance that they suit.

Nembrini, König and Wright's correction grows a forest on the p features and p *shadows*: the same
columns with their rows in another order. A feature's decrease in impurity, less its shadow's, is
symmetric about 0 for noise. So the scores of 0 or less, mirrored, show what noise gets (Janitza,
Celik and Boulesteix).

How widely noise scatters depends on a feature's values: a gene that is seen in three cells can
never score as a well-expressed one does by chance. So a feature must also stand out among those
whose values have about the same entropy.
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
_ENTROPY_RATIO = 1.5  # of the highest to the lowest among features that count as alike
_FEWEST_ALIKE = 50  # features, below which their null is too small to set the least p-value
_MOST_ROWS, _CELLS_AT_ONCE = 1024, 1 << 20  # from which entropies are worked out


class Significance(NamedTuple):
    importance: np.ndarray
    p_value: np.ndarray
    adjusted_p_value: np.ndarray
    n_runs: int


def mirrored_p_values(scores: np.ndarray, pool: np.ndarray, least_size: int = 0) -> np.ndarray:
    """Against the null made of the pool's zeros, its negative values and their mirror images.

    A null of under `least_size` values gives p-values as fine as one of that size would, but never
    below the share of its values that reach the score.
    """
    null = np.sort(np.concatenate([pool[pool <= 0], -pool[pool < 0]]))
    n_above = len(null) - null.searchsorted(scores)
    return np.maximum((1 + n_above) / (1 + max(len(null), least_size)), n_above / max(len(null), 1))


def p_values(
    importance: np.ndarray, pool: np.ndarray, entropy: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each feature's p-value, and its false discovery rate. `pool` is [runs, features].

    The p-value is the larger of two: against all the features, and against those of like entropy.
    The rate is Benjamini and Hochberg's, from the first of these. It rests on how many noise
    features in all reach a score, which their joint null tells however unlike they are.

    A feature that only ever scored 0, such as a constant one, is no test, and gets 1 for both.
    """
    p_value, adjusted = np.ones((2, len(importance)))
    tested = np.flatnonzero(pool.any(axis=0) | (importance != 0))
    if not len(tested):
        return p_value, adjusted
    p_value[tested] = mirrored_p_values(importance[tested], pool[:, tested])
    adjusted[tested] = false_discovery_control(p_value[tested])
    logs = np.log(np.maximum(entropy[tested], 1 / _MOST_ROWS))
    band = (logs.max() - logs) // np.log(_ENTROPY_RATIO)
    for alike in (tested[band == number] for number in np.unique(band)):
        # A few features of one kind, such as age among genotypes, must still be able to pass.
        own = mirrored_p_values(importance[alike], pool[:, alike], _FEWEST_ALIKE * len(pool))
        p_value[alike] = np.maximum(p_value[alike], own)
    return p_value, np.maximum(adjusted, p_value)


def entropies(data: EncodedData) -> np.ndarray:
    """Of each feature's distinct values: 0 if it is constant, and the most if none are tied."""
    backend, (n_rows, n_features) = data.backend, data.shape
    rows = np.arange(0, n_rows, -(-n_rows // _MOST_ROWS))
    n_rows, step, found = len(rows), _CELLS_AT_ONCE // len(rows), []
    for columns in np.split(np.arange(n_features), range(step, n_features, step)):
        with backend.active():
            codes = data.codes.gather(backend.xp.asarray(rows), backend.xp.asarray(columns))
            codes = np.array(backend.to_host(codes).T, order="C")
        codes.sort()
        is_repeat = np.zeros((len(columns), n_rows + 1), bool)
        is_repeat[:, 1:-1] = codes[:, 1:] == codes[:, :-1]
        first, last = np.flatnonzero(np.diff(is_repeat)).reshape(-1, 2).T  # of each tie
        sizes = last - first + 1
        found.append(np.bincount(first // n_rows, sizes / n_rows * np.log(sizes), len(columns)))
    return np.log(n_rows) - np.concatenate(found)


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
    entropy = entropies(data)
    while True:
        decreases = _decreases(data, parameters, len(real), advance)
        real.append(decreases[0])
        shadows.append(decreases[1])
        if len(real) < (n_runs or _FEWEST_RUNS):
            continue
        scores = np.array(real) - shadows
        importance, pool = scores.mean(axis=0), _null_pool(scores, np.array(shadows))
        p_value, adjusted = p_values(importance, pool, entropy)
        # A feature above every null value is held back only by the null's size.
        undecided = (importance > -pool.min(initial=0)) & (adjusted > ALPHA)
        undecided |= (adjusted <= ALPHA) & (not has_signal)
        if n_runs or len(real) == MOST_RUNS or not undecided.any():
            return Significance(importance, p_value, adjusted, len(real))


def _null_pool(scores: np.ndarray, shadows: np.ndarray) -> np.ndarray:
    """The scores or, if too few features are noise, each shadow's difference between two runs."""
    used = scores[:, scores.any(axis=0)]
    is_wide = used.shape[1] >= FEWEST_FEATURES and np.mean(used <= 0) >= LEAST_NULL_SHARE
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
