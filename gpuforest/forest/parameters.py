"""An estimator's parameters as one typed object, and what the kernels are given of them."""

import copy
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from numbers import Integral
from typing import Any, Self

import numpy as np
from gpuforest_kernels.candidates import Candidates
from gpuforest_kernels.criteria import CRITERIA
from gpuforest_kernels.structures import TreeParameters

from gpuforest.data import Schema
from gpuforest.data.device import to_host
from gpuforest.data.tabulate import column_mask
from gpuforest.forest.checks import check_all, draw_seed
from gpuforest.forest.sampling_plan import SamplingParameters

_UNLIMITED = 2**31 - 1
_IMMUTABLE = {type(None), bool, int, float, str}
FEWEST_AUTO_TREES = 500  #: That n_estimators="auto" grows.


@dataclass(frozen=True, eq=False)
class Parameters:
    """See `RandomForestClassifier`. A default applies if an estimator has no such parameter."""

    criterion: str
    n_estimators: int = 1  # for "auto", the fewest
    max_features: str | int | float | None = None
    feature_weights: Any = None
    always_split: Any = None
    max_depth: int | None = None
    min_samples_split: int | float = 2
    min_samples_leaf: int | float = 1
    min_weight_fraction_leaf: float = 0.0
    max_leaf_nodes: int | None = None
    min_impurity_decrease: float = 0.0
    bootstrap: bool = False
    max_samples: int | float | None = None
    sampling: str | Mapping[Any, int] = "auto"
    class_weight: str | Mapping[Any, float] | None = None
    priors: Any = None
    oob_score: bool | str | Callable[..., float] = False
    voting: str = "soft"
    cutoff: Any = None
    costs: Any = None
    bias_correction: bool = False
    learning_rate: float = 1.0
    prune_on: str = "impurity"
    ccp_alpha: float = 0.0
    one_se: bool = False
    categorical_features: Any = None
    random_state: Any = None  # an integer once `seeded`
    random_cuts: bool = False  # which no user sets: it is what makes extra trees
    limit_draws: bool = True  # see `plan_sampling`; False in the models of format 1
    arguments: Mapping[str, Any] = field(default_factory=dict)  # all that the constructor got

    @classmethod
    def of(cls, arguments: Mapping[str, Any], **fixed: Any) -> Self:
        """From an estimator's `get_params`. Raises ValueError if one is not allowed."""
        check_all(arguments)
        known = {name: arguments[name] for name in arguments.keys() & cls.__dataclass_fields__}
        parameters = cls(**known, **fixed, arguments=arguments).but()
        if parameters.until_settled and parameters.sample.takes_all:
            raise ValueError(
                "n_estimators='auto' needs out-of-bag rows, and here every tree takes every row. "
                "Give a number of trees."
            )
        return parameters

    def seeded(self, seed: int | None = None) -> Self:
        """A deep copy, to keep with a model, with this seed or one drawn from `random_state`."""
        seed = draw_seed(self.random_state) if seed is None else seed
        given = {**self.arguments, "random_state": seed}.items()
        copies = {name: copy.deepcopy(each) for name, each in given if type(each) not in _IMMUTABLE}
        return self.but(**copies | {"random_state": seed})

    def but(self, **changes: Any) -> Self:
        """A copy with these parameters changed."""
        twin = object.__new__(type(self))  # `dataclasses.replace` is a twentieth of a tiny fit
        vars(twin).update(vars(self) | changes, arguments={**self.arguments, **changes})
        if twin.until_settled:
            vars(twin)["n_estimators"] = FEWEST_AUTO_TREES
        return twin

    @property
    def until_settled(self) -> bool:
        """Whether `n_estimators` was given as "auto"."""
        return isinstance(self.arguments.get("n_estimators"), str)

    @property
    def sample(self) -> SamplingParameters:
        return SamplingParameters(self.bootstrap, self.max_samples, self.sampling)

    def mtry(self, n_features: int) -> int:
        """`max_features` as a count."""
        given = self.max_features
        if isinstance(given, str):
            wanted = math.isqrt(n_features) if given == "sqrt" else math.log2(n_features)
        elif given is None or isinstance(given, Integral):
            wanted = n_features if given is None else int(given)
        else:
            wanted = given * n_features
        return max(1, min(int(wanted), n_features))

    def by_feature(self, schema: Schema, columns: Any = slice(None)) -> dict[str, Any]:
        """`feature_weights` and `always_split` for some of the columns, each an array or None."""
        weight = always = None
        if self.feature_weights is not None:
            weight = _feature_weights(self.feature_weights, schema)[columns]
            weight = weight if weight.any() else None  # then all these columns are always split
        if self.always_split is not None:
            always = column_mask("always_split", self.always_split, schema)[columns]
        return {"feature_weights": weight, "always_split": always}

    def for_trees(self, shape: tuple[int, int], schema: Schema, columns: Any) -> TreeParameters:
        """For a table of this shape, which has these `columns` of `schema`."""

        def rows(size: int | float) -> int:
            count = int(size) if isinstance(size, Integral) else math.ceil(size * shape[0])
            return min(count, shape[0] + 1)

        by_feature = self.by_feature(schema, columns).values()
        return TreeParameters(
            criterion=CRITERIA[self.criterion],
            candidates=Candidates.of(self.mtry(shape[1]), shape[1], *by_feature),
            max_depth=min(int(self.max_depth or _UNLIMITED), _UNLIMITED),
            min_samples_split=max(2, rows(self.min_samples_split)),
            min_samples_leaf=rows(self.min_samples_leaf),
            min_impurity_decrease=float(self.min_impurity_decrease),
            random_cuts=self.random_cuts,
            min_weight_fraction_leaf=float(self.min_weight_fraction_leaf),
        )


def _feature_weights(given: Any, schema: Schema) -> np.ndarray:
    """From a number for each column, or a mapping in which the columns not named weigh 1."""
    rule = f"feature_weights must give each of the {schema.n_features:,} features a number from 0"
    weight, columns = np.ones(schema.n_features), list[Any](range(schema.n_features))
    if hasattr(given, "keys"):
        named = dict(given.items())
        column_mask("feature_weights", list(named), schema)  # which refuses an unknown name
        given, columns = list(named.values()), list(map(schema.find, named))
    try:
        weight[columns] = np.array(to_host(given), np.float64).reshape(len(columns))
    except (TypeError, ValueError):
        raise ValueError(f"{rule}, in order or as a mapping from their names.") from None
    if not (np.isfinite(weight).all() and weight.min() >= 0 and weight.any()):
        raise ValueError(f"{rule}, and not all 0.")
    return weight
