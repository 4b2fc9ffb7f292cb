"""The encoder of raw text."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.utils import Tags

from skonline._input.options import check_count
from skonline._input.parameters import MAX_FEATURES
from skonline._persistence import stored_as
from skonline._solver.locks import excludes_learning
from skonline.preprocessing._base import Encoder
from skonline.preprocessing._text_vocabulary import TextVocabulary


@stored_as("skonline.preprocessing")
class TextEncoder(Encoder):
    """Turn strings into hashed TF-IDF rows, one chunk at a time.

    X is a list, a column or a one-column table of strings; a missing cell is an empty text. Words
    are runs of two or more letters, digits or combining marks, in lower case and in Unicode's form
    NFC. They are hashed as by ``HashingVectorizer``, and weighed as by
    ``TfidfTransformer(sublinear_tf=True)``, with the document frequencies of the stream so far.
    Each column remembers its word, so a model's features have names.

    Parameters
    ----------
    ngram_range : (int, int), default=(1, 1)
        The fewest and the most words in a feature: (1, 2) adds pairs of neighbours.
    n_features : int, default=2**20
        The width of the output, which bounds the memory. At most 2**28.

    Attributes
    ----------
    n_samples_seen_ : int
        The number of texts learnt from.

    See Also
    --------
    TableEncoder : For numbers, categories and dates.

    Examples
    --------
    >>> from skonline.preprocessing import TextEncoder
    >>> encoder = TextEncoder().partial_fit(["The refinery is closed", "The port is open"])
    >>> row = encoder.transform(["the refinery"])
    >>> names = encoder.get_feature_names_out()[row.indices]
    >>> sorted(zip(names, row.data.round(2).tolist()))
    [('refinery', 0.81), ('the', 0.58)]
    """

    _vocabulary_class = TextVocabulary

    def __init__(self, *, ngram_range: tuple[int, int] = (1, 1), n_features: int = 2**20) -> None:
        self.ngram_range = ngram_range
        self.n_features = n_features

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = False
        return tags

    def _settings(self) -> dict[str, Any]:
        width = check_count(self.n_features, "n_features", at_least=1)
        if width > MAX_FEATURES:
            raise ValueError(f"n_features must be at most 2**28, got {width!r}.")
        if not isinstance(self.ngram_range, tuple | list) or len(self.ngram_range) != 2:
            raise TypeError(f"ngram_range must be a pair of integers, got {self.ngram_range!r}.")
        fewest = check_count(self.ngram_range[0], "ngram_range[0]", at_least=1)
        most = check_count(self.ngram_range[1], "ngram_range[1]", at_least=fewest)
        return {"ngram_range": [fewest, most], "n_features": width}

    @excludes_learning
    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> NDArray[np.object_]:
        """Name each column of the output after its word.

        Where words share a column, one that outnumbers the others together gives the name. A
        column without a word is "#" and its number, or just "#" if there are over 2**20 columns.

        Parameters
        ----------
        input_features : ignored
            Accepted for the sake of pipelines.

        Returns
        -------
        ndarray of str objects, of shape (n_features,)
            The names.
        """
        return self._fitted().names()


def names_of(transformer: Any, columns: NDArray[np.intp], input_features: Any) -> list[str]:
    """Return ``get_feature_names_out(input_features)[columns]``, without a million other words."""
    if isinstance(transformer, TextEncoder):
        words = transformer._fitted().words
        return [words.get(column, f"#{column}") for column in columns.tolist()]
    return [str(name) for name in transformer.get_feature_names_out(input_features)[columns]]
