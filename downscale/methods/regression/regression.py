"""What tells one regression from another."""

from collections.abc import Callable
from typing import NamedTuple

from downscale.data.arrays import Array
from downscale.data.bundle import bundle
from downscale.data.field import Field
from downscale.methods.contract import Settings
from downscale.methods.regression.problems import Path, Problems
from downscale.parallel import Workers


class Rotation(NamedTuple):
    """Scores that replace the predictors: (values − mean) @ basis.T."""

    basis: Array
    """(components, columns), zero for a column that is not used."""
    mean: Array
    scores: Array
    """(rows, components); NaN for a row that lacks too much."""


def never(settings: Settings) -> bool:
    return False


def always(settings: Settings) -> bool:
    return True


@bundle
class Regression:
    """A method, as the engine sees it. Its functions are defined at module level, so that it pickles."""

    name: str
    solve: Callable[[Problems, Settings], Path]
    work: Callable[[int, int, Settings], float] | None
    """About how many floating-point operations one problem of so many rows and predictors takes.

    None for a method that sees only the station's own cell.
    """
    rotate: Callable[[Field, Settings, Workers], Rotation] | None = None
    """Replaces the predictors by components that don't depend on the response."""
    standardized: bool | None = None
    """Whether `solve` gets columns of unit variance. None leaves that to the key `standardize`."""
    exact: Callable[[Settings], bool] = never
    """Whether it can only take as many predictors as S can be decomposed for."""
    turnable: bool = False
    """Whether an orthogonal turn of the predictors leaves its forecasts and readable terms as they are."""
