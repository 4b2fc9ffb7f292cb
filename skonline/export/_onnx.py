"""The public entry to ONNX export."""

from typing import TYPE_CHECKING, Any

from skonline import __version__
from skonline._estimators.classifier import Classifier
from skonline._estimators.compact import CompactClassifier
from skonline._estimators.stream_boost import StreamBoostClassifier
from skonline._input.options import check_flag

if TYPE_CHECKING:
    from onnx import ModelProto


def to_onnx(model: Any, *, sparse: bool = False, locale: str = "C.UTF-8") -> "ModelProto":
    """Convert a fitted classifier to an ONNX model that gives the same scores.

    It needs ``pip install 'skonline[onnx]'``. The result needs only onnxruntime.

    A model of numbers has one input, "X", of doubles. A boosted model of a frame has one input of
    shape (n_samples, 1) for each column, under the column's name:

    - a column of *numbers* is a double, and NaN if it is missing. So is a column that has had no
      value yet, and a duration, in seconds;
    - a *date* is a double too: the seconds since 1970 on the clock of the column's time zone;
    - a *category* is a string. So are numbers that came as text, and codes of over 15 digits. A
      gap may be empty, or None or NaN as pandas holds it. Each spelling that the model learnt is
      read as the model reads it, and in others letter case and the usual blanks are handled.

    A model with a column of sentences is refused. So is a compact model that has kept categories
    of text only as digests: export the estimator that it came from.

    The outputs are "label", "scores" (as ``decision_function``) and, if the model is calibrated,
    "probabilities". One that a column's name has taken gets a trailing underscore. The graph checks
    no values: where a linear model would refuse NaN, the score may be NaN.

    Parameters
    ----------
    model : classifier
        Any fitted classifier of skonline, or its compact form.
    sparse : bool, default=False
        For a wide linear model: in place of "X", take each row's non-zero entries as "columns"
        (64-bit integers) and "values", both of shape (n_samples, n_entries). Pad short rows with
        values of 0.
    locale : str, default="C.UTF-8"
        The locale in which the runtime puts categories in lower case. It must exist on the machine
        that serves the model: on Windows, use "en-US".

    Returns
    -------
    onnx.ModelProto
        The model. ``onnx.save`` writes it to a file.

    Examples
    --------
    >>> from onnxruntime import InferenceSession
    >>> from sklearn.datasets import load_breast_cancer
    >>> from skonline import AdaptiveCostClassifier
    >>> from skonline.export import to_onnx
    >>> X, y = load_breast_cancer(return_X_y=True)
    >>> model = AdaptiveCostClassifier(pos_label=0, random_state=0).fit(X, y)
    >>> session = InferenceSession(to_onnx(model).SerializeToString())
    >>> labels, scores = session.run(None, {"X": X})
    >>> bool((labels == model.predict(X)).all())
    True
    """
    # Here and not above, so that the package can be imported without the extra.
    from skonline.export._boosted import boosted_scores
    from skonline.export._graph import Graph
    from skonline.export._linear import dense_scores, sparse_scores
    from skonline.export._outputs import add_outputs

    if not isinstance(model, Classifier):
        raise TypeError(
            f"to_onnx takes one of skonline's classifiers, got {type(model).__name__}. Of a "
            "pipeline export the last step, and of a search the best_estimator_."
        )
    model._check_fitted()
    compact: Any = model
    if isinstance(model, StreamBoostClassifier):
        compact = model._compact(with_spellings=True)
    elif hasattr(model, "compact"):
        compact = model.compact()
    graph, sparse = Graph(), check_flag(sparse, "sparse")
    if isinstance(compact, CompactClassifier):
        scores = (sparse_scores if sparse else dense_scores)(graph, compact)
    elif sparse:
        raise ValueError("sparse=True is for linear models: a boosted one takes dense columns.")
    else:
        scores = boosted_scores(graph, compact._schema(), compact._model, locale)
    add_outputs(graph, scores, compact.classes_, compact._sigmoids)
    return graph.model(type(model).__name__, __version__)
