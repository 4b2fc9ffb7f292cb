"""How time and memory grow with the rows and the width of a stream.

    python benchmarks/scale.py           # rows and widths
    python benchmarks/scale.py --long    # 10⁸ rows, after which the state is checked

The streams are synthetic. Times are CPU seconds in ``partial_fit``. Memory is the most that the
model and its calls had allocated at any moment, as ``tracemalloc`` counts it, in a second run.
"""

import argparse
import pickle
import time
import tracemalloc
from collections.abc import Iterable, Iterator
from itertools import cycle, islice
from typing import Any

import numpy as np
from common import print_table
from scipy import sparse
from sklearn.base import clone
from sklearn.metrics import f1_score

from skonline import AdaptiveCostClassifier, COPAClassifier, SparseCWClassifier
from skonline.metrics import confusion_norm

CHUNK = 10_000
N_COLUMNS, WORDS_PER_ROW = 16, 30

Chunk = tuple[Any, np.ndarray]


def table(random: np.random.Generator, n_rows: int = CHUNK) -> Chunk:
    """Normal columns, of which four matter, and 5% positives."""
    X = random.standard_normal((n_rows, N_COLUMNS))
    return X, (X[:, :4].sum(axis=1) + random.standard_normal(n_rows) > 3.68).astype(np.int64)


