"""Names from the user are drawn as they are, in every part of every display."""

import io
from xml.etree import ElementTree

import matplotlib.pyplot as plt
import pytest

from skonline import plot

NAMES = ["f1_$100_to_$500", "_baseline", r"C:\new\$x$", r"\$5", "$", r"$\frac$"]
LINE = [0.0, 1.0]


def drawn(display):
    """Return the texts of the figure as a reader sees them, one line each."""
    image = io.StringIO()
    with plt.rc_context({"svg.fonttype": "none"}):
        display.figure_.savefig(image, format="svg")
    plt.close(display.figure_)
    return [text.text for text in ElementTree.fromstring(image.getvalue()).findall(".//{*}text")]


@pytest.mark.parametrize("parse_math", [True, False])
def test_the_names_of_runs_and_of_their_metric(parse_math):
    with plt.rc_context({"text.parse_math": parse_math}):
        first, later = (dict.fromkeys(names, (LINE, LINE)) for names in (NAMES[:3], NAMES[3:]))
        ax = plot.PrequentialDisplay(curves=first, metric="f1").plot().ax_
        texts = drawn(plot.PrequentialDisplay(curves=later, metric=NAMES[0]).plot(ax))
    assert texts[-len(NAMES) :] == NAMES
    assert f"{NAMES[0]} (cumulative)" in texts


@pytest.mark.parametrize(
    ("kind", "curve", "summary"),
    [
        (plot.StreamingROCDisplay, {"fpr": LINE, "tpr": LINE, "roc_auc": 1}, "AUC"),
        (
            plot.StreamingPRDisplay,
            {"recall": LINE, "precision": LINE, "average_precision": 1},
            "AP",
        ),
    ],
)
def test_the_names_of_curves_on_shared_axes(kind, curve, summary):
    _, ax = plt.subplots()
    for name in NAMES:
        display = kind(**curve, name=name).plot(ax)
    assert drawn(display)[-len(NAMES) :] == [f"{name} ({summary} = 1.000)" for name in NAMES]


@pytest.mark.parametrize("grouped", [False, True])
def test_the_names_of_features_and_classes(grouped):
    display = plot.SelectedFeaturesDisplay(
        feature_names=NAMES,
        importances=range(len(NAMES)),
        favours=NAMES,
        importance_name="$ per $",
        grouped=grouped,
    )
    texts = drawn(display.plot())
    assert [texts.count(name) for name in NAMES] == [2] * len(NAMES)
    assert "$ per $" in texts


def test_the_names_of_members_and_of_their_objective():
    costs, scores = [[1, 1]] * len(NAMES), range(len(NAMES))
    display = plot.CostDisplay(
        costs=costs, scores=scores, best_index=0, objective="$a_b_c$", member_names=NAMES
    )
    assert {*NAMES, "$a_b_c$ (out of sample)"} <= set(drawn(display.plot()))


def test_a_label_for_matplotlib_keeps_its_meaning_there():
    display = plot.PrequentialDisplay(curves={"run": (LINE, LINE)}, metric="f1")
    assert not {"run", "_nolegend_"} & set(drawn(display.plot(label="_nolegend_")))
