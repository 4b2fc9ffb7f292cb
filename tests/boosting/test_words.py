"""Columns of sentences."""

import pickle

import numpy as np
import pytest
from boost_cases import assert_same_scores, feed, messages, small
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import average_precision_score

from skonline._solver.boosting import features, words

X, Y = messages(3000)
X_NEW, Y_NEW = messages(1500, seed=1)


def quality(model, X=X_NEW, y=Y_NEW):
    return average_precision_score(y, model.decision_function(X))


@pytest.fixture(scope="module")
def model():
    return feed(small(), X, Y)


def test_words_are_learnt_beside_numbers_with_no_set_up(model):
    assert quality(model) > 0.9
    assert model.feature_importances_.argsort().tolist() == [2, 1, 0]
    shares = model.contributions(X_NEW)
    assert_allclose(shares.sum(axis=1), model.decision_function(X_NEW), atol=1e-9)
    has_word = X_NEW["body"].str.contains("refund", na=False).to_numpy(bool)
    assert (shares[has_word, :-1].argmax(axis=1) == 0).mean() > 0.9


def test_a_texts_feature_is_its_score_by_a_plain_learner_of_the_earlier_texts():
    texts, y = X["body"].dropna()[:15].tolist(), np.arange(15) % 3 == 0
    model = small(text=[0]).partial_fit([[text] for text in texts], y, classes=[False, True])
    counts = TfidfVectorizer(use_idf=False, norm=None, sublinear_tf=True).fit_transform(texts)
    counts, expected = counts.toarray(), []
    mean, variance = np.zeros(counts.shape[1] + 1), np.full(counts.shape[1] + 1, words._VARIANCE)
    for row, sign in enumerate(2.0 * y - 1):
        x = counts[row] * (1 + np.log((1 + row) / (1 + (counts[:row] > 0).sum(axis=0))))
        x = np.r_[1.0, x / np.linalg.norm(x)]
        expected.append(mean @ x)
        kappa = 1 / np.sqrt(1 + np.pi / 8 * (spread := variance @ x**2))
        p = expit(kappa * sign * expected[-1])
        beta = kappa**2 * p * (1 - p)
        mean = mean + sign * kappa * (1 - p) * variance * x
        variance = 1 / (1 / variance + beta / (1 - beta * spread) * x**2)
    assert_allclose(model._learner.round["features"][0], expected, atol=1e-6)


def test_chunks_dicts_pickles_and_rows_of_weight_0_change_nothing(model):
    events = X.to_dict("records")
    resumed = pickle.loads(pickle.dumps(feed(small(), events[:120], Y[:120], 1, classes=[0, 1])))
    assert_same_scores(feed(resumed, X[120:], Y[120:], 333), model, X_NEW)
    kept = np.arange(len(Y)) % 4 > 0
    assert_same_scores(feed(small(), X, Y, weights=1.0 * kept), feed(small(), X[kept], Y[kept]), X)
    found = [model.decision_function([event])[0] for event in events[:30]]
    assert_allclose(found, model.decision_function(X[:30]))


def test_the_compact_copy_scores_alike_and_holds_no_word(model):
    stored = pickle.dumps(model.compact())
    assert b"refund" not in stored
    assert b"word1" not in stored
    assert_array_equal(pickle.loads(stored).contributions(X_NEW), model.contributions(X_NEW))


def test_the_parameters_overrule_the_guess():
    glued, new = (each.assign(body=each["body"].str.replace(" ", "/")) for each in (X, X_NEW))
    assert quality(small(text=["body"]).fit(glued, Y), new) > 0.9
    assert quality(small(categorical=["body"]).fit(X, Y)) < 0.6
    with pytest.raises(ValueError, match="text has changed"):
        feed(small(), X[:50], Y[:50]).set_params(text=["body"]).partial_fit(X, Y)


@pytest.mark.parametrize("is_declared", [True, False])
def test_a_third_class_has_words_of_its_own(is_declared):
    def labels(table, y):
        return np.where(table["body"].str.contains(r"\bword[1-9]\b", na=False), 2, y)

    model = small(n_trees=20)
    if not is_declared:
        early, y = messages(2000, seed=2)
        is_known = labels(early, y) < 2
        before = feed(model, early[is_known], y[is_known]).predict(X_NEW)
        model.partial_fit(X[:0], Y[:0], classes=[0, 1, 2])
        assert (model.predict(X_NEW) == before).mean() > 0.98
    assert (feed(model, X, labels(X, Y)).predict(X_NEW) == labels(X_NEW, Y_NEW)).mean() > 0.9


@pytest.mark.parametrize("half_life", [None, 1500])
def test_words_that_change_their_meaning_are_learnt_again(half_life):
    model = feed(small(half_life=half_life, max_samples=3000), *messages(12_000))
    later, y = messages(8000, seed=2)

    def changed(table):
        body = (
            table["body"].str.replace("refund", "#").str.replace(r"word7\b", "refund", regex=True)
        )
        return table.assign(body=body.str.replace("#", "word7"))

    assert quality(model, changed(X_NEW)) < 0.6
    assert quality(feed(model, changed(later), y), changed(X_NEW)) > 0.85


def test_past_the_limit_words_that_never_recur_make_room(monkeypatch):
    monkeypatch.setattr(features, "most_keys", lambda n_classes: 800)
    noisy = X.assign(body=X["body"] + X.index.map(" ticket{0} trace{0}".format))
    model = feed(small(), noisy, Y, 700)
    assert model._learner.maker.words[0].size < 800 + 2 * 512
    assert quality(model) > 0.9
    assert_same_scores(feed(small(), noisy, Y), model, X_NEW)