def text(random: np.random.Generator, columns: np.ndarray, width: int) -> Chunk:
    """Rows of words drawn evenly from `columns`, of which the first tenth marks the positives."""
    words = random.integers(len(columns), size=(CHUNK, WORDS_PER_ROW))
    starts = np.arange(CHUNK + 1, dtype=np.int32) * WORDS_PER_ROW
    X = sparse.csr_array((np.ones(words.size), columns[words.ravel()], starts), (CHUNK, width))
    X.sum_duplicates()
    return X, ((words < len(columns) // 10).sum(axis=1) > 5).astype(np.int64)


def texts(n_words: int, width: int, n_chunks: int) -> list[Chunk]:
    random = np.random.default_rng(0)
    columns = random.choice(width, n_words, replace=False).astype(np.int32)
    return [text(random, columns, width) for _ in range(n_chunks)]


def learn(model: Any, chunks: Iterable[Chunk]) -> float:
    """Return the CPU seconds that learning took."""
    seconds = 0.0
    for X, y in chunks:
        start = time.process_time()
        model.partial_fit(X, y, classes=[0, 1])
        seconds += time.process_time() - start
    return seconds


def measure(template: Any, chunks: list[Chunk], n_chunks: int) -> tuple[float, float, float]:
    """Return the seconds, the peak in MB and the pickle in MB, for `chunks` over and over."""
    learn(clone(template), chunks[:1])  # Compiles.
    stream = list(islice(cycle(chunks), n_chunks))
    seconds = min(learn(clone(template), stream) for _ in range(3 if n_chunks <= 100 else 1))
    tracemalloc.start()
    learn(model := clone(template), stream)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return seconds, peak / 1e6, len(pickle.dumps(model)) / 1e6


def by_rows() -> Iterator[list[str]]:
    random = np.random.default_rng(0)
    tables, words = [table(random) for _ in range(100)], texts(10**5, 2**24, 100)
    for name, model, chunks in [
        ("Ensemble, table", AdaptiveCostClassifier(), tables),
        ("COPA, table", COPAClassifier(), tables),
        ("Ensemble, text", AdaptiveCostClassifier(), words),
        ("Ensemble, text, `max_features=100`", AdaptiveCostClassifier(max_features=100), words),
    ]:
        (short, short_peak, _), (long, long_peak, _) = (
            measure(model, chunks, n_rows // CHUNK) for n_rows in (10**6, 10**7)
        )
        times = [f"{short:.2f} s", f"{long:.1f} s", f"{long / short:.1f}"]
        yield [name, *times, f"{short_peak:.1f} MB", f"{long_peak:.1f} MB"]


def by_width() -> Iterator[list[str]]:
    for bits, n_words in [(20, 10**4), (24, 10**4), (28, 10**4), (24, 10**5), (24, 10**6)]:
        chunks = texts(n_words, 2**bits, 30)
        seconds, peak, stored = measure(AdaptiveCostClassifier(), chunks, len(chunks))
        index = 4 * 2**bits / 1e6
        sizes = (f"{size:,.1f} MB" for size in (index, peak - index, stored))
        yield [f"{2**bits:,}", f"{n_words:,}", f"{seconds:.2f} s", *sizes]


def variances(model: Any) -> np.ndarray:
    """Return the variances of all members, which users see only through `feature_importances_`."""
    learner = model._model()
    full, diagonal = learner.belief.full, learner.belief.diagonal
    n_lanes = len(learner.class_totals) if isinstance(model, COPAClassifier) else None
    parts = [full.scale[0].reshape(full.n_places, -1)[:, :n_lanes]] if full else []
    if diagonal:
        parts.append(diagonal.variance[1 : learner.state.n_slots])
    return np.concatenate([part.ravel() for part in parts])


def short_texts(random: np.random.Generator, n_rows: int) -> Chunk:
    """Rows of six words, one from each thousand; the first hundred of each mark the positives."""
    words = random.integers(1000, size=(n_rows, 6), dtype=np.int32)
    columns = (words + np.arange(0, 6000, 1000, dtype=np.int32)).ravel()
    starts = np.arange(n_rows + 1, dtype=np.int32) * 6
    X = sparse.csr_array((np.ones(words.size), columns, starts), (n_rows, 6000))
    return X, ((words < 100).sum(axis=1) + random.normal(0, 0.5, n_rows) > 2.2).astype(np.int64)


def long_run(n_rows: int, draw: Any, models: dict[str, Any]) -> Iterator[list[str]]:
    """Learn from rows that never repeat, and check the state against new ones."""
    random = np.random.default_rng(0)
    X_test, y_test = draw(random, 10**6)
    seconds, counts, early = dict.fromkeys(models, 0.0), np.zeros(2, np.int64), {}

    def merit(model: Any) -> float:
        """Return F1 for the ensemble, which tunes for it, else 1 less the confusion norm."""
        if isinstance(model, AdaptiveCostClassifier):
            return f1_score(y_test, model.predict(X_test))
        return 1 - confusion_norm(y_test, model.predict(X_test))

    while counts.sum() < n_rows:
        chunk = draw(random, 10 * CHUNK)
        counts += np.bincount(chunk[1])
        for name, model in models.items():
            seconds[name] += learn(model, [chunk])
            if counts.sum() == n_rows // 100:
                early[name] = merit(model)

    for name, model in models.items():
        least, late = variances(model).min(), merit(model)
        assert model.n_samples_seen_ == n_rows
        assert (model._learner.class_totals == counts).all()
        assert np.isfinite(model.coef_).all()
        assert least > 0
        assert late > early[name] - 0.01
        promised = "–"
        if isinstance(model, AdaptiveCostClassifier):
            promised = f"{model.member_scores_[model.best_index_]:.3f}"
            assert abs(float(promised) - late) < 0.01
        qualities = [f"{early[name]:.3f}", f"{late:.3f}", promised]
        yield [name, f"{seconds[name]:.0f} s", *qualities, f"{least:.1e}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", nargs="?", help="ignored: the streams are synthetic")
    parser.add_argument("--long", action="store_true", help="run 10⁸ rows and check the state")
    if parser.parse_args().long:
        header = ["Model", "Time", "After 10⁶ rows", "After 10⁸", "Own estimate", "Least variance"]
        tables = {
            "Ensemble, table": AdaptiveCostClassifier(),
            "`SparseCWClassifier`, balanced": SparseCWClassifier(class_weight="balanced"),
            "COPA": COPAClassifier(),
        }
        words = {"Ensemble, text (float32)": AdaptiveCostClassifier()}
        print_table(header, [*long_run(10**8, table, tables), *long_run(10**8, short_texts, words)])
        return
    header = ["Stream", "10⁶ rows", "10⁷ rows", "Ratio", "Memory at 10⁶", "Memory at 10⁷"]
    print_table(header, by_rows())
    print_table(["Columns", "Features seen", "Time", "Index", "Other memory", "Pickle"], by_width())


if __name__ == "__main__":
    main()
