"""Everything that `auto` learns, and its form in the model file."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from downscale.data.arrays import Array
from downscale.data.bundle import bundle
from downscale.methods.auto.cycles import Cycles
from downscale.methods.auto.forecast import Habits
from downscale.methods.auto.leads import LeadModel
from downscale.methods.auto.predictors import Components, CovariateScale, GridScores
from downscale.methods.auto.scales import CellScale, StationScale
from downscale.methods.auto.site import SiteModel, SiteTerms
from downscale.methods.auto.stored import from_state, or_else, to_state
from downscale.methods.auto.surroundings import Surroundings
from downscale.methods.contract import State
from downscale.methods.inputs import Inputs
from downscale.parallel import Workers


@bundle
class Frame:
    """How inputs become standard scores: all that is settled before any regression."""

    observed: StationScale
    around: Surroundings
    grid: CellScale | None
    components: Components | None
    covariates: CovariateScale | None

    def site_terms(self, inputs: Inputs, yearly: bool, dtype: DTypeLike, workers: Workers) -> SiteTerms:
        grid = covariates = None
        if self.grid is not None and inputs.field is not None:
            grid = GridScores.read(
                inputs.field, self.grid, self.around.cells, self.components, dtype, workers
            )
        if self.covariates is not None and inputs.covariates is not None:
            covariates = self.covariates.scores(inputs.covariates, dtype)
        return SiteTerms(inputs, Cycles(inputs, dtype), grid, covariates, yearly)


def model_level(grid: CellScale | None, inputs: Inputs) -> Array:
    """(stations,) the model's mean level at each station; NaN without a grid."""
    return np.full(inputs.stations, np.nan) if grid is None else grid.level[inputs.sites.cell].astype(float)


@dataclass(frozen=True)
class Model:
    frame: Frame
    site: SiteModel
    leads: LeadModel
    habits: Habits

    def state(self) -> State:
        parts = vars(self.frame) | {"site": self.site, "lead": self.leads, "habit": self.habits}
        return {
            name: variable
            for prefix, part in parts.items()
            if part is not None
            for name, variable in to_state(part, prefix).items()
        }

    @classmethod
    def load(cls, state: State, inputs: Inputs) -> Model:
        """The model in `state`, extended to the new stations of `inputs`."""

        def part(kind: type, prefix: str) -> Any:
            return from_state(kind, state, prefix) if any(name.startswith(prefix) for name in state) else None

        grid, site = part(CellScale, "grid"), part(SiteModel, "site")
        frame = Frame(
            part(StationScale, "observed").completed(model_level(grid, inputs)),
            Surroundings.find(inputs, part(Surroundings, "around")),
            grid,
            part(Components, "components"),
            part(CovariateScale, "covariates"),
        )
        site = SiteModel(or_else(site.coefficients, site.pooled), site.pooled, site.yearly)
        return cls(frame, site, part(LeadModel, "lead"), part(Habits, "habit"))
