"""Labels of any type come back in that type, and labels that are no classes are refused."""

import enum
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from contract_cases import (
    CASES,
    COPA,
    DEFAULTS,
    ENSEMBLE,
    MIDDLE,
    N_ROWS,
    assert_close,
    assert_same_model,
    every_case,
    over,
    refused,
    unchanged,
)
from scipy import sparse
from sklearn.exceptions import DataConversionWarning, NotFittedError
from sklearn.metrics import f1_score, roc_auc_score

SELF_TUNING = [case for case in CASES if case.has("pos_label")]
BINARY_SELF_TUNING = [case for case in SELF_TUNING if case.n_classes == 2]
Answer = enum.IntEnum("Answer", ["NO", "YES"])
TEXT = ["no", "yes"]

# Two labels in ascending order, their container, and the type that predictions must have.
KINDS = {
    "text": (TEXT, np.array, "<U3"),
    "text in a list": (TEXT, list, "<U3"),
    "text as objects": (TEXT, partial(np.array, dtype=object), object),
    "blank text": (["", " "], list, "<U1"),
    "text ending in NUL": (["a", "a\0"], list, object),
    "booleans": ([False, True], np.array, bool),
    "booleans in a tuple": ([False, True], tuple, bool),
    "booleans as objects": ([False, True], partial(np.array, dtype=object), bool),
    "-1 and 1": ([-1, 1], partial(np.array, dtype="int8"), "int8"),
    "1 and 2": ([1, 2], list, int),
    "big-endian": ([1, 2], partial(np.array, dtype=">i4"), ">i4"),
    "whole floats": ([0.0, 1.0], partial(np.array, dtype="float16"), "float16"),
    "long floats": ([0.0, 1.0], partial(np.array, dtype="longdouble"), "longdouble"),
    "huge identifiers": ([2**63, 2**63 + 1], partial(np.array, dtype="uint64"), "uint64"),
    "of no common type": ([-1, 2**63 + 1], list, object),
    "enumeration": (list(Answer), list, int),
    "nothing masked": ([0, 1], np.ma.array, int),
    "pandas text": (TEXT, partial(pd.Series, dtype="string[pyarrow]"), object),
    "pandas categories": (TEXT, partial(pd.Categorical, categories=["yes", "?", "no"]), object),
    "pandas integer categories": ([3, 5], partial(pd.Series, dtype="category"), int),
    "pandas nullable": ([1, 2], partial(pd.Series, dtype="Int8"), "int8"),
    "pandas booleans": ([False, True], partial(pd.Series, dtype="boolean"), bool),
    "polars booleans": ([False, True], pl.Series, bool),
    "polars enumeration": (TEXT, partial(pl.Series, dtype=pl.Enum(TEXT[::-1])), object),
    "arrow dictionary": (TEXT, lambda y: pa.chunked_array([y]).dictionary_encode(), object),
}


def check_kind(case, labels, container, dtype):
    X, y = case.data()
    y = np.minimum(y, 1)
    expected = case.new().partial_fit(X, y, [0, 1])
    model = case.new()
    if isinstance(weights := case.get("class_weight"), dict):
        model.set_params(class_weight={labels[k]: weight for k, weight in weights.items()})
    # Short chunks take a path of their own.
    for rows in np.split(np.arange(N_ROWS), [3, 4, MIDDLE]):
        model.partial_fit(X[rows], container([labels[k] for k in y[rows]]), container(labels[::-1]))
    assert_same_model(model, expected)
    predictions = [model.predict(X), model.compact().predict(X)]
    for predicted in predictions:
        assert predicted.tolist() == [labels[k] for k in expected.predict(X)]
    predictions.append(model.fit(X, container([labels[k] for k in y])).predict(X))
    assert {predicted.dtype for predicted in predictions} == {np.dtype(dtype)}


@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_of_label(kind):
    for case in DEFAULTS:
        check_kind(case, *KINDS[kind])


@every_case
def test_text_labels_with_each_option(case):
    check_kind(case, *KINDS["text"])


@pytest.mark.parametrize("declare", [set, tuple, iter, pd.Index, lambda c: dict.fromkeys(c).keys()])
def test_classes_in_any_container_and_order(declare):
    case = COPA
    X, y = case.data()
    model = case.new().partial_fit(X[:9], y[:9], declare([2, 0, 1, 0]))
    assert_same_model(model.partial_fit(X[9:], y[9:], declare([1, 2, 0])), case.streamed(X, y))


@pytest.mark.parametrize("column", [np.c_.__getitem__, pd.DataFrame, lambda y: pa.table({"y": y})])
def test_a_column_of_labels_is_taken_with_a_warning(column):
    case = ENSEMBLE
    X, y = case.data()
    with pytest.warns(DataConversionWarning, match="column-vector"):
        assert_same_model(case.new().fit(X, column(y)), case.new().fit(X, y))


@over(BINARY_SELF_TUNING)
def test_the_rare_class_is_positive_by_default(case):
    X, y = case.data()
    words = np.array(["legit", "fraud"])[y]
    assert case.new().partial_fit(X, words, ["fraud", "legit"]).pos_label_ == "fraud"
    assert_same_model(case.new().fit(X, words), case.new(pos_label="fraud").fit(X, words))


