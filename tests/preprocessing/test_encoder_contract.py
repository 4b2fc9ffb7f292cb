"""What both encoders promise: scikit-learn's conventions, refusals, storage and threads."""

import pickle
import re
import sys
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import joblib
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn import config_context
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.utils import estimator_checks, estimator_html_repr

from skonline.preprocessing import TableEncoder, TextEncoder


class Case(NamedTuple):
    encoder: Any
    rows: list
    bad_row: Any
    other_params: dict


CASES = {
    "table": Case(
        TableEncoder(max_categories=300),
        [
            {"id": f"k{n * n % 997}", "year": None if n % 9 == 0 else 2000 + n % 7}
            for n in range(600)
        ],
        {"id": "new", "year": "#REF!"},
        {"categorical": ["year"]},
    ),
    "text": Case(
        TextEncoder(n_features=256),
        [f"w{n * n % 997} w{n % 7}" for n in range(600)],
        {"not": "text"},
        {"ngram_range": (1, 2)},
    ),
}


@pytest.fixture(params=CASES)
def case(request):
    return CASES[request.param]._replace(encoder=clone(CASES[request.param].encoder))


def assert_same(first, second, rows):
    assert first.n_samples_seen_ == second.n_samples_seen_
    assert (first.transform(rows) != second.transform(rows)).nnz == 0
    assert first.get_feature_names_out().tolist() == second.get_feature_names_out().tolist()


@estimator_checks.parametrize_with_checks([TableEncoder(max_categories=8)])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    "check",
    [
        "check_dataframe_column_names_consistency",
        "check_get_feature_names_out_error",
        "check_set_output_transform",
        "check_transformer_get_feature_names_out",
        "check_transformer_get_feature_names_out_pandas",
    ],
)
def test_the_checks_that_check_estimator_leaves_out(check):
    getattr(estimator_checks, check)("TableEncoder", TableEncoder(max_categories=8))


@pytest.mark.parametrize(
    "check",
    [
        "check_estimator_cloneable",
        "check_get_feature_names_out_error",
        "check_get_params_invariance",
        "check_no_attributes_set_in_init",
        "check_parameters_default_constructible",
        "check_set_params",
        "check_transformers_unfitted",
    ],
)
def test_the_checks_that_need_no_table_of_numbers(check):
    getattr(estimator_checks, check)("TextEncoder", TextEncoder())


def test_refused_and_empty_chunks_change_nothing(case):
    encoder, rows = case.encoder, case.rows
    with pytest.raises((TypeError, ValueError), match="ow 50"):
        encoder.partial_fit([*rows[:50], case.bad_row])
    with pytest.raises(NotFittedError):
        encoder.partial_fit([]).transform(rows)
    stored = pickle.dumps(encoder.partial_fit(rows[:5]))
    for method in encoder.fit, encoder.partial_fit, encoder.transform:
        with pytest.raises((TypeError, ValueError), match="ow 50"):
            method([*rows[:50], case.bad_row])
    with pytest.raises(ValueError, match="0 samples"):
        encoder.fit([])
    assert encoder.partial_fit([]).transform([]).shape == (0, encoder.transform(rows).shape[1])
    assert pickle.dumps(encoder) == stored


def test_a_parameter_cannot_change_in_mid_stream(case):
    encoder = case.encoder.partial_fit(case.rows).set_params(**case.other_params)
    with pytest.raises(ValueError, match=f"{next(iter(case.other_params))} has changed"):
        encoder.partial_fit(case.rows)
    assert encoder.fit(case.rows[:9]).n_samples_seen_ == 9


@pytest.mark.parametrize(
    "encoder",
    [
        TableEncoder(max_categories=0),
        TableEncoder(max_categories=2**40),
        TableEncoder(categorical="id"),
        TableEncoder(text=["body"]),
        TextEncoder(n_features=2**40),
        TextEncoder(ngram_range=2),
        TextEncoder(ngram_range=(2, 1)),
    ],
    ids=repr,
)
def test_a_bad_parameter_is_named(encoder):
    name = repr(encoder).partition("(")[2].partition("=")[0]
    with pytest.raises((TypeError, ValueError), match=name):
        encoder.fit(CASES["table" if isinstance(encoder, TableEncoder) else "text"].rows)


@pytest.mark.parametrize("n_first", [5, 400])
def test_a_stored_encoder_goes_on_as_the_original(case, n_first, tmp_path):
    encoder, rows = case.encoder.partial_fit(case.rows[:n_first]), case.rows
    assert b"skonline.preprocessing._" not in pickle.dumps(encoder)
    joblib.dump(encoder, tmp_path / "encoder")
    resumed = joblib.load(tmp_path / "encoder", mmap_mode="r").partial_fit(rows[n_first:])
    assert_same(resumed, clone(encoder).fit(rows), rows)


@pytest.mark.parametrize("keep_places", [False, True])
@pytest.mark.parametrize("share", [0.0, 0.3, 1.0])
def test_a_compact_copy_gives_the_needed_columns(case, share, keep_places):
    encoder = case.encoder.fit(case.rows[:400])
    whole = encoder.transform(case.rows).toarray()
    needed = np.random.default_rng(0).random(whole.shape[1]) < share
    copy, kept = encoder._compact(needed, keep_places)
    copy = pickle.loads(pickle.dumps(copy))
    assert sorted(kept) == list(range(len(needed)))
    found = copy.transform(case.rows).toarray()
    assert_array_equal(found[:, needed[kept]], whole[:, kept[needed[kept]]])
    if not share:
        assert not re.search(rb"[kw]\d\d\d", pickle.dumps(copy))
    with pytest.raises(ValueError, match="compact"):
        copy.partial_fit(case.rows)


@pytest.mark.parametrize("output", ["pandas", "polars"])
def test_the_output_is_sparse_whatever_is_asked(case, output):
    with config_context(transform_output=output):
        encoder = case.encoder.set_output(transform=output)
        assert (encoder.fit_transform(case.rows) != encoder.transform(case.rows)).nnz == 0


def test_a_notebook_shows_a_wide_encoder_without_naming_each_column():
    encoder = TextEncoder(n_features=2**21).fit(["one word"])
    assert "TextEncoder" in estimator_html_repr(encoder)
    assert set(encoder.get_feature_names_out()) == {"#", "one", "word"}


def test_threads_lose_no_row_and_see_whole_encoders(case):
    encoder, rows = case.encoder.partial_fit(case.rows[:10]), case.rows

    def work(start):
        encoder.partial_fit(rows[start : start + 10])
        return pickle.loads(pickle.dumps(encoder)).transform(rows[:10]).nnz

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(3) as pool:
            assert min(pool.map(work, range(10, 300, 10))) >= 10
    finally:
        sys.setswitchinterval(interval)
    serial = clone(encoder).fit(rows[:300])
    assert encoder.n_samples_seen_ == 300
    for ours, theirs in zip(
        encoder.transform(rows[:300]), serial.transform(rows[:300]), strict=True
    ):
        assert ours.nnz == theirs.nnz
