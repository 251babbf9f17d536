"""What a report is made from."""

from collections.abc import Callable
from dataclasses import field

from downscale.data.arrays import Array
from downscale.data.bundle import bundle
from downscale.data.forecasts import Forecast, Replay
from downscale.data.grid import Cells
from downscale.methods.pca import Pca
from downscale.verification.scores import Scores


@bundle
class ReportContent:
    """The results of `run` or `evaluate`. Stations are those of the replay, in its order."""

    replay: Replay
    """The replay of `evaluate`, or the cross-validated forecasts of `run`."""
    scores: Scores
    """The scores of `replay`."""
    forecast: Forecast | None = None
    """The forecast ahead. Its stations are matched by ID."""
    pca: Pca | None = None
    cells: Cells | None = None
    dropped: dict[str, Array] = field(default_factory=dict)
    """For each reason, the (stations,) count of rows that quality control left out."""
    left_out: dict[str, str] = field(default_factory=dict)
    """Why a station is not in the replay, by ID."""
    cell_weights: Callable[[Array], Array] | None = None
    """Gives the first chosen method's (len(stations), cells) weights for the stations at these positions."""
    station: str | None = None
    """The ID of the station that the page opens on. Default: one with a typical gain."""
    provenance: dict[str, str] = field(default_factory=dict)
    """Lines for the foot of the page: inputs and settings."""
