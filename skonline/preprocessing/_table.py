"""The encoder of raw tables."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import OneToOneFeatureMixin

from skonline._input.options import check_count
from skonline._input.table import DURATION, NUMBER, TEXT
from skonline._persistence import stored_as
from skonline._solver.locks import excludes_learning
from skonline.preprocessing._base import Encoder
from skonline.preprocessing._table_vocabulary import TableVocabulary

_MOST_CATEGORIES = 1 << 27  # The classifiers take twice as many columns.


@stored_as("skonline.preprocessing")
class TableEncoder(Encoder):
    """Turn a raw table into sparse rows for a linear model, one chunk at a time.

    X is a pandas, polars or Arrow table, a list of dicts or a 2-D array. Each column is read for
    what its cells say, whatever their type:

    - A *number* (or boolean, or duration in seconds) is passed on as it is. One that is very far
      from the rest, such as -999 or infinity, is filled as if missing, and sets the flag "is far
      below" or "is far above".
    - A *category* gets a column of its own when it first arrives, such as "country=NG". Surrounding
      spaces make no difference, nor does letter case unless it has a digit, and 101, 101.0 and
      "0101" are one category. One that has not been learnt gives no entry.
    - Whole numbers with over 32 distinct values, and numbers that come as text, are both.
    - A *date* (or ISO text) becomes the days since the column's first date, up to the last one
      learnt, and a category each for its hour and weekday, on the clock of the column's first time
      zone. A placeholder such as 9999-12-31 is far.
    - In *sentences*, each word gets a column as a category does, such as "body: refund".

    Null, NaN, NaT, empty text and a dict's absent keys are missing, and set the column's flag
    "is missing". A missing number is 0, or the median of its column's first 15 distinct values if
    these lie far from 0. The output's width never changes, and a ``StreamPipeline`` learns the same
    model however the stream is cut into chunks.

    Parameters
    ----------
    categorical : list of str, int or bool, default=None
        Columns that hold categories and nothing else, such as numeric codes: by name, by position
        or as a mask.
    text : list of str, int or bool, default=None
        Columns to read as words, where their values are too short or repeat too often to show it.
    max_categories : int, default=2**15
        The most categories and words, of all columns together, that get a column of their own.
        Later ones are hashed into a quarter as many shared columns, so memory is bounded. A column
        with over a thousand leaves the last eighth to the others, and one whose values never
        repeat, such as a row's own ID, gets a thirty-second (or 512, if that is more).

    Attributes
    ----------
    kinds_ : dict
        Each column's kind: "number", "category", "number and category", "date", "text", or "empty"
        while it has had no value.
    n_features_in_ : int
        The number of columns in X.
    feature_names_in_ : ndarray of shape (`n_features_in_`,)
        Their names, if X had names.
    n_samples_seen_ : int
        The number of rows learnt from.

    See Also
    --------
    TextEncoder : For long texts or large vocabularies, with TF-IDF and pairs of words.

    Examples
    --------
    >>> from skonline.preprocessing import TableEncoder
    >>> encoder = TableEncoder().partial_fit([{"amount": 12.5, "country": "DE"}])
    >>> encoder = encoder.partial_fit([{"amount": 900, "country": "NG"}])
    >>> row = encoder.transform([{"amount": None, "country": " ng"}])
    >>> encoder.get_feature_names_out()[row.indices].tolist()
    ['amount is missing', 'country=NG']
    """

    _vocabulary_class = TableVocabulary

    def __init__(
        self, *, categorical: Any = None, text: Any = None, max_categories: int = 2**15
    ) -> None:
        self.categorical = categorical
        self.text = text
        self.max_categories = max_categories

    def _settings(self) -> dict[str, Any]:
        limit = check_count(self.max_categories, "max_categories", at_least=1)
        if limit > _MOST_CATEGORIES:
            raise ValueError(f"max_categories must be at most 2**27, got {limit!r}.")
        declared = {"categorical": _as_plain(self.categorical), "text": _as_plain(self.text)}
        return {**declared, "max_categories": limit}

    @property
    def kinds_(self) -> dict[str, str]:
        """The kind of each column, by its name."""
        schema = self._fitted().schema
        kinds = [NUMBER if kind == DURATION else kind for kind in schema.kinds]
        for column in schema.texts:
            kinds[column] = TEXT
        return dict(zip(schema.names, kinds, strict=True))

    @property
    def n_features_in_(self) -> int:
        """The number of columns in X."""
        return len(self._fitted().schema.names)

    @property
    def feature_names_in_(self) -> NDArray[np.object_]:
        """The names of X's columns, if it had names."""
        schema = self._fitted().schema
        if not schema.named:
            raise AttributeError("TableEncoder was fitted on columns without names.")
        return np.array(schema.names, object)

    @excludes_learning
    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> NDArray[np.object_]:
        """Name the columns of the output.

        A column that no category has taken yet is "unused_*", and a hashed one is "shared_*".

        Parameters
        ----------
        input_features : array-like of str, default=None
            Names for X's columns. If X had names, these must be the same.

        Returns
        -------
        ndarray of str objects
            Such as "amount", "amount is missing", "country=NG", "sent weekday=Sun" and
            "body: refund".
        """
        vocabulary = self._fitted()
        # The mixin's method checks the given names, and makes up "x0", "x1", ... if there are none.
        return vocabulary.names(OneToOneFeatureMixin.get_feature_names_out(self, input_features))


def _as_plain(columns: Any) -> Any:
    """Return a list of columns in Python's own types. The reader checks it against X."""
    if isinstance(columns, str) or not isinstance(columns, Iterable):
        return columns
    return [entry.item() if isinstance(entry, np.generic) else entry for entry in columns]
