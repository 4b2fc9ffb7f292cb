"""Hashed words: how many texts each column has occurred in, and which word it stands for."""

import reprlib
from array import array
from collections import defaultdict
from collections.abc import Iterable, Mapping
from itertools import count
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_matrix, issparse
from sklearn.feature_extraction.text import HashingVectorizer
from sklearn.utils import murmurhash3_32

from skonline._input.columns import numbered_names
from skonline._input.frames import as_array, columns_of
from skonline._input.table.codes import spelling
from skonline._input.words import words_of
from skonline.preprocessing._update import Vocabulary

_LONGEST_NAME = 60  # A "word" may be a whole attachment in base 64.
_ARRAYS = ("frequencies", "leaders", "leads")


class Texts(NamedTuple):
    """A chunk of texts, cut into words."""

    words: list[str]  # the distinct ones
    hashes: np.ndarray  # of `words`
    tokens: np.ndarray  # all texts end to end, as positions in `words`
    lengths: np.ndarray  # each text's number of tokens
    counts: csr_matrix  # (n_texts, n_features)

    @property
    def n_rows(self) -> int:
        return len(self.lengths)


class ColumnCounts(NamedTuple):
    """The state of some columns."""

    n_rows: int
    frequencies: np.ndarray
    leaders: np.ndarray
    leads: np.ndarray
    words: dict[int, str]  # of those columns whose word changes


class TextChange(NamedTuple):
    """What some texts add to a `TextVocabulary`."""

    columns: np.ndarray
    before: ColumnCounts
    after: ColumnCounts


