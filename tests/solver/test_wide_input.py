"""Very wide input gets its slots as columns are seen, and must give the narrow model."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.base import clone
from solver_cases import assert_same, make_stream

from skonline import AdaptiveCostClassifier, COPAClassifier, SparseCWClassifier

WIDTH = 2**22


@pytest.mark.parametrize(
    "estimator",
    [
        SparseCWClassifier(covariance="diagonal"),
        SparseCWClassifier(covariance="diagonal", solver="batch", half_life=50),
        SparseCWClassifier(covariance="full", max_features=10, solver="batch"),
        AdaptiveCostClassifier(covariance="diagonal", n_costs=11, half_life=50),
        AdaptiveCostClassifier(covariance="diagonal", max_features=10, half_life=50),
        AdaptiveCostClassifier(covariance="full", max_features=10),
        COPAClassifier(covariance="identity", average=True),
        COPAClassifier(covariance="diagonal", margin="relative", half_life=50),
    ],
    ids=repr,
)
def test_empty_columns_change_nothing(estimator):
    X, y, weights = make_stream(n_rows=300, n_features=400, n_classes=3, density=0.03)
    columns, narrow = np.linspace(5, WIDTH - 1, 400).astype(int), sparse.csr_matrix(X)
    wide = sparse.csr_matrix((narrow.data, columns[narrow.indices], narrow.indptr), (300, WIDTH))
    expected, found = (clone(estimator).set_params(batch_size=16) for _ in range(2))
    for rows in np.split(np.arange(250), [1, 30, 100]):
        expected.partial_fit(narrow[rows], y[rows], range(3), weights[rows])
        found.partial_fit(wide[rows], y[rows], range(3), weights[rows])
    assert_same(found.decision_function(wide), expected.decision_function(X))
    assert_array_equal(found.compact().columns_, columns[expected.compact().columns_])
