"""The life cycle that the encoders share."""

from abc import ABCMeta, abstractmethod
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_matrix
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from skonline._persistence import loading, stamp, unstamp
from skonline._solver.locks import excludes_learning, locks_of
from skonline._solver.storage import export, restore
from skonline.preprocessing._update import Update


class Encoder(  # type: ignore[call-arg]
    TransformerMixin, BaseEstimator, metaclass=ABCMeta, auto_wrap_output_keys=None
):
    """A transformer whose state is a `Vocabulary`, and whose output is always sparse."""

    _vocabulary_class: type[Any]
    _vocabulary: Any

    @abstractmethod
    def _settings(self) -> dict[str, Any]:
        """Check the parameters."""

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return "_vocabulary" in vars(self)

    def _fitted(self) -> Any:
        if not self.__sklearn_is_fitted__():  # Asking first is many times faster.
            check_is_fitted(self)
        return self._vocabulary

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn from scratch. If this fails, the old state stays.

        Parameters
        ----------
        X : table or texts
            The rows, as the class describes them.
        y : ignored
            Accepted for the sake of pipelines.

        Returns
        -------
        self
            The fitted encoder.
        """
        with locks_of(self).learning:
            self._fit(X)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> csr_matrix:
        """Do as `fit` and then `transform`, in one reading of X.

        Parameters
        ----------
        X : table or texts
            The rows, as the class describes them.
        y : ignored
            Accepted for the sake of pipelines.

        Returns
        -------
        csr_matrix of shape (n_samples, n_features_out)
            The encoded rows.
        """
        with locks_of(self).learning:
            return self._fit(X).encoded(as_of_each_row=False)

    def partial_fit(self, X: Any, y: Any = None) -> Self:
        """Learn from more rows. A chunk that is empty or refused changes nothing.

        Parameters
        ----------
        X : table or texts
            The rows, as the class describes them.
        y : ignored
            Accepted for the sake of pipelines.

        Returns
        -------
        self
            The encoder.
        """
        with locks_of(self).learning:
            self._update(X, None).apply(self)
        return self

    def transform(self, X: Any) -> csr_matrix:
        """Encode rows, without learning from them.

        Parameters
        ----------
        X : table or texts
            The rows, as the class describes them.

        Returns
        -------
        csr_matrix of shape (n_samples, n_features_out)
            The encoded rows. The width is the same for the whole stream.
        """
        vocabulary, locks = self._fitted(), locks_of(self)
        chunk = vocabulary.read(X, learn=False)
        with locks.queue, locks.state:
            return vocabulary.encode(chunk)

    def set_output(self, *, transform: str | None = None) -> Self:
        """Do nothing: the output is always sparse, as it is far too wide for a frame.

        Parameters
        ----------
        transform : ignored
            Accepted so that a pipeline's other steps can give frames.

        Returns
        -------
        self
            The encoder.
        """
        return self

    @property
    def _n_features_out(self) -> int:
        return self._fitted().width

    @excludes_learning
    def _compact(
        self, needed: NDArray[np.bool_], keep_places: bool = False
    ) -> tuple[Self, NDArray[np.intp]]:
        """Return a copy that cannot learn, and holds only what some of the output's columns need.

        Parameters
        ----------
        needed : ndarray of shape (n_features_out,)
            Marks the columns that must keep their values. The others may get any.
        keep_places : bool, default=False
            Whether each column must stay where it is, though that tells the order of arrival.

        Returns
        -------
        copy : Encoder
            Its output is as wide as this one's.
        kept : ndarray of shape (n_features_out,)
            For each column of the copy's output, that of this one's.
        """
        copy = clone(self)
        copy._vocabulary, kept = self._fitted().compact(needed, keep_places)
        return copy, kept

    @property
    def n_samples_seen_(self) -> int:
        """The number of rows learnt from."""
        return self._fitted().n_rows

    def _fit(self, X: Any) -> Update:
        update = Update(self._vocabulary_class(self._settings()), X)
        if not update.n_rows:
            raise ValueError("There is nothing to learn from: X has 0 samples.")
        update.apply(self)
        return update

    def _update(self, X: Any, weights: Any) -> Update:
        settings = self._settings()
        vocabulary = vars(self).get("_vocabulary") or self._vocabulary_class(settings)
        if vocabulary.is_compact:
            raise ValueError("This encoder is part of a compact model, and cannot go on learning.")
        for name, value in settings.items():
            if value != vocabulary.settings[name]:
                raise ValueError(
                    f"{name} has changed since learning began, and it shapes the output. Set it "
                    "back to go on, or refit: call fit, or partial_fit on a clone."
                )
        return Update(vocabulary, X, weights)

    @excludes_learning
    def __getstate__(self) -> dict[str, Any]:
        state = dict(vars(self))
        if "_vocabulary" in state:
            state["_vocabulary"] = export(state["_vocabulary"])
        return stamp(state)

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = unstamp(state, self)
        if "_vocabulary" in state:
            with loading(self):
                state["_vocabulary"] = restore(self._vocabulary_class, state["_vocabulary"])
        self.__dict__.update(state)
