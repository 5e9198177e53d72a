"""The way to matplotlib, which is an optional extra."""

from typing import Any

from hapwec_cli.errors import HapwecError


def new_figure(**options: Any) -> Any:
    """A `matplotlib.figure.Figure` that needs no screen."""
    try:
        from matplotlib.figure import Figure
    except ImportError as error:
        raise HapwecError(
            "plots need matplotlib: install the extra hapwec[plot], or run `pip install matplotlib`"
        ) from error
    return Figure(layout="constrained", **options)
