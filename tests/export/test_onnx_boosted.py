import numpy as np
import pandas as pd
import pytest
from boost_cases import combined, messages
from numpy.testing import assert_array_equal
from onnx_runner import assert_same_answers, session_of
from onnxruntime import InferenceSession

from skonline import StreamBoostClassifier
from skonline.export import to_onnx

# Each category, and other ways to write it.
SPELLINGS = {
    "NG": [" ng ", "\tNg\r\n", "\N{NO-BREAK SPACE}nG "],
    "New York": ["NEW YORK "],
    "two\tparts": ["TWO\tPARTS"],
    "Köln": ["KÖLN", "Ko\N{COMBINING DIAERESIS}ln"],
    "MASSSTAB": ["Maßstab"],
    "οδός": ["ΟΔΌΣ"],
    "İzmir": ["İZMIR"],
    "007": ["7", "7.0", "+07."],
    "-0": ["0.00"],
    "1.50": ["1.5", "01.500"],
    "123456789012345678": ["000123456789012345678"],
    "12345678901234567890123": ["0012345678901234567890123"],
    "": ["  ", "\n"],
}
N = 3000


def table(n_classes):
    rng = np.random.default_rng(0)
    place = rng.integers(len(SPELLINGS), size=N)
    times = pd.Series(pd.Timestamp("1969-12-01") + pd.to_timedelta(rng.integers(2000, size=N), "h"))
    amount, code = rng.normal(size=N), rng.integers(30, size=N)
    score = place / 4 + amount + code % 2 + (times.dt.hour < 6) + (times.dt.day_of_week == 6)
    frame = pd.DataFrame(
        {
            "amount": amount + 1e9,
            "label": np.array(list(SPELLINGS))[place],
            "at": times,
            "code": code,
            "empty": np.nan,
        }
    )
    return frame.mask(rng.random(frame.shape) < 0.05), pd.qcut(score, n_classes, labels=False)


def inputs_of(frame):
    inputs = {
        "amount": frame["amount"],
        "label": frame["label"].fillna("").astype(object),
        "at": (frame["at"] - pd.Timestamp(0)).dt.total_seconds(),
        "code": frame["code"].map(lambda code: "" if pd.isna(code) else str(code)).astype(object),
        "empty": frame["empty"],
    }
    return {name: column.to_numpy()[:, None] for name, column in inputs.items()}


@pytest.fixture(scope="module", params=[2, 3])
def fitted(request):
    frame, y = table(request.param)
    model = StreamBoostClassifier(categorical=["code"], n_trees=20, calibrate=True, random_state=0)
    model.fit(frame[:2500], y[:2500]).partial_fit(frame[2500:], y[2500:])
    assert model.feature_importances_[:4].min() > 0
    return model, frame


def test_a_frame_has_an_input_for_each_column(fitted):
    model, frame = fitted
    session = session_of(model)
    assert [each.name for each in session.get_inputs()] == list(frame)
    assert [each.name for each in session.get_outputs()] == ["label_", "scores", "probabilities"]
    for rows in frame, frame[:1], frame[:0], frame[:1].mask(np.ones((1, 5), bool)):
        assert_same_answers(model, rows, inputs_of(rows))
    with pytest.raises(ValueError, match=r"only as digests.*StreamBoostClassifier"):
        to_onnx(model.compact())


def test_categories_are_read_as_the_model_reads_them(fitted):
    model, frame = fitted
    unseen = ["new", "1.25", "8", "two", "1e3", "9" * 400, "New  York"]
    for cell in [*(cell for cells in SPELLINGS.values() for cell in cells), *unseen]:
        rows = frame[:40].assign(label=cell)
        assert_same_answers(model, rows, inputs_of(rows))


@pytest.mark.parametrize("categorical", [None, [1]])
def test_an_array_has_one_input(categorical):
    frame, y = table(2)
    X = frame[["amount", "code", "empty"]].to_numpy() / 2
    model = StreamBoostClassifier(categorical=categorical, n_trees=10, random_state=0).fit(X, y)
    for rows in X, X + 100:
        assert_same_answers(model, rows, {"X": rows})
    with pytest.raises(ValueError, match="linear"):
        to_onnx(model, sparse=True)


