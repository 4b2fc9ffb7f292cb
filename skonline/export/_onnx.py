"""The public entry to ONNX export."""

from typing import TYPE_CHECKING, Any

from skonline import __version__
from skonline._estimators.classifier import Classifier
from skonline._estimators.compact import CompactClassifier
from skonline._input.options import check_flag

if TYPE_CHECKING:
    from onnx import ModelProto


def to_onnx(model: Any, *, sparse: bool = False, locale: str = "C.UTF-8") -> "ModelProto":
    """Convert a fitted classifier to an ONNX model that gives the same scores.

    It needs ``pip install 'skonline[onnx]'``. The result needs only an ONNX runtime.

    A model of numbers has one input, "X", of doubles. A boosted model of a frame has one input of
    shape (n_samples, 1) for each column, under the column's name:

    - a *number* is a double, and NaN if it is missing. So is a column that has had no value yet;
    - a *date* is a double too: the seconds since 1970 on the clock of its own time zone;
    - a *category* is a string, and empty if it is missing. As in the model, letter case,
      surrounding blanks and the zeros around a numeric code make no difference.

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
    compact: Any = model.compact() if hasattr(model, "compact") else model
    graph, sparse = Graph(), check_flag(sparse, "sparse")
    if isinstance(compact, CompactClassifier):
        scores = (sparse_scores if sparse else dense_scores)(graph, compact)
    elif sparse:
        raise ValueError("sparse=True is for linear models: a boosted one takes dense columns.")
    else:
        scores = boosted_scores(graph, compact._model, locale)
    add_outputs(graph, scores, compact.classes_, compact._sigmoids)
    return graph.model(type(model).__name__, __version__)
