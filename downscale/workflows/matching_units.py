"""Settle the units of the grid, the observations and the output."""

import logging
from dataclasses import dataclass

import numpy as np

from downscale.data.arrays import Array
from downscale.data.units import parse_units
from downscale.errors import InputError, OptionError, describe
from downscale.methods.thinning import spread_out
from downscale.options import Options
from downscale.workflows.sources import Sources

log = logging.getLogger(__name__)

_APART = 100
"""No model is off by this factor, while ppm and ppb are 1000 apart."""

_FIRST_STEPS, _MOST_PAIRS = 720, 20_000


@dataclass(frozen=True)
class Units:
    """Each is empty where nothing says."""

    grid: str
    observations: str
    output: str


def unit_option(text: str | None, flag: str) -> str | None:
    if text is None:
        return None
    units = parse_units(text)
    if units is None:
        raise OptionError(
            f"{flag} {text}: not a concentration. Use ppb, ppm, ug/m3, mg/m3, mol/mol or kg/kg."
        )
    return units


def settle_units(sources: Sources, options: Options, fitted: Units | None = None) -> Units:
    """An input that doesn't say takes the units that it had when `fitted`, else the other input's."""
    grid = sources.grid.units if sources.grid else None
    if fitted and not fitted.output:
        return fitted
    if fitted:
        return Units(grid or fitted.grid, sources.observations.units or fitted.observations, fitted.output)
    wanted = unit_option(options.units, "--units")
    observations = sources.observations.units or grid or ""
    if grid and sources.observations.units is None:
        log.info("The observations give no units, so they are taken to be in the grid's: %s.", grid)
    if wanted and not observations:
        raise InputError(
            f"{describe(sources.files)}: nothing gives the units, so they can't be converted to {wanted}. "
            "Name them with --obs-units."
        )
    return Units(grid or observations, observations, wanted or observations)


def check_sizes(observed: Array, model: Array, sources: Sources, units: Units) -> None:
    """Stop where assumed units put (records, stations) observations and model values a thousandfold apart.

    Only the first pairs are compared, so that later observations can't change the outcome.
    """
    both = (observed > 0) & (model > 0)
    first = np.flatnonzero(both.any(axis=1))[:_FIRST_STEPS]
    if not len(first):
        return
    pairs = np.flatnonzero(both[first])
    row, station = np.divmod(pairs[spread_out(len(pairs), _MOST_PAIRS)], both.shape[1])
    typical_observed, typical_model = (np.median(values[first[row], station]) for values in (observed, model))
    if 1 / _APART < typical_observed / typical_model < _APART:
        return
    sizes = (
        f"a typical observation is {typical_observed:.3g} and the model's value {typical_model:.3g} "
        f"{units.output}".rstrip()
    )
    if sources.observations.units is None:
        raise InputError(
            f"{describe(sources.observations.files)}: gives no units, and can't be in "
            f"{units.observations or 'those of the model'}: {sizes}. "
            "Name them with --obs-units (ppb, ppm, ug/m3)."
        )
    if sources.grid and sources.grid.units is None:
        raise InputError(
            f"{describe(sources.grid.files)}: gives no units, and can't be in the observations': {sizes}. "
            "Name them with --grid-units (ppb, ppm, ug/m3)."
        )
    log.warning("%s: %s. Is one of them labelled with the wrong units?", describe(sources.files), sizes)