@pytest.mark.parametrize("value", [1.0, np.nan])
def test_a_model_too_young_for_trees(value):
    X = np.full((3, 2), value)
    assert_same_answers(StreamBoostClassifier().partial_fit(X, [0, 0, 1], [0, 1]), X, {"X": X})


def as_pandas_holds_it(model, frame):
    types = {"tensor(string)": object, "tensor(double)": float}
    inputs = session_of(model).get_inputs()
    return {each.name: frame[[each.name]].to_numpy(types[each.type]) for each in inputs}


def test_gaps_and_odd_spellings_score_as_in_the_frame_that_was_learnt():
    random = np.random.default_rng(0)
    cells = {
        "word": [
            "金券\u2003",
            "書店",
            "ﬁn",
            "FIN ",
            "Nan",
            "nan",
            "<NA>",
            "ǅ",
            None,
            np.nan,
            pd.NA,
        ],
        "code": ["k7Qb", "k7QB", "2.1", "2.10", " 007", "V45", "1e3", "inf", "TRUE", "٣", None],
        "none": ["None", "some", np.nan],
        "amount": [*map(str, range(-20, 40)), "3.5", "1e2", " 12 ", "#DIV/0!", None],
        "whole": [*range(-20, 40), 0.5, np.inf, 1e30, np.nan],
        "long": [10**17 + k for k in range(40)] + [10**20],
    }
    picks = {name: random.integers(len(each), size=N) for name, each in cells.items()}
    frame = pd.DataFrame(
        {name: pd.Series(cells[name], dtype=object)[k].to_numpy() for name, k in picks.items()},
        dtype=object,
    ).astype({"whole": float})
    frame["band"] = pd.cut(random.random(N), [0, 0.5, 0.75])
    score = sum(random.normal(size=70)[k] for k in picks.values()) + frame["band"].isna()
    model = StreamBoostClassifier(n_trees=30, random_state=0).fit(frame, score > score.median())
    assert model.feature_importances_.min() > 0
    assert_same_answers(model, frame, as_pandas_holds_it(model, frame))


def test_pairs_and_usual_values_are_exported():
    (frame, y), new = combined(8000), combined(700, seed=1)[0]
    model = StreamBoostClassifier(n_trees=20, random_state=0).fit(frame, y)
    assert model._learner.layout.pairs
    assert model._learner.layout.usuals
    new = new.mask(np.random.default_rng(0).random(new.shape) < 0.05)
    new.loc[:20, "product"], new.loc[30:40, "price"], new.loc[50:60, "price"] = "new", np.inf, -5.0
    assert_same_answers(model, new, as_pandas_holds_it(model, new))


def test_a_compact_model_of_whole_numbers_needs_no_text():
    X = np.random.default_rng(0).integers(-100, 100, (N, 2)).astype(float)
    model = StreamBoostClassifier(n_trees=10, random_state=0).fit(X, X[:, 0] % 7 == 0).compact()
    assert_array_equal(assert_same_answers(model, X, {"X": X}), X[:, 0] % 7 == 0)


def test_a_column_of_sentences_is_refused_by_name():
    with pytest.raises(ValueError, match="column 'body' as text"):
        to_onnx(StreamBoostClassifier(n_trees=2).fit(*messages(300)))


def test_trees_see_only_a_block_of_rows_at_a_time():
    X = np.random.default_rng(0).normal(size=(2000, 2))
    model = StreamBoostClassifier(random_state=0).fit(X, X[:, 0] > 1)
    exported = to_onnx(model)
    (scan,) = (node for node in exported.graph.node if node.op_type == "Scan")
    exported.graph.output.add(name=scan.input[0])
    blocks = InferenceSession(exported.SerializeToString()).run([scan.input[0]], {"X": X})[0]
    assert blocks.shape[1] < 300
    assert_same_answers(model, X, {"X": X})
