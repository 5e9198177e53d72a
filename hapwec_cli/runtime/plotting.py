"""The way to matplotlib, which is an optional extra."""

import warnings
from typing import Any

from hapwec_cli.errors import HapwecError

LONGEST_LABEL = 28


def new_figure(**options: Any) -> Any:
    """A `matplotlib.figure.Figure` that needs no screen."""
    try:
        from matplotlib.figure import Figure
    except ImportError as error:
        raise HapwecError(
            "plots need matplotlib: install the extra hapwec[plot], or run `pip install matplotlib`"
        ) from error
    return Figure(layout="constrained", **options)


def save_figure(figure: Any, destination: Any, **options: Any) -> None:
    """In an SVG, text stays text, and the same figure gives the same identifiers."""
    from matplotlib import rc_context

    with warnings.catch_warnings(), rc_context({"svg.fonttype": "none", "svg.hashsalt": "hapwec"}):
        warnings.filterwarnings("ignore", "Glyph")  # a name in a script that the font lacks
        figure.savefig(destination, **options)


def short_label(name: str) -> str:
    name = "".join(letter if letter.isprintable() else "?" for letter in name)
    return name if len(name) <= LONGEST_LABEL else f"{name[: LONGEST_LABEL - 9]}…{name[-8:]}"
