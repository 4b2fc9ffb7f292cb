"""What the metrics and objectives accept, and how they refuse the rest."""

import pickle
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.base import clone

from skonline.metrics import (
    FBeta,
    RecallAtAlertRate,
    RecallAtFPR,
    RecallAtPrecision,
    StreamingConfusionNorm,
    StreamingFScore,
    StreamingPRAUC,
    StreamingROCAUC,
    confusion_norm,
)

BINARY = [StreamingFScore, StreamingROCAUC, StreamingPRAUC]
TRUE, PREDICTED = [1, 0, 1, 0, 0], [1, 1, 0, 0, 0]


@pytest.mark.parametrize(
    ("labels", "container"),
    [
        (["legit", "fraud"], list),
        (["legit", "fraud"], np.array),
        (["legit", "fraud"], partial(pd.Series, dtype="category")),
        (["legit", "fraud"], partial(pd.Series, dtype="string[pyarrow]")),
        (["legit", "fraud"], pl.Series),
        (["legit", "fraud"], partial(pl.Series, dtype=pl.Categorical)),
        ([False, True], partial(pd.Series, dtype="boolean")),
        ([2, 1], partial(pd.Series, dtype="Int64")),
        ([-1.0, 1.0], np.array),
        ([1, 2], pd.DataFrame),
    ],
)
def test_labels_of_any_type_and_container(labels, container):
    y, predicted = (container([labels[i] for i in column]) for column in (TRUE, PREDICTED))
    assert StreamingFScore(pos_label=labels[1]).update(y, predicted).get() == 0.5
    scores = pd.Series([5, 4, 3, 2, 1], dtype="Float32")
    assert StreamingROCAUC(pos_label=labels[1]).update(y, scores).get() == pytest.approx(5 / 6)
    assert confusion_norm(y, predicted) == pytest.approx(0.5)


@pytest.mark.parametrize("kind", [*BINARY, StreamingConfusionNorm])
@pytest.mark.parametrize(
    ("y", "response", "weights", "message"),
    [
        ([0, None], [0, 1], None, "y_true holds None, which is missing"),
        (np.array([0, np.nan]), [0, 1], None, "missing"),
        (pd.Series(["a", None], dtype="string"), [0, 1], None, "missing"),
        (np.ma.array([0, 1], mask=[0, 1]), [0, 1], None, "masked"),
        ([0, 0.5], [0, 1], None, "continuous"),
        ([1, "a"], [0, 1], None, "mixed types"),
        ([[0, 1], [1, 0]], [0, 1], None, "1-D"),
        ([[0, 1], [1]], [0, 1], None, "one label per row"),
        ([0, 1], np.eye(2), None, "1-D"),
        ([0, 1], [0], None, "inconsistent numbers"),
        ([0, 1], [0, np.nan], None, "(?i)y_(pred|score) holds nan"),
        ([0, 1], ["0", "1"], None, "labels|numbers"),
        ([0, 1], [0, 1], [1, -1], "sample_weight.*row 1"),
        ([0, 1], [0, 1], [np.inf, 1], "sample_weight.*row 0"),
        ([0, 1], [0, 1], [1, np.nan], "sample_weight.*row 1"),
        ([0, 1], [0, 1], [1], "sample_weight has 1"),
        ([0, 1], [0, 1], 2.0, "sample_weight must be 1-D"),
    ],
)
def test_a_refused_chunk_leaves_the_metric_as_it_was(kind, y, response, weights, message):
    metric = kind().update([1], [1])
    before = pickle.dumps(metric)
    with pytest.raises(ValueError, match=message):
        metric.update(y, response, weights)
    assert pickle.dumps(metric) == before


@pytest.mark.parametrize("kind", BINARY)
@pytest.mark.parametrize(
    ("chunks", "message"),
    [
        ([["legit"]], "pos_label=1 does not fit"),
        ([[0, 2]], "pos_label=1 does not fit"),
        ([[0], [2]], "pos_label=1 does not fit"),
        ([[0, 1], [1, 2]], "binary"),
    ],
)
def test_labels_must_fit_pos_label_across_chunks(kind, chunks, message):
    def feed(chunk):
        metric.update(chunk, chunk if kind is StreamingFScore else np.ones(len(chunk)))

    metric = kind()
    for chunk in chunks[:-1]:
        feed(chunk)
    with pytest.raises(ValueError, match=message):
        feed(chunks[-1])


def test_scores_are_not_taken_for_predictions():
    with pytest.raises(ValueError, match="y_pred holds the continuous value"):
        StreamingFScore().update([0, 1], [0.2, 0.9])


def test_an_undeclared_label_is_named():
    with pytest.raises(ValueError, match=r"\['c'\].*\['a', 'b'\]"):
        confusion_norm(["a"], ["c"], labels=["a", "b"])


def test_identifiers_are_not_taken_for_classes():
    with pytest.raises(ValueError, match="20000 distinct labels"):
        confusion_norm(np.arange(20_000), np.arange(20_000))


def test_the_callers_arrays_are_neither_changed_nor_kept():
    y, scores, weights = np.array([0, 1, 0]), np.array([-0.0, 1, 2]), np.ones(3)
    metric = StreamingROCAUC().update(y, scores, weights)
    assert np.signbit(scores[0])
    scores[:], weights[:] = 0, 0
    assert metric.update([1], [3]).get() == 0.75


@pytest.mark.parametrize(
    ("kind", "name", "value", "error"),
    [
        (StreamingFScore, "beta", 0, ValueError),
        (StreamingFScore, "pos_label", 0.5, ValueError),
        (StreamingROCAUC, "binning", "even", ValueError),
        (StreamingROCAUC, "n_bins", 1, ValueError),
        (StreamingROCAUC, "n_bins", 10.5, TypeError),
        (StreamingPRAUC, "summation", "simpson", ValueError),
        (StreamingConfusionNorm, "labels", [1, "a"], ValueError),
        (FBeta, "beta", -1, ValueError),
        (FBeta, "beta", np.inf, ValueError),
        (FBeta, "beta", "2", TypeError),
        (RecallAtAlertRate, "rate", 5, ValueError),
        (RecallAtFPR, "rate", 0, ValueError),
        (RecallAtPrecision, "p", 80, ValueError),
        (RecallAtPrecision, "p", np.nan, ValueError),
        (RecallAtPrecision, "p", True, TypeError),
    ],
)
def test_a_bad_parameter_is_named(kind, name, value, error):
    with pytest.raises(error, match=f"^{name} "):
        kind(**{name: value})


def test_repr_shows_the_changed_parameters():
    metric = StreamingPRAUC(n_bins=8, pos_label=np.str_("a"))
    assert repr(metric) == "StreamingPRAUC(n_bins=8, pos_label='a')"


@pytest.mark.parametrize(("kind", "name"), [(FBeta, "beta"), (RecallAtPrecision, "p")])
def test_objectives_are_immutable_values(kind, name):
    objective = kind(np.float32(0.5))
    copies = [kind(0.5), clone(objective, safe=False), pickle.loads(pickle.dumps(objective))]
    assert {objective, *copies} == {objective}
    assert len({objective, kind(0.6), FBeta(0.5), RecallAtPrecision(0.5)}) == 3
    with pytest.raises(AttributeError):
        setattr(objective, name, 0.6)
