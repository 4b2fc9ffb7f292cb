"""scikit-learn's own checks of an estimator."""

import pytest
from sklearn.base import clone
from sklearn.utils import estimator_checks, get_tags

from skonline import (
    AdaptiveCostClassifier,
    COPAClassifier,
    SparseCWClassifier,
    StreamBoostClassifier,
)

SELECTORS = [
    estimator(**options)
    for estimator in (SparseCWClassifier, AdaptiveCostClassifier)
    for options in ({}, {"max_features": 2}, {"max_features": 2, "solver": "batch"})
]
ESTIMATORS = [
    *SELECTORS,
    AdaptiveCostClassifier(calibrate=True),
    COPAClassifier(),
    COPAClassifier(
        covariance="identity", margin="absolute", class_weight="inverse_square", tune_offsets=False
    ),
    StreamBoostClassifier(),
    StreamBoostClassifier(n_trees=10, calibrate=True),
]


@pytest.fixture(autouse=True)
def _no_stray_warnings():
    """The checks pass odd input on purpose, and judge the warnings themselves."""


def expected_failures(estimator):
    failures = {
        f"check_sample_weight_equivalence_on_{kind}_data": "It reorders the rows."
        for kind in ("dense", "sparse")
    }
    if getattr(estimator, "calibrate", False):
        failures["check_classifiers_train"] = "It ties predict to a probability of ½."
    return failures


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
def test_check_estimator(estimator):
    assert not get_tags(estimator).classifier_tags.poor_score
    results = estimator_checks.check_estimator(
        estimator, expected_failed_checks=expected_failures(estimator), on_skip=None, on_fail=None
    )
    assert {r["check_name"]: r["exception"] for r in results if r["status"] == "failed"} == {}
    assert sum(result["status"] == "passed" for result in results) > 50


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
def test_column_names(estimator):
    name = type(estimator).__name__
    estimator_checks.check_dataframe_column_names_consistency(name, clone(estimator))


# The checks fit on a frame and transform an array, and the other way round.
@pytest.mark.filterwarnings("ignore:X (does not have valid|has) feature names")
@pytest.mark.parametrize("estimator", SELECTORS, ids=repr)
@pytest.mark.parametrize(
    "check",
    [
        estimator_checks.check_get_feature_names_out_error,
        estimator_checks.check_transformer_get_feature_names_out,
        estimator_checks.check_transformer_get_feature_names_out_pandas,
        estimator_checks.check_set_output_transform,
        estimator_checks.check_set_output_transform_pandas,
        estimator_checks.check_set_output_transform_polars,
        estimator_checks.check_global_output_transform_pandas,
        estimator_checks.check_global_set_output_transform_polars,
    ],
)
def test_selector_output(estimator, check):
    check(type(estimator).__name__, clone(estimator))
