"""scikit-learn's own checks of an estimator."""

import pytest
from sklearn.utils import estimator_checks, get_tags

from skonline import StreamBoostClassifier


@pytest.mark.parametrize(
    "options",
    [
        {"n_trees": 10},
        pytest.param({}, marks=pytest.mark.slow),
        pytest.param({"n_trees": 10, "calibrate": True}, marks=pytest.mark.slow),
    ],
    ids=str,
)
def test_check_estimator(options):
    model = StreamBoostClassifier(**options)
    expected = {"check_sample_weight_equivalence_on_dense_data": "It reorders the rows."}
    if model.calibrate:
        expected["check_classifiers_train"] = "It ties predict to a probability of ½."
    assert not get_tags(model).classifier_tags.poor_score
    results = estimator_checks.check_estimator(
        model, expected_failed_checks=expected, on_skip=None, on_fail=None
    )
    assert {r["check_name"]: r["exception"] for r in results if r["status"] == "failed"} == {}
    assert sum(result["status"] == "passed" for result in results) > 50


def test_column_names():
    model = StreamBoostClassifier(n_trees=5)
    estimator_checks.check_dataframe_column_names_consistency(type(model).__name__, model)
