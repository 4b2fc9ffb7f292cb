from unicodedata import normalize

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.feature_extraction.text import HashingVectorizer, TfidfTransformer
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

from skonline import AdaptiveCostClassifier
from skonline.preprocessing import TextEncoder

rng = np.random.default_rng(0)
TEXTS = [" ".join(f"W{n}é" for n in rng.zipf(1.4, rng.integers(12))) for _ in range(200)]


@pytest.mark.parametrize("options", [{"n_features": 2**20}, {"n_features": 50}])
@pytest.mark.parametrize("ngram_range", [(1, 1), (1, 2)])
@pytest.mark.parametrize("size", [1, 7, 200])
def test_any_chunks_give_scikit_learns_tf_idf(options, ngram_range, size):
    encoder = TextEncoder(ngram_range=ngram_range, **options)
    for start in range(0, 150, size):
        encoder.partial_fit(TEXTS[:150][start : start + size])
    hasher = HashingVectorizer(ngram_range=ngram_range, alternate_sign=False, norm=None, **options)
    batch = make_pipeline(hasher, TfidfTransformer(sublinear_tf=True)).fit(TEXTS[:150])
    assert abs(encoder.transform(TEXTS) - batch.transform(TEXTS)).max() < 1e-12
    assert encoder.n_samples_seen_ == 150


@pytest.mark.parametrize("size", [1, 7, 200])
def test_names_follow_a_majority_vote_word_by_word(size):
    encoder, hasher = TextEncoder(n_features=50), HashingVectorizer(n_features=50)
    for start in range(0, 200, size):
        encoder.partial_fit(TEXTS[start : start + size])
    names, leads = [f"#{column}" for column in range(50)], [0] * 50
    words = " ".join(TEXTS).lower().split()
    for word, column in zip(words, hasher.transform(words).indices, strict=True):
        names[column] = names[column] if leads[column] else word
        leads[column] += 1 if names[column] == word else -1
    assert encoder.get_feature_names_out().tolist() == names


def test_a_common_word_takes_the_name_from_an_early_typo():
    encoder = TextEncoder(n_features=1).partial_fit(["rfeinery"]).partial_fit(["refinery"] * 2)
    assert encoder.get_feature_names_out().tolist() == ["refinery"]


@pytest.mark.parametrize(
    "container",
    [
        iter,
        pd.Series,
        pl.Series,
        pa.array,
        lambda cells: pa.array(cells).dictionary_encode(),
        lambda cells: pd.Series(cells, dtype="string"),
        lambda cells: np.array(cells, object)[:, None],
        lambda cells: pd.DataFrame({"text": cells}),
        lambda cells: pl.DataFrame({"text": cells}),
        lambda cells: pa.table({"text": cells}),
        lambda cells: [b"win now", np.nan, 404.0],
    ],
)
def test_any_column_with_gaps(container):
    expected = TextEncoder(n_features=64).fit_transform(["win now", "", "404"])
    found = TextEncoder(n_features=64).fit_transform(container(["win now", None, "404"]))
    assert_allclose(found.toarray(), expected.toarray())
    assert_array_equal(found.getnnz(axis=1), [2, 0, 1])


@pytest.mark.parametrize(
    ("X", "message"),
    [
        ("one text", r"\[text\]"),
        (pd.DataFrame({"subject": ["a"], "body": ["b"]}), "ColumnTransformer"),
        (["fine", ["a", "list"]], "Row 1"),
    ],
)
def test_what_is_not_a_column_of_texts_is_refused(X, message):
    with pytest.raises((TypeError, ValueError), match=message):
        TextEncoder().fit(X)


def test_a_search_finds_that_pairs_of_words_matter():
    texts, y = ["dog bites man", "man bites dog"] * 40, [0, 1] * 40
    model = make_pipeline(TextEncoder(n_features=1024), AdaptiveCostClassifier(random_state=0))
    grid = {"textencoder__ngram_range": [(1, 1), (1, 2)]}
    search = GridSearchCV(model, grid, cv=2, scoring="roc_auc").fit(texts, y)
    assert search.cv_results_["mean_test_score"].tolist() == [0.5, 1]


def test_words_keep_their_marks_in_one_form():
    words = ["पैसा", "টাকা", "வெற்றி", "café"]
    encoder = TextEncoder(n_features=2**12)
    rows = encoder.fit_transform([" ".join(words), normalize("NFD", ", ".join(words).upper())])
    assert sorted(encoder.get_feature_names_out()[rows[0].indices]) == sorted(words)
    assert (rows[0] != rows[1]).nnz == 0
