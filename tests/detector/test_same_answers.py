"""The answers do not depend on the batches, the container, the spelling, or a restart."""

import copy
import pickle
import threading

import joblib
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from event_logs import (
    DAY,
    START,
    as_json,
    assert_same_answers,
    detector,
    observed,
    payments,
    serve,
)
from sklearn.metrics import roc_auc_score

from skonline import StreamBoostClassifier
from skonline.stream import prequential_validate


def rough(X):
    """Add columns that gain their views late, or are empty at first."""
    random, n = np.random.default_rng(1), len(X)
    return X.assign(
        coupon=np.where(X.index < 10, None, random.choice(["A", "b", None], n)),
        tip=np.where(X.index < 300, np.nan, random.random(n).round(2)),
        branch=X.index // 15,
    )


FORMS = {
    "one dict at a time": lambda X: as_json(X),
    "dicts without nulls, in reverse": lambda X: [
        {key: cell for key, cell in reversed(event.items()) if cell is not None or key == "tip"}
        for event in as_json(X)
    ],
    "lists of dicts": lambda X: [X[k : k + 7].to_dict("records") for k in range(0, len(X), 7)],
    "polars": lambda X: [pl.from_pandas(X[k : k + 300]) for k in range(0, len(X), 300)],
    "arrow": lambda X: [pa.Table.from_pandas(X, preserve_index=False)],
    "other spellings": lambda X: [
        X[:300].astype({"id": str, "card": float}),
        X[300:].astype({"id": float, "card": str, "terminal": "category"}).iloc[:, ::-1],
    ],
}


@pytest.mark.parametrize("form", FORMS)
def test_any_form_of_the_events_gives_the_same_answers(form):
    X, y = payments(900, days=6)
    X, answers = rough(X), []
    for batches in ([X], FORMS[form](X)):
        model = detector(max_alerts=5, label_delay="1D")
        first = batches[0] if isinstance(batches[0], dict) else None
        parts, start = [], 0
        for batch in batches:
            size = 1 if first else len(batch)
            events = [batch] if first else batch
            _, found = model._replay(events, y[start : start + size], [False, True], None, None)
            parts.append(found.values)
            start += size
        answers.append(np.concatenate(parts))
    assert answers[0][:, 2].sum() > 10
    np.testing.assert_allclose(*answers, rtol=1e-9)


def test_the_service_gives_the_risks_of_the_backtest():
    X, y = payments(900, days=6)
    known = X["at"].shift(-3).fillna(X["at"].max())
    options = {"scoring": "f1", "label_time": known, "return_predictions": True}
    backtest = prequential_validate(detector(max_alerts=5), X, y, **options).predictions
    model, answers, unsent = detector(max_alerts=5), [], list(np.flatnonzero(y))
    for event, time in zip(as_json(X), X["at"], strict=True):
        while unsent and known[unsent[0]] < time:
            assert model.label(str(unsent.pop(0)), 1) == 1
        answers.append(model.observe(event))
    answers = pd.concat(map(pd.DataFrame, answers), ignore_index=True).dropna(subset="risk")
    assert answers["id"].tolist() == backtest["row"].tolist()
    np.testing.assert_allclose(answers["risk"], backtest["score"], rtol=1e-9)
    assert answers["alert"].tolist() == backtest["y_pred"].tolist()


def test_a_replay_sorts_its_log_and_may_come_in_pieces(started):
    model, later, _ = started
    X, y = (part[:3000] for part in payments())
    is_tied = X["at"].duplicated(keep=False).to_numpy()
    order = np.argsort(np.where(is_tied, 2, np.random.default_rng(0).random(3000)), kind="stable")
    shuffled, in_pieces = detector().fit(X.iloc[order], y[order]), detector()
    for start in range(0, 3000, 700):
        in_pieces.partial_fit(X[start : start + 700], y[start : start + 700], [False, True])
    for other in (shuffled, in_pieces):
        np.testing.assert_allclose(other.predict_proba(later), model.predict_proba(later))


def test_scoring_is_as_if_the_events_came_next_and_changes_nothing(started):
    model, X, _ = started
    X = X[:300].assign(at=X["at"] + DAY)  # After a gap, and too short for its own rows to settle.
    before = pickle.dumps(model)
    risks, predicted = model.predict_proba(X)[:, 1], model.predict(X)
    np.testing.assert_allclose(model.predict_proba(X[::-1].drop(columns="id"))[::-1, 1], risks)
    np.testing.assert_allclose(model.decision_function(X), np.log(risks / (1 - risks)))
    assert pickle.dumps(model) == before
    answers = model.observe(X, learn=False)
    np.testing.assert_allclose(answers["risk"], risks, rtol=1e-9)
    assert answers["alert"].tolist() == predicted.tolist()


def test_a_repeated_event_gets_its_first_answer_and_is_not_counted(started):
    model, X, _ = started
    clean = observed(copy.deepcopy(model), [X])
    rows = np.repeat(np.arange(len(X)), 2)
    rows[1::2] -= np.random.default_rng(0).integers(0, 50, len(X))
    rows = rows.clip(0)
    twice = X.iloc[rows].assign(id=[str(k) if k % 2 else k for k in X["id"][rows]])
    assert_same_answers(observed(model, [twice[:701], twice[701:]]), clean.iloc[rows])
    assert model.n_samples_seen_ == 4000