class TextVocabulary(Vocabulary):
    """All that a `TextEncoder` has learnt. The arrays are of shape (n_features,).

    Attributes
    ----------
    keeps_marks : bool
        Whether words are found by `words_of`, or else by scikit-learn's pattern.
    frequencies : ndarray
        The number of texts that have had a word in each column.
    leaders, leads : ndarray
        Words that share a column vote on its name (Boyer and Moore's majority vote). These are
        the leading word's hash, and its lead.
    words : dict
        The leading word of each column that has one.
    """

    stored = (*Vocabulary.stored, "keeps_marks", "used")

    def __init__(self, settings: dict[str, Any], keeps_marks: bool = True) -> None:
        super().__init__(settings)
        self.keeps_marks = keeps_marks
        ours = {"tokenizer": words_of, "token_pattern": None, "lowercase": False}
        self.analyze = HashingVectorizer(
            ngram_range=tuple(settings["ngram_range"]), **(ours if keeps_marks else {})
        ).build_analyzer()
        self.frequencies = np.zeros(self.width, np.int64)
        self.leaders = np.zeros(self.width, np.int32)
        self.leads = np.zeros(self.width, np.int64)
        self.words: dict[int, str] = {}

    @property
    def width(self) -> int:
        return self.settings["n_features"]

    def read(self, X: Any, *, learn: bool, weights: np.ndarray | None = None) -> Texts:
        position_of: dict[str, int] = defaultdict(count().__next__)
        positions, ends = array("i"), [0]
        for row, cell in enumerate(_cells(X)):
            positions.extend(map(position_of.__getitem__, self.analyze(_text(cell, row))))
            ends.append(len(positions))
        words, tokens = list(position_of), np.asarray(positions)
        hashes = np.fromiter(map(murmurhash3_32, words), np.int64, len(words))
        entries = np.ones(len(tokens)), self._columns(hashes)[tokens], ends
        counts = csr_matrix(entries, (len(ends) - 1, self.width))
        counts.sum_duplicates()
        return Texts(words, hashes, tokens, np.diff(ends), counts)

    def _columns(self, hashes: np.ndarray) -> np.ndarray:
        return np.abs(hashes) % self.width  # as in HashingVectorizer

    def plan(self, chunk: Texts, rows: np.ndarray) -> TextChange:
        counts, tokens = chunk.counts, chunk.tokens
        if len(rows) < chunk.n_rows:
            chosen = np.isin(np.arange(chunk.n_rows), rows)
            counts, tokens = counts[rows], tokens[chosen.repeat(chunk.lengths)]
        columns, added = np.unique(counts.indices, return_counts=True)
        frequencies = self.frequencies[columns]
        after = ColumnCounts(
            self.n_rows + len(rows), frequencies + added, *self._vote(chunk, tokens, columns)
        )
        words = {column: self.words[column] for column in after.words if column in self.words}
        before = ColumnCounts(
            self.n_rows, frequencies, self.leaders[columns], self.leads[columns], words
        )
        return TextChange(columns, before, after)

    def apply(self, change: TextChange) -> None:
        self._set(change.columns, change.after)

    def undo(self, change: TextChange) -> None:
        for column in change.after.words.keys() - change.before.words.keys():
            del self.words[column]
        self._set(change.columns, change.before)

    def _set(self, columns: np.ndarray, tally: ColumnCounts) -> None:
        self.n_rows, self.frequencies[columns] = tally.n_rows, tally.frequencies
        self.leaders[columns], self.leads[columns] = tally.leaders, tally.leads
        self.words.update(tally.words)

    def _vote(
        self, chunk: Texts, tokens: np.ndarray, columns: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, dict[int, str]]:
        """Return the leaders and leads of `columns` after these tokens, and the changed names."""
        leaders, leads = self.leaders[columns], self.leads[columns]
        slots = columns.searchsorted(self._columns(chunk.hashes))[tokens]
        hashes = chunk.hashes[tokens]
        winners = np.full(len(columns), -1)  # the word that last took the lead, if any did
        vacant = np.flatnonzero(self.frequencies[columns][slots] == 0)
        winners[slots[vacant]] = tokens[vacant]
        leaders[winners >= 0] = chunk.hashes[winners[winners >= 0]]
        # Only where words meet does their order matter.
        contested = np.zeros(len(columns), bool)
        contested[slots[hashes != leaders[slots]]] = True
        in_turn = contested[slots]
        leads += np.bincount(slots[~in_turn], minlength=len(columns))
        leader, lead = leaders.tolist(), leads.tolist()
        turns = (values[in_turn].tolist() for values in (slots, hashes, tokens))
        for slot, hashed, token in zip(*turns, strict=True):
            if not lead[slot]:
                leader[slot], winners[slot] = hashed, token
            lead[slot] += 1 if leader[slot] == hashed else -1
        changed = zip(columns[winners >= 0].tolist(), winners[winners >= 0].tolist(), strict=True)
        names = {column: chunk.words[word][:_LONGEST_NAME] for column, word in changed}
        return np.array(leader, np.int32), np.array(lead, np.int64), names

    def encode(self, chunk: Texts, change: TextChange | None = None) -> csr_matrix:
        counts = chunk.counts
        idf = 1 + np.log((1 + self.n_rows) / (1 + self.frequencies[counts.indices]))
        values = (1 + np.log(counts.data)) * idf
        rows = np.arange(chunk.n_rows).repeat(np.diff(counts.indptr))
        values /= np.sqrt(np.bincount(rows, values**2))[rows]
        return csr_matrix((values, counts.indices, counts.indptr), counts.shape)

    def names(self) -> np.ndarray:
        # No word holds a "#", so none can be taken for a number.
        names = numbered_names("#", self.width)
        names[list(self.words)] = list(self.words.values())
        return names

    def compact(
        self, needed: NDArray[np.bool_], keep_places: bool
    ) -> tuple[Self, NDArray[np.intp]]:
        copy = type(self)(self.settings, self.keeps_marks)
        copy.n_rows, copy.is_compact = self.n_rows, True
        # Every word counts in the length by which a row is divided, but only by its frequency.
        columns = np.flatnonzero(self.frequencies)
        copy.frequencies[columns] = self.frequencies[columns]
        copy.words = {column: word for column, word in self.words.items() if needed[column]}
        return copy, np.arange(self.width)

    @property
    def used(self) -> dict[str, Any]:
        """The state of the columns that have had a word, in their order, for storing."""
        columns = np.flatnonzero(self.frequencies).astype(np.int32)
        arrays = {name: getattr(self, name)[columns] for name in _ARRAYS}
        return {"columns": columns, "words": list(map(self.words.get, columns.tolist())), **arrays}

    @used.setter
    def used(self, used: dict[str, Any]) -> None:
        pairs = zip(used["columns"].tolist(), used["words"], strict=True)
        self.words = {column: word for column, word in pairs if word is not None}
        for name in _ARRAYS:
            getattr(self, name)[used["columns"]] = used[name]


def _cells(X: Any) -> Iterable[Any]:
    """Return one cell for each row, from a column or from a table that has just one."""
    if isinstance(X, str | bytes | Mapping) or issparse(X) or not np.iterable(X):
        raise ValueError(
            f"X must be a list or column of texts, got {type(X).__name__}. One text is [text]."
        )
    shape = getattr(X, "shape", ())
    if len(shape) > 1:
        if shape[1:] != (1,):
            raise ValueError(
                f"X must be one column of texts, but has shape {shape}. Give each column its own "
                "encoder in a ColumnTransformer."
            )
        X = (columns_of(X) or as_array(X).T)[0]
    return as_array(X) if hasattr(X, "__array__") and not np.ma.isMaskedArray(X) else X


def _text(cell: Any, row: int) -> str:
    if type(cell) is str:
        return cell
    try:
        return spelling(cell)  # A CSV reader makes a number of the subject line "404".
    except TypeError:
        raise TypeError(
            f"Row {row} of X is {reprlib.repr(cell)}, but each must be one string, or missing."
        ) from None
