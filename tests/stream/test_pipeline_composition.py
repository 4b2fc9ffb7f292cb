"""StreamPipeline around columns and unions, its compact form, and metadata routing."""

import copy
import pickle

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from polars_support import WITH_POLARS_COLUMNS
from scipy import sparse
from sklearn import config_context
from sklearn.base import BaseEstimator, clone
from sklearn.compose import ColumnTransformer
from sklearn.decomposition import PCA
from sklearn.exceptions import NotFittedError, UnsetMetadataPassedError
from sklearn.feature_selection import SelectFromModel
from sklearn.linear_model import SGDClassifier
from sklearn.multiclass import OneVsRestClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import Pipeline, make_union
from sklearn.preprocessing import FunctionTransformer, MaxAbsScaler, StandardScaler
from sklearn.utils.validation import check_is_fitted

from skonline import AdaptiveCostClassifier, SparseCWClassifier
from skonline.plot import SelectedFeaturesDisplay
from skonline.preprocessing import TableEncoder, TextEncoder
from skonline.stream import StreamPipeline, make_stream_pipeline

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

rng = np.random.default_rng(0)
N = 900
FRAME = pd.DataFrame(
    {
        "subject": [
            " ".join(rng.choice(["refinery", *(f"w{n}" for n in range(30))], 4)) for _ in range(N)
        ],
        "country": rng.choice(["DE", "FR", "US", "GB", "IT", "NG"], N),
        "amount": rng.normal(size=N),
        "fee": rng.normal(size=N),
    }
)
Y = (FRAME["subject"].str.contains("refinery") | (FRAME["country"] == "NG")).to_numpy(int)
X = FRAME[["amount", "fee"]].to_numpy()
WEIGHTS = rng.integers(0, 3, N).astype(float)
IN_ORDER = {"sparsecwclassifier__shuffle": False}
FRAMES = [FRAME, pytest.param(pl.DataFrame(FRAME.to_dict("list")), marks=WITH_POLARS_COLUMNS)]
CHUNKS = [slice(0, 3), slice(3, 400), slice(400, N)]


def columns(**options):
    parts = [
        ("text", TextEncoder(n_features=4096), "subject"),
        ("table", TableEncoder(max_categories=16), ["country", "amount"]),
    ]
    return ColumnTransformer(parts, remainder=StandardScaler(), **options)


def learn(model, X=FRAME, **params):
    for rows in CHUNKS:
        model.partial_fit(X[rows], Y[rows], [0, 1], **{k: v[rows] for k, v in params.items()})
    return model


@pytest.mark.parametrize("frame", FRAMES, ids=type)
def test_a_column_transformer_equals_its_parts_run_by_hand(frame):
    model = learn(make_stream_pipeline(columns(n_jobs=1), AdaptiveCostClassifier()), frame)
    parts = [(clone(part), names) for _, part, names in model[0].transformers]
    parts.append((StandardScaler(), ["fee"]))

    def encode(frame):
        return sparse.hstack([part.transform(frame[names]) for part, names in parts], "csr")

    classifier = AdaptiveCostClassifier()
    for rows in CHUNKS:
        for part, names in parts:
            part.partial_fit(FRAME[names][rows])
        classifier.partial_fit(encode(FRAME[rows]), Y[rows], [0, 1])
    expected = classifier.decision_function(encode(FRAME))
    stored = pickle.dumps(model)
    assert b"skonline.stream._" not in stored
    assert_allclose(pickle.loads(stored).decision_function(frame), expected, atol=1e-9)
    assert not hasattr(model[0].transformers[0][1], "n_samples_seen_")


def test_unions_and_nested_pipelines_with_pandas_output():
    inner = make_stream_pipeline(make_union(StandardScaler(), MaxAbsScaler()))
    encode = ColumnTransformer([("both", inner, ["amount", "fee"])])
    model = make_stream_pipeline(encode, GaussianNB()).set_output(transform="pandas")
    batch = clone(encode).fit_transform(FRAME)
    pd.testing.assert_frame_equal(learn(model)[:-1].transform(FRAME), batch)
    assert_array_equal(model[-1].feature_names_in_, batch.columns)


def test_a_part_that_cannot_stream_is_named_and_fitted_once():
    selector = SelectFromModel(SGDClassifier(random_state=0))
    parts = [("a", StandardScaler(), [0]), ("b", PCA(1), [0, 1]), ("c", selector, [0, 1])]
    model = StreamPipeline([("parts", ColumnTransformer(parts)), ("learn", GaussianNB())])
    with pytest.warns(UserWarning, match="first chunk") as caught:
        model.partial_fit(X[:50], Y[:50], [0, 1]).partial_fit(X[50:], Y[50:])
    assert [str(each.message).split()[1] for each in caught] == ["'parts__b'", "'parts__c'"]
    fitted = model[0].named_transformers_
    assert (fitted["a"].n_samples_seen_, fitted["b"].n_samples_) == (N, 50)