def test_an_id_whose_event_has_settled_starts_a_new_event(started):
    model, X, _ = started
    clean = observed(copy.deepcopy(model), [X])
    assert_same_answers(observed(model, [X.assign(id=X["id"] % 500 + 5000)]), clean)


@pytest.mark.parametrize("mmap_mode", [None, "r"])
def test_a_checkpoint_and_redelivery_give_the_unbroken_run(started, tmp_path, mmap_mode):
    model, X, y = started
    model.set_params(max_alerts=6)
    serve(model, X[:300], y[:300])
    model.save(tmp_path / "detector.joblib")
    unbroken = serve(model, X[300:], y[300:])
    resumed = joblib.load(tmp_path / "detector.joblib", mmap_mode=mmap_mode)
    assert_same_answers(serve(resumed, X[200:], y[200:])[100:], unbroken)
    assert b"skonline._" not in (tmp_path / "detector.joblib").read_bytes()


def test_a_failed_save_leaves_the_old_checkpoint(started, tmp_path):
    model, X, _ = started
    model.save(path := tmp_path / "detector.joblib")
    model.observe(X)
    model.note = threading.Lock()
    with pytest.raises(TypeError, match="pickle"):
        model.save(path)
    assert list(tmp_path.iterdir()) == [path]
    assert joblib.load(path).n_samples_seen_ == 3000


def test_a_damaged_checkpoint_is_refused(started):
    state = started[0].__getstate__()
    state["run"]["history"]["states"][3, 2] += 1
    with pytest.raises(ValueError, match="damaged"):
        detector().__setstate__(state)


def test_learning_apart_is_the_same_as_in_line_if_it_keeps_up(started):
    model, X, _ = started
    in_line, answers = observed(copy.deepcopy(model), [X[:300]]), []
    for event in as_json(X[:300]):
        n_learnt = model.estimator_.n_samples_seen_
        answers.append(observed(model, [event], learn=False))
        assert model.estimator_.n_samples_seen_ == n_learnt
        assert model.learn() == model.estimator_.n_samples_seen_ - n_learnt
    assert_same_answers(pd.concat(answers), in_line)


def test_learning_that_is_interrupted_goes_on_where_it_stopped(started, monkeypatch):
    model, X, _ = started
    model.observe(X, learn=False)
    unbroken, partial_fit = copy.deepcopy(model), StreamBoostClassifier.partial_fit

    def interrupted(estimator, table, y, classes):
        head = table._replace(numbers=table.numbers[:5], codes=table.codes[:5])
        partial_fit(estimator, head, y[:5], classes)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(StreamBoostClassifier, "partial_fit", interrupted)
        with pytest.raises(KeyboardInterrupt):
            model.learn()
    model = copy.deepcopy(model)
    assert model.learn() == unbroken.learn()
    later = X[:50].assign(at=X["at"].max(), id=range(50))
    np.testing.assert_allclose(model.predict_proba(later), unbroken.predict_proba(later))


def test_threads_lose_no_event_and_every_pickle_is_whole(started):
    model, X, _ = started
    model.set_params(max_alerts=4)
    events, is_done, copies = iter(as_json(X)), threading.Event(), []

    def observe():
        for event in events:
            assert 0 < model.observe(event, learn=False)["risk"][0] < 1
            model.label(event["id"], event["amount"] > 900)

    def learn():
        while not is_done.wait(0.002):
            model.learn()

    def store():
        while not is_done.wait(0.05):
            copies.append(pickle.dumps(model))

    threads = [threading.Thread(target=job) for job in (observe, observe, learn, store)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
        if thread is threads[1]:
            is_done.set()
    assert model.n_samples_seen_ == 4000
    assert model.periods_["n_alerts"][-4:].max() <= 4
    for each in [model, *map(pickle.loads, copies)]:
        each.learn()
        assert each.estimator_.n_samples_seen_ + len(each._run.waiting) == each.n_samples_seen_


@pytest.mark.parametrize("form", ["zoned", "zoned text", "numbers"])
def test_times_of_any_kind(form):
    X, y = payments(1500, days=10)
    plain = detector().fit(X[:1200], y[:1200]).predict_proba(X[1200:])[:, 1]
    zoned = X["at"].dt.tz_localize("Asia/Tokyo")
    in_utc = zoned.dt.tz_convert("UTC").map(pd.Timestamp.isoformat)
    times = {
        "zoned": zoned,
        "zoned text": in_utc.where(X.index > 0, zoned[0].isoformat()),
        "numbers": (X["at"] - START) / DAY,
    }
    X["at"] = times[form]
    model = detector(label_delay=2 if form == "numbers" else "2D").fit(X[:1200], y[:1200])
    risks = model.predict_proba(X[1200:])[:, 1]
    if form == "numbers":  # They have no hour or weekday, and other half-lives.
        assert roc_auc_score(y[1200:], risks) > roc_auc_score(y[1200:], plain) - 0.1
    else:
        np.testing.assert_allclose(risks, plain, rtol=1e-9)
