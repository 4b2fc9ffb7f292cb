"""Legends that show every name as it is, and placing them and notes so as to hide no curve."""

from collections.abc import Iterable
from functools import partial
from typing import TYPE_CHECKING, Any, Final

import numpy as np
from numpy.typing import ArrayLike

from skonline.plot._common import literal, with_defaults

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.legend import Legend
    from matplotlib.lines import Line2D
    from matplotlib.text import Annotation
    from matplotlib.transforms import Bbox

# These group IDs let a later display on the same axes find what an earlier one has drawn.
_NAMED_LINE, _NOTE = "skonline-line", "skonline-note"
_GAP = 6  # in points
# Offsets in gaps: the four corners, and then the same a little further up or down.
_SIDES = [(across, up * far) for far in (1, 3) for across in (1, -1) for up in (1, -1)]
_CORNERS: Final = ("lower right", "lower left", "upper right", "upper left")


def plot_named(
    ax: "Axes", x: ArrayLike, y: ArrayLike, name: object, style: dict[str, Any]
) -> "Line2D":
    """Draw a line that `legend_handles` lists under `name`, unless `style` has its own label."""
    if "label" not in style and (label := literal(name)):
        style = with_defaults(style, label=label, gid=_NAMED_LINE)
    return ax.plot(x, y, **style)[0]


def legend_handles(ax: "Axes") -> list[Any]:
    """Return what the legend lists. matplotlib alone leaves out names that start with "_"."""
    listed, _ = ax.get_legend_handles_labels()
    lines = [line for line in ax.lines if line in listed or line.get_gid() == _NAMED_LINE]
    return lines + [handle for handle in listed if handle not in lines]


def add_legend(
    ax: "Axes", handles: list[Any], labels: Iterable[str] | None = None, **options: Any
) -> "Legend":
    """Add a legend of `handles`, under `labels` or their own, even if these start with "_"."""
    legend = ax.legend(handles, [" "] * len(handles), **options)
    labels = [handle.get_label() for handle in handles] if labels is None else labels
    for text, label in zip(legend.get_texts(), labels, strict=True):
        text.set_text(label)
    return legend


def add_note(ax: "Axes", text: str, point: tuple[float, float], colour: Any) -> None:
    """Write beside a point. `arrange` picks the side."""
    from matplotlib.patheffects import withStroke

    note = ax.annotate(text, point, (0, 0), textcoords="offset points", annotation_clip=False)
    note.set(color=colour, fontsize="small", gid=_NOTE, in_layout=False)
    # Where no side is free, an outline keeps the note legible on a curve.
    note.set_path_effects([withStroke(linewidth=3, foreground="white")])


def arrange(ax: "Axes", handles: list[Any]) -> None:
    """Place the legend and all notes on axes from 0 to 1. A new curve may cross the old places."""
    from matplotlib.text import Annotation

    notes = [text for text in ax.texts if isinstance(text, Annotation) and text.get_gid() == _NOTE]
    ax.apply_aspect()
    taken = _place_notes(ax, notes)
    legend = add_legend(ax, handles, loc=_CORNERS[0], fontsize="small")
    for corner in _CORNERS:
        legend.set_loc(corner)
        box = legend.get_window_extent().padded(2)
        if not (_n_hidden_lines(ax, box) or box.count_overlaps(taken)):
            return
    legend.set_loc("upper center")  # No corner is free, so make room above the curves.
    ax.set_yticks(np.linspace(0, 1, 6))
    ax.set_ylim(top=1.04 / max(1 - box.height / ax.bbox.height, 0.5))
    _place_notes(ax, notes, legend.get_window_extent())


def _place_notes(ax: "Axes", notes: list["Annotation"], *taken: "Bbox") -> list["Bbox"]:
    boxes: dict[Annotation, Bbox] = {}

    def harm(note: "Annotation", side: tuple[int, int]) -> tuple[bool, int, int]:
        box = _moved(note, side)
        is_inside = ax.bbox.contains(*box.min) and ax.bbox.contains(*box.max)
        others = [*taken, *(placed for other, placed in boxes.items() if other is not note)]
        return not is_inside, box.padded(2).count_overlaps(others), _n_hidden_lines(ax, box)

    for note in 2 * notes:  # The second time, the first ones make way for the later ones.
        boxes[note] = _moved(note, min(_SIDES, key=partial(harm, note)))
    return list(boxes.values())


def _moved(note: "Annotation", side: tuple[int, int]) -> "Bbox":
    across, up = side
    note.set(
        position=(_GAP * across, _GAP * up),
        ha="left" if across > 0 else "right",
        va="bottom" if up > 0 else "top",
    )
    return note.get_window_extent()


def _n_hidden_lines(ax: "Axes", box: "Bbox") -> int:
    paths = (line.get_transform().transform_path(line.get_path()) for line in ax.lines)
    return sum(path.intersects_bbox(box, filled=False) for path in paths)
