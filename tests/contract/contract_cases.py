"""The estimators and options that the contract is tested on, and what makes two models equal."""

from ast import literal_eval
from contextlib import contextmanager
from typing import NamedTuple

import joblib
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.base import clone

from skonline import (
    AdaptiveCostClassifier,
    COPAClassifier,
    SparseCWClassifier,
    StreamBoostClassifier,
)
from skonline.metrics import FBeta, RecallAtAlertRate, RecallAtPrecision

N_ROWS, N_FEATURES, BUDGET = 600, 12, 6
NAMES = list("abcdefghijkl")
# Ends inside a round, and between COPA's first two tunings.
MIDDLE = 301

# Each table has every combination of its leading options, which choose the kernels, and all or
# nearly all pairs of values of any two options. A dash leaves the default.
_TABLES = {
    AdaptiveCostClassifier: """
    prior covariance solver budget  classes half_life loss  objective n_costs calibrate threshold
    unit  diagonal   row    -       3       500       -     ap        1       -         -
    -     diagonal   row    columns 3       -         hinge roc_auc   11      True      -
    unit  diagonal   row    groups  3       500       hinge roc_auc   -       True      0.1
    -     diagonal   batch  -       3       -         hinge -         -       -         -
    unit  diagonal   batch  columns 2       -         hinge floor     1       -         -
    -     diagonal   batch  groups  2       -         -     ap        -       True      0.0
    unit  full       row    -       2       500       hinge balanced  11      True      -
    -     full       row    columns 2       500       -     floor     -       -         -
    unit  full       row    groups  2       -         -     f2        1       True      -
    -     full       batch  -       3       500       hinge ap        11      True      -
    unit  full       batch  columns 3       -         -     balanced  1       -         -
    -     full       batch  groups  2       500       -     floor     11      True      -
    unit  diagonal   row    -       3       -         hinge f2        -       True      -
    -     diagonal   row    groups  3       -         -     balanced  -       -         -
    unit  diagonal   batch  columns 2       500       hinge -         11      True      -
    -     full       row    -       2       -         -     roc_auc   1       -         0.0
    unit  full       row    groups  3       500       -     -         1       -         -
    -     full       batch  columns 2       500       -     f2        11      -         -
    -     block      row    -       3       500       -     ap        -       True      -
    -     block      row    columns 2       -         -     -         -       -         -
    -     -          -      -       2       -         -     -         -       -         -
    """,
    SparseCWClassifier: """
    prior covariance solver budget  classes half_life fit_intercept loss  class_weight
    unit  diagonal   row    -       2       500       -             -     balanced
    -     diagonal   row    columns 2       500       False         hinge balanced
    unit  diagonal   row    groups  2       500       -             -     -
    -     diagonal   batch  -       3       500       False         hinge -
    unit  diagonal   batch  columns 3       500       -             hinge by_class
    -     diagonal   batch  groups  3       -         -             hinge balanced
    unit  full       row    -       2       500       False         hinge by_class
    -     full       row    columns 3       -         False         -     -
    unit  full       row    groups  3       -         False         -     by_class
    -     full       batch  -       3       -         -             -     balanced
    unit  full       batch  columns 2       -         False         hinge by_class
    -     full       batch  groups  3       500       -             hinge by_class
    -     block      batch  -       2       500       -             -     balanced
    unit  block      row    -       3       -         False         -     -
    -     -          -      -       2       -         -             -     -
    """,
    COPAClassifier: """
    prior covariance margin   classes half_life fit_intercept average tune_offsets class_weight
    -     identity   absolute 2       -         False         True    True         None
    -     identity   relative 3       -         -             -       True         by_class
    unit  diagonal   absolute 3       -         -             True    True         None
    -     diagonal   relative 2       -         False         True    False        by_class
    unit  full       absolute 3       500       -             -       False        by_class
    -     full       relative 3       500       -             -       False        None
    -     identity   absolute 3       -         False         True    False        inverse_square
    -     identity   relative 2       -         False         True    True         -
    unit  diagonal   absolute 2       500       -             -       True         inverse_square
    -     diagonal   relative 3       -         -             True    True         -
    unit  full       absolute 3       500       False         -       False        -
    -     full       relative 2       -         False         True    True         inverse_square
    -     block      absolute 3       500       -             -       -            -
    -     -          -        3       -         -             -       -            -
    """,
    StreamBoostClassifier: """
    classes half_life objective calibrate threshold
    3       500       ap        True      -
    2       500       alerts    True      -
    2       -         floor     -         -
    3       -         balanced  -         0.1
    2       -         -         -         -
    """,
}
# Boosting is kept small, so that it is quick and its sample overflows.
_SIZES = {
    StreamBoostClassifier: {"n_trees": 12, "max_depth": 4, "learning_rate": 0.4, "max_samples": 500}
}
_OBJECTIVES = {
    "alerts": RecallAtAlertRate(0.2),
    "ap": "average_precision",
    "balanced": "balanced_accuracy",
    "f2": FBeta(2),
    "floor": RecallAtPrecision(0.5),
}


