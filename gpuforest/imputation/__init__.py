"""Filling missing cells. Inside, a table is a matrix of floats, with categories as level numbers.

rough       medians and commonest levels
donors      the training rows, and a refill from those of high proximity
completing  the filled cells, back in the user's container
imputer     the estimator, and its rounds
"""

from gpuforest.imputation.imputer import ForestImputer

__all__ = ["ForestImputer"]
