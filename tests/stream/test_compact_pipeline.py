"""A compact pipeline gives the same scores, and holds no more of the data than these need."""

import pickle
import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.compose import ColumnTransformer, make_column_transformer
from sklearn.decomposition import TruncatedSVD
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.feature_selection import SelectKBest
from sklearn.frozen import FrozenEstimator
from sklearn.kernel_approximation import RBFSampler
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import FunctionTransformer, Normalizer, OneHotEncoder, StandardScaler

from skonline import SparseCWClassifier
from skonline.preprocessing import TableEncoder, TextEncoder
from skonline.stream import make_stream_pipeline

pytestmark = pytest.mark.filterwarnings("error::UserWarning", "ignore:Features .* are constant")

rng, N = np.random.default_rng(0), 600
CARDS, MAILS = rng.integers(100, 160, N), rng.integers(200, 260, N)
X = pd.DataFrame(
    {
        "card": [f"secret{k}" for k in CARDS],
        "mail": [f"secret{k}" for k in MAILS],
        "amount": rng.normal(size=N),
        "note": [f"secret{a} secret{b}" for a, b in rng.integers(300, 360, (N, 2))],
    }
)
Y = (CARDS == 123) | (MAILS == 234) | X["note"].str.contains("345").to_numpy() | (X["amount"] > 2)
TABLE = ["card", "mail", "amount"]


def table():
    return TableEncoder(max_categories=256)


def text():
    return TextEncoder(n_features=4096)


def both(**options):
    return ColumnTransformer([("table", table(), TABLE), ("text", text(), "note")], **options)


def only(names):
    return make_column_transformer(("passthrough", names)).set_output(transform="pandas")


def amounts(frame):
    return frame[["amount"]].to_numpy()


def frozen_selector():
    return FrozenEstimator(make_pipeline(both(), SparseCWClassifier(max_features=3)).fit(X, Y))


def frozen_parts():
    words = FrozenEstimator(text().fit(X["note"] + " " + X["card"]))
    rest = FrozenEstimator(table().fit(X[["mail", "amount"]]))
    return ColumnTransformer([("a", words, "note"), ("b", words, "card")], remainder=rest)


def foreign(**options):
    return make_column_transformer(
        (OneHotEncoder(**options), ["card", "mail"]),
        (CountVectorizer(), "note"),
        remainder="passthrough",
    )


def union():
    return make_union(make_pipeline(only(TABLE), table()), FunctionTransformer(amounts), both())


def stored_secrets(model):
    return [found.decode() for found in re.findall(rb"secret\d{3}", pickle.dumps(model))]


def fit(steps, max_features, rows=X):
    classifier = SparseCWClassifier(max_features=max_features, random_state=0)
    model = make_stream_pipeline(*steps, classifier).fit(rows, Y)
    expected, compact = model.decision_function(rows), model.compact()
    for each in pickle.loads(pickle.dumps(compact)), clone(compact).fit(rows[:9], Y[:9]), model:
        assert_allclose(each.decision_function(rows), expected, atol=1e-9)
    return model, compact


SPARING = {
    "columns": (lambda: [both(transformer_weights={"text": 2})], 3),
    "scaled": (lambda: [both(), "passthrough", StandardScaler(with_mean=False)], 3),
    "union": (lambda: [union()], 3),
    "nested": (lambda: [make_stream_pipeline(make_pipeline(both()))], 3),
    "frozen": (lambda: [FrozenEstimator(both().fit(X))], 3),
    "frozen parts": (lambda: [frozen_parts()], 3),
    "selector": (lambda: [both(), SelectKBest(k=3)], None),
    "wide selector": (lambda: [both(), SelectKBest(k=50)], 3),
    "our selector": (lambda: [frozen_selector()], None),
    "selector, unknown step": (
        lambda: [both(), SelectKBest(k=3), RBFSampler(random_state=0)],
        None,
    ),
    "scikit-learn's": (lambda: [foreign(drop="first")], 3),
}


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize(("make", "max_features"), SPARING.values(), ids=SPARING)
def test_three_features_keep_three_words_at_most(make, max_features):
    model, compact = fit(make(), max_features)
    assert len(set(stored_secrets(model))) > 100
    assert 0 < len(set(stored_secrets(compact))) <= 3


def test_names_under_pandas_output_hold_no_other_category():
    encode = make_column_transformer((OneHotEncoder(sparse_output=False), ["card", "mail"]))
    _, compact = fit([encode.set_output(transform="pandas")], 2)
    assert set(stored_secrets(compact)) == {"secret123", "secret234"}


def test_numeric_categories_keep_their_type():
    _, compact = fit([OneHotEncoder()], 1, pd.DataFrame({"card": CARDS, "mail": MAILS}))
    assert sum(map(len, compact[0].categories_)) == 2


def test_the_weights_keep_their_names():
    model, compact = fit([both(), StandardScaler(with_mean=False)], None)
    full, small = (
        {n: w for n, w in zip(m[:-1].get_feature_names_out(), m[-1].coef_[0], strict=True) if w}
        for m in (model, compact)
    )
    assert small == pytest.approx(full)


@pytest.mark.parametrize(
    "later",
    [[], [StandardScaler(with_mean=False)], [Normalizer()], [TruncatedSVD(5, random_state=0)]],
    ids=["none", "scaler", "norm", "svd"],
)
def test_neither_the_pickle_nor_the_columns_are_in_order_of_arrival(later):
    _, compact = fit([table(), *later], None, X[TABLE])
    names = [name for name in compact[0].get_feature_names_out() if "secret" in name]
    assert len(names) > 100
    assert_array_equal(names, sorted(names))
    first_stored = list(dict.fromkeys(stored_secrets(compact)))
    assert first_stored == sorted(first_stored)


def test_a_vectorizers_vocabulary_is_sorted():
    _, compact = fit([TfidfVectorizer()], 3, X["note"])
    assert stored_secrets(compact) == sorted(set(" ".join(X["note"]).split()))


def test_a_classifier_that_uses_no_column_keeps_no_word():
    model, _ = fit([foreign(), SelectKBest(k=5)], None)
    model.steps[-1] = "idle", SparseCWClassifier().fit(np.zeros((N, 5)), Y)
    assert not stored_secrets(model.compact())
    assert_allclose(model.compact().decision_function(X), model.decision_function(X))
