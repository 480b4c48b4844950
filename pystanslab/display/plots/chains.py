"""ArviZ's plots of one hypothesis's chains."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from pystanslab.design.fixed import INTERCEPT
from pystanslab.display.plots.canvas import MOST_PANELS, for_notebooks, label
from pystanslab.display.text import hypothesis_label
from pystanslab.errors import OptionError

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from xarray import DataTree

DIAGNOSTICS = ("trace", "rank", "forest")
_DERIVED = ("variance_share", "heritability", "included")


def diagnostics(kind: str, tree: "DataTree", present: Sequence[str] | None) -> "Figure":
    import arviz_plots
    from arviz_base import from_dict
    from matplotlib import pyplot

    series = _varying(tree)
    if kind == "forest" and len(series) > 1:  # on a shared axis it would dwarf the rest
        series.pop(f"beta {INTERCEPT}", None)
    if not series:
        raise OptionError("This hypothesis has no parameters to plot.")
    # One variable, since ArviZ would read some of the user's names as patterns or as paths.
    flat = from_dict(
        {"posterior": {"value": np.stack(list(series.values()), axis=2)}},
        coords={"parameter": list(series)},
        dims={"value": ["parameter"]},
    )
    columns = min(len(series), 3)
    size = (3.3 * columns, 0.6 + 1.9 * math.ceil(len(series) / columns))
    options: dict[str, Any] = {"col_wrap": columns, "labeller": _labeller()}
    if kind == "forest":
        size, options = (7.5, 1.2 + 0.45 * len(series)), {"labels": ["parameter"]}
    collection = getattr(arviz_plots, f"plot_{kind}")(
        flat,
        backend="matplotlib",
        figure_kwargs={"figsize": size, "layout": "constrained"},
        **options,
    )
    figure = collection.viz["figure"].item()
    pyplot.close(figure)
    which = "averaged" if present is None else f"present: {hypothesis_label(present)}"
    figure.suptitle(
        label(f"{kind.capitalize()} by chain; {which}", 30 * columns), fontsize="medium"
    )
    return for_notebooks(figure)


def _labeller() -> Any:
    from arviz_base.labels import NoVarLabeller

    return NoVarLabeller()


def _varying(tree: "DataTree") -> dict[str, np.ndarray]:
    """Variances first, since there may be no room for every coefficient."""
    found: dict[str, np.ndarray] = {}
    draws = tree["posterior"].data_vars if "posterior" in tree.children else {}
    for name in sorted(
        set(map(str, draws)) - set(_DERIVED), key=lambda x: (x.startswith("beta"), x)
    ):
        each = draws[name]
        parts = [f" {x}" for x in each[each.dims[2]].values] if each.ndim == 3 else [""]
        for part, values in zip(parts, np.atleast_3d(each.values).transpose(2, 0, 1), strict=True):
            text = label(name + part, 30)
            if np.ptp(values) > 1e-12 * np.abs(values).max():
                found[text + " " * len(found) * (text in found)] = values
    return dict(list(found.items())[:MOST_PANELS])