def test_a_refused_chunk_changes_no_part_and_copies_no_encoder(monkeypatch):
    model = make_stream_pipeline(columns(), AdaptiveCostClassifier())
    with pytest.raises(ValueError, match="7"):
        model.partial_fit(FRAME[:9], [7] * 9, [0, 1])
    with pytest.raises(NotFittedError):
        check_is_fitted(model[0])
    model.partial_fit(FRAME[:3], Y[:3], [0, 1])
    before, names = model[0].transform(FRAME), model[0].get_feature_names_out()
    for encoder in TableEncoder, TextEncoder:
        monkeypatch.setattr(encoder, "__getstate__", None)
    for labels in [7] * N, []:
        with pytest.raises(ValueError, match=r"7|inconsistent|rows"):
            model.partial_fit(FRAME, labels)
        assert (model[0].transform(FRAME) != before).nnz == 0
        assert_array_equal(model[0].get_feature_names_out(), names)


def test_rows_of_weight_zero_are_as_if_absent():
    weighted, without = (make_stream_pipeline(columns(), AdaptiveCostClassifier()) for _ in "12")
    kept = WEIGHTS > 0
    weighted.partial_fit(FRAME, Y, [0, 1], WEIGHTS)
    without.partial_fit(FRAME[kept], Y[kept], [0, 1], WEIGHTS[kept])
    assert_array_equal(weighted.get_feature_names_out(), without.get_feature_names_out())
    assert_allclose(weighted.decision_function(FRAME), without.decision_function(FRAME), atol=1e-9)


def test_selected_features_have_the_users_names():
    encode = columns(verbose_feature_names_out=False)
    model = learn(make_stream_pipeline(encode, AdaptiveCostClassifier(max_features=4)))
    assert {"country=NG", "refinery"} <= set(model.get_feature_names_out())


@pytest.mark.parametrize("budget", [None, 4])
def test_the_display_shows_the_users_names(budget):
    encode = columns(verbose_feature_names_out=False)
    model = learn(make_stream_pipeline(encode, AdaptiveCostClassifier(max_features=budget)))
    for each in model, model.compact():
        display = SelectedFeaturesDisplay.from_estimator(each, top=None)
        plt.close(display.figure_)
        assert {"country=NG", "refinery"} <= set(display.feature_names[:4])
        assert not any(name.startswith(("#", "unused")) for name in display.feature_names)


def test_a_compact_pipeline_predicts_and_does_not_learn():
    model = learn(make_stream_pipeline(columns(), "passthrough", AdaptiveCostClassifier()))
    compact, expected = model.compact(), model.decision_function(FRAME)
    model.partial_fit(FRAME[:50], 1 - Y[:50])
    for each in compact, pickle.loads(pickle.dumps(compact)), clone(compact).fit(FRAME[:9], Y[:9]):
        assert_allclose(each.decision_function(FRAME), expected, atol=1e-9)
    assert "text__refinery" in compact[:-1].get_feature_names_out()
    assert not hasattr(compact, "partial_fit")
    assert not hasattr(make_stream_pipeline(GaussianNB()), "compact")
    with pytest.raises(NotFittedError):
        clone(model).compact()


def test_classes_may_come_with_an_empty_chunk():
    model = make_stream_pipeline(StandardScaler(), AdaptiveCostClassifier())
    model.partial_fit(X[:0], Y[:0], classes=[0, 1]).partial_fit(X, Y)
    assert model.classes_.tolist() == [0, 1]


@pytest.fixture
def routing():
    with config_context(enable_metadata_routing=True):
        yield


@pytest.mark.usefixtures("routing")
@pytest.mark.parametrize("asks", [True, False])
@pytest.mark.parametrize("request_by", ["steps", "pipeline"])
def test_a_wrapper_routes_weights_to_the_steps_that_ask(request_by, asks):
    scaler, classifier = StandardScaler(), SparseCWClassifier()
    model = make_stream_pipeline(ColumnTransformer([("s", scaler, [0, 1])]), classifier)
    (model if request_by == "pipeline" else classifier).set_partial_fit_request(sample_weight="w")
    if request_by == "steps" or not asks:
        scaler.set_partial_fit_request(sample_weight=asks and "w")
    (fitted,) = OneVsRestClassifier(model).partial_fit(X, Y, [0, 1], w=WEIGHTS).estimators_
    scaled = StandardScaler().fit(X, sample_weight=WEIGHTS if asks else None).transform(X)
    expected = SparseCWClassifier().partial_fit(scaled, Y, [0, 1], WEIGHTS)
    assert_allclose(fitted.decision_function(X), expected.decision_function(scaled), atol=1e-9)


