"""The picture of a detector's run."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from event_logs import detector, serve
from sklearn.exceptions import NotFittedError

from skonline.plot import DetectorDisplay


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    plt.close("all")


@pytest.mark.parametrize("n_axes", [None, 1, 3])
def test_the_picture_shows_the_alerts_that_were_given(started, n_axes):
    model, X, y = started
    answers = serve(model.set_params(max_alerts=8), X.assign(**{r"$\bad$": 1}), y)
    alerts = pd.Series(y)[answers["alert"]].groupby(X["at"].dt.floor("D"))
    display = DetectorDisplay.from_estimator(model, ax=n_axes and plt.subplots(n_axes)[1])
    display.figure_.canvas.draw()
    top, middle, bottom = display.axes_
    heights = np.sum([bars.datavalues for bars in top.containers], axis=0)
    assert heights[-5:].tolist() == alerts.size().tolist()
    precision = middle.lines[0].get_ydata()
    np.testing.assert_allclose(precision[-5:-3], alerts.mean()[:2])
    assert np.isnan(precision[-1])
    assert r"\$\bad\$" in [label.get_text() for label in bottom.get_yticklabels()]


def test_only_a_fitted_detector_can_be_drawn():
    with pytest.raises(NotFittedError):
        DetectorDisplay.from_estimator(detector())
    with pytest.raises(TypeError, match="must be a Detector"):
        DetectorDisplay.from_estimator(detector().estimator)