def make_rows(n_rows=N_ROWS, seed=0):
    """Return small integers as floats, many of them 0, and a noisy sum of three columns."""
    random = np.random.RandomState(seed)
    X = random.randint(-3, 4, (n_rows, N_FEATURES)) * (random.rand(n_rows, N_FEATURES) < 0.7)
    X[: n_rows // 3, -1] = 0  # A column that starts late.
    return X.astype(float), X[:, 0] + X[:, 3] - X[:, 4] + random.normal(0, 0.5, n_rows)


def groups_for(n_features):
    """Groups of one, two and three columns, which do not lie side by side."""
    return np.arange(n_features) // 6 * 3 + np.resize([0, 1, 2, 1, 2, 2], n_features)


class Case(NamedTuple):
    name: str
    template: object
    n_classes: int

    def __repr__(self):
        return self.name

    @property
    def classes(self):
        return np.arange(self.n_classes)

    def get(self, parameter):
        return self.template.get_params().get(parameter)

    def has(self, parameter):
        return parameter in self.template.get_params()

    def known(self, **parameters):
        """Return those of these parameters that the estimator takes."""
        return {name: value for name, value in parameters.items() if self.has(name)}

    @property
    def is_linear(self):
        return self.has("covariance")

    @property
    def ignores_units(self):
        return self.get("prior") != "unit" and self.get("covariance") != "identity"

    def new(self, n_features=N_FEATURES, **parameters):
        if self.get("feature_groups") is not None:
            parameters.setdefault("feature_groups", groups_for(n_features))
        return clone(self.template).set_params(**parameters)

    def data(self, n_rows=N_ROWS, seed=0):
        """Return X and y, in which class 0 is the most common."""
        X, signal = make_rows(n_rows, seed)
        return X, (signal > 2.5) + 2 * (signal < -3.5) * (self.n_classes > 2)

    def feed(self, model, X, y, sample_weight=None, cuts=(MIDDLE,)):
        """Pass the rows to `partial_fit`, in chunks that end at `cuts`."""
        for start, stop in zip([0, *cuts], [*cuts, len(y)], strict=True):
            weights = None if sample_weight is None else sample_weight[start:stop]
            model.partial_fit(X[start:stop], y[start:stop], self.classes, weights)
        return model

    def streamed(self, X, y, sample_weight=None, cuts=(MIDDLE,), **parameters):
        return self.feed(self.new(X.shape[1], **parameters), X, y, sample_weight, cuts)


def _parameters(option, word):
    if option == "budget":
        groups = groups_for(N_FEATURES) if word == "groups" else None
        return {"max_features": BUDGET, "feature_groups": groups}
    if word == "by_class":
        return {option: {0: 0.5, 1: 2.0}}
    if option == "objective":
        return {option: _OBJECTIVES.get(word, word)}
    return {option: word if word[0].islower() else literal_eval(word)}


def _cases():
    for kind, table in _TABLES.items():
        header, *lines = (line.split() for line in table.strip().splitlines())
        for line in lines:
            words = {option: word for option, word in zip(header, line, strict=True) if word != "-"}
            name = "-".join([kind.__name__.removesuffix("Classifier"), *words.values()])
            n_classes, estimator = int(words.pop("classes")), kind(random_state=0)
            estimator.set_params(**_SIZES.get(kind, {}))
            for option, word in words.items():
                estimator.set_params(**_parameters(option, word))
            yield Case(name, estimator, n_classes)


CASES = list(_cases())
LINEAR = [case for case in CASES if case.is_linear]
# The last line of each table has the defaults.
DEFAULTS = list({type(case.template): case for case in CASES}.values())
ENSEMBLE, SPARSE_CW, COPA, BOOST = DEFAULTS
# It has every method that reads X, `transform` and `predict_proba` among them.
SELECTOR = Case("selector", ENSEMBLE.new(max_features=BUDGET, calibrate=True), 3)
# For long lists of inputs, which meet only the layer that all options share.
MAIN = [*DEFAULTS, SELECTOR]
MAIN_LINEAR = [case for case in MAIN if case.is_linear]
# For threads, signals and damage: one case for each way in which state is kept between calls.
LEARNERS = [
    *DEFAULTS,
    Case("budget", SELECTOR.new(half_life=500), 3),
    Case("batch", SPARSE_CW.new(solver="batch", covariance="diagonal"), 2),
]


# Groups, and a full covariance without a budget, need state for every column.
HASHABLE = [
    case
    for case in LINEAR
    if case.get("feature_groups") is None
    and (case.get("covariance") != "full" or case.get("max_features"))
]


def spread_out(X, width):
    """Return X as a sparse matrix of this width, with empty columns between its own."""
    narrow = sparse.csr_array(X)
    columns = np.linspace(0, width - 1, X.shape[1]).astype(np.int32)
    return sparse.csr_array((narrow.data, columns[narrow.indices], narrow.indptr), (len(X), width))


def over(cases):
    """Parametrise a test. Most of a case's time goes into compiling kernels of its own."""
    marked = [pytest.param(c, marks=() if c in MAIN else pytest.mark.slow) for c in cases]
    return pytest.mark.parametrize("case", marked, ids=repr)


every_case, linear_cases = over(CASES), over(LINEAR)
main_cases, every_learner = over(MAIN), over(LEARNERS)

_ATTRIBUTES = (
    "coef_",
    "intercept_",
    "n_samples_seen_",
    "feature_importances_",
    "best_index_",
    "threshold_offset_",
    "member_scores_",
)


def started(case, X, y):
    """Return a model that has learnt the first rows, and whose kernels are compiled."""
    model = case.new().partial_fit(X[:300], y[:300], classes=case.classes)
    model.predict(X[:2])
    return model


def resumed(model, X, y):
    """Go on from where a model says that it stands, and return its scores for some rows."""
    start = model.n_samples_seen_
    return np.asarray(model.partial_fit(X[start:], y[start:]).decision_function(X[:50]))


def probe_scores(model):
    """Return the scores of some fixed rows, which no model has learnt."""
    X = np.random.default_rng(0).integers(-3, 4, (40, model.n_features_in_)).astype(float)
    names = getattr(model, "feature_names_in_", None)
    return model.decision_function(X if names is None else pd.DataFrame(X, columns=names))


def differ(first, second):
    return not np.allclose(probe_scores(first), probe_scores(second))


def learnt(model):
    """Return all that a user can see of what a model has learnt."""
    seen = {name: getattr(model, name) for name in _ATTRIBUTES if hasattr(type(model), name)}
    seen["scores"] = probe_scores(model)
    if hasattr(model, "get_support"):
        seen["support"] = model.get_support()
    return seen


def assert_close(found, expected, name=""):
    assert_allclose(found, expected, rtol=1e-9, atol=1e-9, err_msg=name)


def assert_same_model(found, expected):
    found = learnt(found)
    for name, value in learnt(expected).items():
        assert_close(found[name], value, name)


def readers(model):
    """Return each method that takes X alone, of the model and of its compact copy."""
    names = ("predict", "decision_function", "predict_proba", "transform", "contributions")
    owners = (model, model.compact())
    return [getattr(owner, name) for owner in owners for name in names if hasattr(owner, name)]


@contextmanager
def unchanged(*objects):
    before = joblib.hash(objects)
    yield
    assert joblib.hash(objects) == before


@contextmanager
def refused(model, match, error=ValueError):
    """Expect an error that leaves the whole of `model` as it was."""
    with unchanged(model), pytest.raises(error, match=match):
        yield