@over(BINARY_SELF_TUNING)
def test_pos_label_is_optimised_and_scores_still_point_to_the_second_class(case):
    X, y = case.data()
    words, model = np.array(["legit", "fraud"])[y], case.new(pos_label="fraud")
    for rows in np.split(np.arange(N_ROWS), [MIDDLE]):
        model.partial_fit(X[rows], words[rows], ["legit", "fraud"])
    mirror = case.streamed(X, y)
    scores = model.decision_function(X)
    assert_close(scores, -mirror.decision_function(X))
    if case.is_linear:
        assert_close(model.member_scores_, mirror.member_scores_)
    assert ((model.predict(X) == "legit") == (scores > 0)).all()
    assert f1_score(words, model.predict(X), pos_label="fraud") > 0.5
    if case.get("calibrate"):
        assert_close(model.predict_proba(X), mirror.predict_proba(X)[:, ::-1])


@every_case
def test_classes_are_asked_for_once_and_cannot_be_dropped(case):
    X, y = case.data()
    model = case.new()
    with refused(model, "classes must be passed on the first call"):
        model.partial_fit(X, y)
    with pytest.raises(NotFittedError):
        model.predict(X)
    model.partial_fit(X, y, case.classes).partial_fit(X, y)
    with refused(model, "is not the same as on last call"):
        model.partial_fit(X, y, [*case.classes[1:], 9])


@every_case
def test_chunks_of_one_class_and_rows_of_zeros(case):
    X, y = case.data()
    model = case.new().partial_fit(0 * X[:70], 0 * y[:70], case.classes)
    assert np.isfinite(model.decision_function(X)).all()
    zeros = sparse.csr_array(X.shape) if case.is_linear else 0 * X
    model.partial_fit(X[y == 0], y[y == 0]).partial_fit(zeros, y)
    assert np.isfinite(model.decision_function(X)).all()
    assert model.n_samples_seen_ == 70 + (y == 0).sum() + N_ROWS
    assert list(model.classes_) == list(case.classes)


@every_case
def test_a_class_that_starts_late_is_learnt(case):
    X, y = case.data(4000)
    early = np.flatnonzero(y[:500] != 1)
    model = case.streamed(X[early], y[early], cuts=(100,))
    X_test, y_test = case.data(seed=1)
    model.partial_fit(X[500:], y[500:])
    scores = model.decision_function(X_test)
    # Under 1/n² a late class's first few rows outweigh all that follow.
    floor = 0.7 if case.get("class_weight") == "inverse_square" else 0.85
    assert roc_auc_score(y_test == 1, scores if scores.ndim == 1 else scores[:, 1]) > floor
    assert (model.predict(X_test) == 1).any()


@every_case
def test_an_undeclared_label_is_named_beside_the_known_ones(case):
    X, y = case.data()
    model = case.streamed(X, y)
    y[-1] = 77
    for first in (0, N_ROWS - 2):
        for chunk in (y[first:], y[first:].tolist(), pd.Series(y[first:])):
            with refused(model, r"\[77\].*\[0, 1"):
                model.partial_fit(X[first:], chunk)


def _last(label, container=list):
    return lambda y: container([*y[:-1].tolist(), label])


BAD_LABELS = {
    "None": (_last(None), "None, which is missing.*row 39"),
    "NaN": (_last(np.nan, np.array), "nan, which is missing.*row 39"),
    "infinity": (_last(np.inf), "inf"),
    "pandas NA": (_last(pd.NA, partial(pd.Series, dtype="Int64")), "missing.*row 39"),
    "pandas category": (_last(None, pd.Categorical), "missing.*row 39"),
    "polars null": (_last(None, pl.Series), "missing.*row 39"),
    "arrow null": (_last(None, lambda y: pa.chunked_array([y]).dictionary_encode()), "missing"),
    "masked": (lambda y: np.ma.masked_equal(y, 0), "masked"),
    "mixed": (_last("1"), "mixed types"),
    "continuous": (_last(0.5), "continuous value 0.5.*row 39"),
    "bytes": (lambda y: y.astype("S"), "decode"),
    "dates": (lambda y: y.astype("datetime64[D]"), "no label"),
    "a list": (_last([0, 1]), "one label per row"),
    "two columns": (lambda y: np.c_[y, y], "1d array"),
    "sparse": (lambda y: sparse.csr_array(y[:, None]), "dense"),
    "too few": (lambda y: y[1:], r"inconsistent numbers of samples: \[40, 39\]"),
    "a generator": (iter, "1d array"),
    "none at all": (lambda y: None, "requires y"),
}


@pytest.mark.parametrize("name", BAD_LABELS)
def test_labels_that_are_no_classes(name):
    spoil, message = BAD_LABELS[name]
    for case in DEFAULTS:
        X, y = case.data(40)
        for model in (case.new(), case.streamed(X, y, cuts=(20,))):
            with refused(model, message):
                model.fit(X, spoil(y))
            with refused(model, message):
                model.partial_fit(X, spoil(y), case.classes)


@over(DEFAULTS)
def test_too_few_classes(case):
    X, y = case.data()
    model = case.new()
    with refused(model, "y has 1 class"):
        model.fit(X, 0 * y)
    with refused(model, "classes has 1 class"):
        model.partial_fit(X, 0 * y, [0])


@every_case
def test_an_unknown_pos_label_or_class_weight_key(case):
    X, y = case.data()
    name, value = ("pos_label", "1") if case in SELF_TUNING else ("class_weight", {"1": 2})
    model = case.new(**{name: value})
    message = (
        "pos_label needs two" if case.n_classes > 2 and case in SELF_TUNING else f"{name} is '1'"
    )
    with unchanged(model):
        for learn in (model.fit, partial(model.partial_fit, classes=case.classes)):
            with pytest.raises(ValueError, match=message):
                learn(X, y)