@pytest.mark.usefixtures("routing")
def test_metadata_that_no_step_has_spoken_of_is_refused():
    # From scikit-learn 1.10, its own steps ask for weights unless they are told otherwise.
    scaler = StandardScaler().set_partial_fit_request(sample_weight=None)
    model = make_stream_pipeline(scaler, GaussianNB())
    with pytest.raises(UnsetMetadataPassedError, match=r"StandardScaler\.partial_fit"):
        model.partial_fit(X, Y, [0, 1], WEIGHTS)
    with pytest.raises(TypeError, match="groups"):
        model.partial_fit(X, Y, [0, 1], groups=Y)
    assert model.partial_fit(X, Y, [0, 1])[0].n_samples_seen_ == N


@pytest.mark.usefixtures("routing")
@pytest.mark.parametrize("as_in_1_10", [False, True])
def test_a_validation_set_is_treated_as_by_pipeline(as_in_1_10, monkeypatch):
    class Validating(BaseEstimator):
        def fit(self, X, y, X_val=None):
            self.X_val_ = X_val
            return self

    if as_in_1_10:
        monkeypatch.setitem(Pipeline.__init__.__kwdefaults__, "transform_input", ["X_val"])
    steps = [("scale", StandardScaler()), ("learn", Validating().set_fit_request(X_val=True))]
    theirs = clone(Pipeline(steps)).fit(X + 5, Y, X_val=X)
    ours = clone(StreamPipeline(steps)).fit(X + 5, Y, X_val=X)
    assert_array_equal(ours[-1].X_val_, theirs[-1].X_val_)
    assert ours.transform_input is None


def test_a_shallow_copy_shares_its_steps():
    model = make_stream_pipeline(StandardScaler(), GaussianNB())
    assert copy.copy(model)[0] is model[0]


@pytest.mark.parametrize("n_rows", [0, 100])
def test_a_grown_list_of_classes_reaches_the_classifier(n_rows):
    y = np.where((FRAME["country"] == "FR") & (FRAME.index >= 400), -1, Y)
    model = make_stream_pipeline(columns(), AdaptiveCostClassifier())
    model.partial_fit(FRAME[:400], y[:400], [0, 1])
    with pytest.raises(ValueError, match="classes"):
        model.partial_fit(FRAME[400:], y[400:])
    model.partial_fit(FRAME[400 : 400 + n_rows], y[400 : 400 + n_rows], [-1, 0, 1])
    model.partial_fit(FRAME[400 + n_rows :], y[400 + n_rows :])
    assert model.classes_.tolist() == [-1, 0, 1]
    assert model[0].named_transformers_["text"].n_samples_seen_ == N
    assert (model.predict(FRAME[y == -1]) == -1).mean() > 0.8


@pytest.mark.parametrize("frame", FRAMES, ids=type)
@pytest.mark.parametrize("as_remainder", [False, True])
def test_columns_that_pass_through_do_so_in_every_chunk(frame, as_remainder):
    scaled, passed = ("scale", StandardScaler(), ["amount"]), ("fee", "passthrough", ["fee"])
    if as_remainder:
        step = ColumnTransformer([scaled, ("idle", StandardScaler(), [])], remainder="passthrough")
    else:
        step = ColumnTransformer([scaled, passed], remainder=StandardScaler())
    model = learn(make_stream_pipeline(step, GaussianNB()), frame[["amount", "fee"]])
    assert_allclose(model[-1].theta_[1, 1], FRAME["fee"][Y == 1].mean())
    expected = np.c_[StandardScaler().fit_transform(X)[:, 0], X[:, 1]]
    assert_allclose(model[0].transform(frame[["amount", "fee"]]), expected)


def lengths(texts):
    return texts.str.len().to_numpy()[:, None]


LENGTHS = FunctionTransformer(lengths, feature_names_out=lambda *_: ["length"])


ENCODING = {
    "table": (lambda: [TableEncoder(), MaxAbsScaler()], FRAME.drop(columns="subject")),
    "text": (lambda: [TextEncoder()], FRAME["subject"]),
    "columns": (lambda: [columns(), StandardScaler(with_mean=False)], FRAME),
    "dense columns": (lambda: [columns(sparse_threshold=0)], FRAME),
    "nested": (lambda: [make_stream_pipeline(columns())], FRAME),
    "union": (lambda: [make_union(TextEncoder(), LENGTHS)], FRAME["subject"]),
}


@pytest.mark.parametrize(("make", "rows"), ENCODING.values(), ids=ENCODING)
@pytest.mark.parametrize(("output", "is_global"), [("pandas", True), ("polars", False)])
def test_encoded_rows_are_learnt_and_predicted_under_frame_output(make, rows, output, is_global):
    model = make_stream_pipeline(*make(), SparseCWClassifier())
    streamed, fitted = learn(clone(model), rows), clone(model).set_params(**IN_ORDER).fit(rows, Y)
    expected = [each.decision_function(rows) for each in (streamed, fitted)]
    with config_context(transform_output=output if is_global else "default"):
        model = model if is_global else model.set_output(transform=output)
        streamed = learn(clone(model), rows)
        found = [streamed, model.set_params(**IN_ORDER).fit(rows, Y), streamed.compact()]
        assert_allclose([each.decision_function(rows) for each in found], [*expected, expected[0]])
