"""The F-score of a stream."""

from skonline._input.options import check_beta
from skonline._input.scores import Label
from skonline._persistence import stored_as
from skonline.metrics._counts import BinaryCounts, ratio


@stored_as("skonline.metrics")
class StreamingFScore(BinaryCounts):
    """The F-beta score of a binary stream, exactly and in constant memory.

    The score is undefined until a row is either positive or predicted to be.

    Parameters
    ----------
    beta : float, default=1.0
        How many times as much recall matters as precision.
    pos_label : int, bool or str, default=1
        The positive class. The stream may hold one other label.

    See Also
    --------
    sklearn.metrics.fbeta_score : The same value, from all rows at once.

    Examples
    --------
    >>> from skonline.metrics import StreamingFScore
    >>> f1 = StreamingFScore(pos_label="fraud")
    >>> f1.update(["fraud", "legit"], ["fraud", "legit"]).get()
    1.0
    >>> f1.update(["fraud", "legit"], ["legit", "fraud"]).get()
    0.5
    """

    _undefined_when = "no row is positive or predicted to be"

    def __init__(self, *, beta: float = 1.0, pos_label: Label = 1) -> None:
        self.beta = check_beta(beta)
        super().__init__(pos_label=pos_label)

    def _value(self) -> float:
        (_, false_alarms), (misses, hits) = self._counts
        weighted_hits = (1 + self.beta**2) * hits
        return ratio(weighted_hits, weighted_hits + self.beta**2 * misses + false_alarms)
