"""The stream tools with skonline's own estimators, and the manual's example on a real file."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.datasets import make_classification
from sklearn.frozen import FrozenEstimator
from sklearn.metrics import f1_score
from sklearn.naive_bayes import GaussianNB
from sklearn.preprocessing import StandardScaler
from sybil import Sybil
from sybil.parsers.myst import PythonCodeBlockParser

from skonline import AdaptiveCostClassifier, COPAClassifier, SparseCWClassifier
from skonline.stream import PrequentialSearchCV, make_stream_pipeline, prequential_validate

GUIDE = Path(__file__).resolve().parents[2] / "docs" / "streams.md"
ESTIMATORS = [AdaptiveCostClassifier, SparseCWClassifier, COPAClassifier]

X, y = make_classification(1000, 8, weights=[0.85], random_state=0)


@pytest.fixture
def csv_example(tmp_path, monkeypatch):
    """Return a function that runs the example on the text of a file, and returns its variables."""
    monkeypatch.chdir(tmp_path)

    def run(text):
        Path("calls.csv").write_text(text, newline="")
        examples = Sybil([PythonCodeBlockParser()]).parse(GUIDE).examples()
        (example,) = (each for each in examples if "checkpoint.joblib" in each.parsed)
        example.evaluate()
        return example.namespace

    yield run
    plt.close("all")


@pytest.fixture
def bank(shared_data):
    return pd.read_csv(shared_data / "raw" / "bank-full.csv")


@pytest.mark.filterwarnings("error::UserWarning")
def test_the_csv_example_resumes_exactly_on_an_untidy_file(csv_example, bank):
    untidy = bank.assign(nothing=None)
    untidy.loc[5::7, "job"] = " " + bank["job"].str.upper() + " "
    untidy.loc[9::500, "marital"] = bank["marital"] + "\n"
    lines = untidy.to_csv(index=False, lineterminator="\r\n").split("\r\n")
    lines[100:100] = ["", "," * len(bank.columns)]
    found = csv_example("\r\n".join(lines))

    assert found["result"].scores["roc_auc"] > 0.85
    assert Path("f1.png").stat().st_size > 0
    resumed, X = found["model"], bank.drop(columns="outcome").assign(nothing=None)
    assert resumed[-1].n_samples_seen_ == 45_211
    unbroken = clone(resumed).partial_fit(X, bank["outcome"], classes=["no", "yes"])
    assert_allclose(resumed.decision_function(X), unbroken.decision_function(X), atol=1e-9)


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize(
    ("spell", "start"),
    [
        (lambda n: f"{n:,}", 0),
        (lambda n: f"{n:,}".replace(",", "."), 0),
        (lambda n: f"{n},5", 0),
        (lambda n: f"{n},5", 1500),
        (lambda n: f"{1 + n % 28}/05/2008", 0),
    ],
)
def test_the_csv_example_names_a_column_that_it_cannot_read(csv_example, bank, spell, start):
    rows = bank[:2000].astype({"balance": object})
    rows.loc[start:, "balance"] = rows["balance"].map(spell)
    with pytest.raises((UserWarning, ValueError), match=r"olumn 'balance'.*read_csv"):
        csv_example(rows.to_csv(index=False))


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_chunks_and_delays_do_not_change_the_final_model(estimator):
    expected = estimator().partial_fit(X, y, classes=[0, 1]).decision_function(X)
    options = {"scoring": "f1", "chunk_size": 130, "delay": 47}
    result = prequential_validate(estimator(), X, y, **options)
    assert_allclose(result.estimator.decision_function(X), expected, atol=1e-9)
    search = PrequentialSearchCV(estimator(), [{}, {}], n_jobs=2, **options).fit(X, y)
    assert_allclose(search.decision_function(X), expected, atol=1e-9)
    assert_allclose(search.cv_results_["mean_test_score"], result.scores["f1"])


def test_scores_are_for_the_estimators_pos_label():
    labels = np.where(y, "fraud", "legit")
    model = make_stream_pipeline(StandardScaler(), AdaptiveCostClassifier(pos_label="fraud"))
    result = prequential_validate(model, X, labels, scoring=["f1", "roc_auc"], chunk_size=500)
    predicted = model.partial_fit(X[:500], labels[:500], ["fraud", "legit"]).predict(X[500:])
    assert result.scores["f1"] == pytest.approx(
        f1_score(labels[500:], predicted, pos_label="fraud")
    )
    assert result.scores["roc_auc"] > 0.8


@pytest.mark.parametrize("estimator", [AdaptiveCostClassifier, SparseCWClassifier])
def test_a_selector_is_a_middle_step_only_while_its_columns_stay(estimator):
    def learn(*steps):
        return make_stream_pipeline(*steps).partial_fit(X, y, classes=[0, 1])

    with pytest.raises(ValueError, match="FrozenEstimator"):
        learn(estimator(max_features=3), GaussianNB())
    assert learn(estimator(), GaussianNB())[-1].n_features_in_ == 8
    selector = learn(estimator(max_features=3))[-1]
    assert learn(FrozenEstimator(selector), GaussianNB())[-1].n_features_in_ == 3
    assert selector.n_samples_seen_ == len(y)


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_a_refused_chunk_is_as_if_never_sent(estimator):
    frame = pd.DataFrame(X, columns=list("abcdefgh"))
    model = make_stream_pipeline(StandardScaler(), estimator()).set_output(transform="pandas")
    untouched = clone(model)
    for rows in [slice(0, 500), slice(500, 1000)]:
        with pytest.raises(ValueError, match="'c'"):
            model.partial_fit(frame[rows].assign(c=np.nan), y[rows], classes=[0, 1])
        for each in (model, untouched):
            each.partial_fit(frame[rows], y[rows], classes=[0, 1])
    assert_allclose(model.decision_function(frame), untouched.decision_function(frame), rtol=0)
