"""What a forest says about its training data.

analysis          `Analysis`, which joins the two sets of methods below
context           what they start from, and how results are labelled
importance        the methods on features, from `permutation`, `margins` and `dependence`
proximities       the methods on rows, from `proximity_matrix`, `prototypes` and `scaling`
leaf_index        the factors in which a proximity is kept
unsupervised      the same for real rows among synthetic ones
"""

from gpuforest.analysis.analysis import Analysis

__all__ = ["Analysis"]
