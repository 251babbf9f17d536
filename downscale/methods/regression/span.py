"""Where cells outnumber steps, as few columns as steps hold all that the cells do.

A method that doesn't mind how its predictors are turned gives the same fit on those, and sooner.
"""

import numpy as np

from downscale.data.arrays import Array
from downscale.data.bundle import bundle
from downscale.methods.contract import Settings
from downscale.methods.regression.cells import Nearby, Shared
from downscale.methods.regression.regression import Regression
from downscale.methods.regression.spectrum import exact_work
from downscale.methods.regression.tuner import Tuned

_LEAST_SAVING = 3
"""The span is found on one core, so it must save several times its own work."""


@bundle
class Span:
    cells: Shared
    columns: Shared
    """Each step's coordinates along orthonormal axes."""
    axes: Array
    """(columns, cells)"""

    @classmethod
    def of(cls, cells: Shared) -> Span:
        axes, coordinates = np.linalg.qr(cells.values.T)
        return cls(cells, Shared(coordinates.T.copy(), np.zeros(len(coordinates)), cells.valid), axes.T)

    def on_cells(self, tuned: Tuned) -> Tuned:
        """Fits on the columns, as fits on the cells."""
        count = len(self.axes)
        weights = tuned.weights[:, :count] @ self.axes
        mean = np.broadcast_to(self.cells.mean, weights.shape)
        return tuned._replace(
            weights=np.hstack([weights, tuned.weights[:, count:]]),
            mean=np.hstack([mean, tuned.mean[:, count:]]),
        )


def span_if_quicker(
    cells: Shared | Nearby | None, regression: Regression, settings: Settings, problems: int
) -> Span | None:
    if not (isinstance(cells, Shared) and regression.work and regression.turnable) or settings["standardize"]:
        return None
    rows, width = cells.values.shape
    saving = problems * (regression.work(rows, width, settings) - regression.work(rows, rows, settings))
    return Span.of(cells) if saving > _LEAST_SAVING * exact_work(rows, width) else None
