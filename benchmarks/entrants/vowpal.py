"""Vowpal Wabbit, driven row by row from Python, and by its own loop over its binary cache."""

from collections.abc import Sequence
from functools import cached_property
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from vowpalwabbit import Workspace

from entrants.base import Call, OnePassPeer, non_zeros

# Scores would otherwise be clipped to the labels' range, and tie there.
_ALWAYS = "--quiet --min_prediction -50 --max_prediction 50"


def _workspace(setting: str, **files: Path) -> Workspace:
    options = [word for name, path in files.items() for word in (f"--{name}", str(path))]
    return Workspace(arg_list=[*_ALWAYS.split(), *setting.split(), *options])


def _lines(X: Any, y: np.ndarray) -> list[str]:
    features = (" ".join(f"{j}:{value:.7g}" for j, value in row) for row in non_zeros(X))
    return [f"{2 * label - 1} | {row}" for row, label in zip(features, y, strict=True)]


class _Vowpal(OnePassPeer):
    sparse_grid = (
        "--loss_function logistic",
        "--loss_function logistic --sgd --power_t 0 -l 4",
        "--loss_function hinge --invariant --power_t 0 -l 1",
    )
    dense_grid = (
        "--loss_function logistic -l 2",
        "--loss_function logistic --adaptive --invariant -l 0.5",
        "--loss_function logistic --coin",
    )
    _file_numbers = count()

    @cached_property
    def _folder(self) -> TemporaryDirectory[str]:
        return TemporaryDirectory()

    def _new_file(self) -> Path:
        return Path(self._folder.name) / str(next(self._file_numbers))


class VowpalFromPython(_Vowpal):
    name = "Vowpal Wabbit, from Python"

    def convert(self, X: Any, y: np.ndarray) -> Any:
        return _lines(X, y)

    def test_then_train(self, setting: Any, rows: Any, start: int) -> tuple[Any, np.ndarray]:
        model, scores = _workspace(setting), []
        for i, line in enumerate(rows):
            example = model.parse(line)
            model.learn(example)
            if i >= start:
                scores.append(example.get_simplelabel_prediction())
            model.finish_example(example)
        return model, np.array(scores)

    def fit_once(self, rows: Any) -> None:
        self.test_then_train(self.setting, rows, start=len(rows))

    def scores(self, rows: Any) -> np.ndarray:
        return np.array([self.model.predict(line) for line in rows])

    def single_rows(self, rows: Any) -> Sequence[Any]:
        return rows

    def one_row_calls(self) -> dict[str, Call]:
        return {"predict": self.model.predict, "learn": self.model.learn}

    def n_bytes(self) -> int:
        self.model.save(saved := self._new_file())
        return saved.stat().st_size


class VowpalFromCache(_Vowpal):
    """Its rows and its model are files."""

    name = "Vowpal Wabbit, from its cache"

    def _run(self, setting: str, **files: Path) -> None:
        # It is "--passes" that makes the Python package run the native loop.
        _workspace(f"{setting} --passes 1", **files).finish()

    def convert(self, X: Any, y: np.ndarray) -> Any:
        text, cache = self._new_file(), self._new_file()
        text.write_text("\n".join(_lines(X, y)) + "\n")
        self._run("--noop", data=text, cache_file=cache)
        text.unlink()
        return cache

    def test_then_train(self, setting: Any, rows: Any, start: int) -> tuple[Any, np.ndarray]:
        model, scores = self._new_file(), self._new_file()
        self._run(setting, cache_file=rows, final_regressor=model, predictions=scores)
        return model, np.loadtxt(scores, skiprows=start)

    def fit_once(self, rows: Any) -> None:
        self._run(self.setting, cache_file=rows)

    def scores(self, rows: Any) -> np.ndarray:
        scores = self._new_file()
        self._run("--testonly", cache_file=rows, initial_regressor=self.model, predictions=scores)
        return np.loadtxt(scores)

    def single_rows(self, rows: Any) -> Sequence[Any]:
        return []

    def one_row_calls(self) -> dict[str, Call]:
        return {}

    def n_bytes(self) -> int:
        return self.model.stat().st_size
