from dataclasses import replace

import numpy as np
import pytest

from downscale.data.field import ArrayField
from downscale.data.flags import Flag
from downscale.data.grid import Cells
from downscale.methods.contract import Tuning
from downscale.methods.table import choose
from downscale.methods.trainer import Trainer
from tests.methods.planted_weather import weather


@pytest.mark.parametrize("method", ["auto", "linear", "pcr", "raw", "persistence", "kalman"])
def test_a_forecaster_is_the_same_without_the_evidence(method):
    inputs = weather(30, 12)
    cells = Cells(np.zeros(12), np.arange(12) * 0.1, (12,))
    inputs = replace(inputs, field=ArrayField(inputs.local), cells=cells)
    full, thin = (
        Trainer(inputs, Tuning(), (), False, evidence=evidence).train(choose(method))
        for evidence in (True, False)
    )
    assert len(thin.samples) < len(full.samples)
    for part, state in full.forecaster.parts.items():
        for name, variable in state.items():
            np.testing.assert_allclose(thin.forecaster.parts[part][name].values, variable.values, rtol=1e-6)


def test_simple_regression_stands_in_out_of_fold_where_other_cells_are_missing():
    inputs = weather(20, 2)
    grid = np.column_stack([inputs.local, weather(20, 8, seed=1).local])
    grid[100:110, 2:] = np.nan
    inputs = replace(inputs, field=ArrayField(grid), cells=Cells(np.zeros(10), np.arange(10) * 0.1, (10,)))
    pcr, linear = (Trainer(inputs, Tuning(), (), False).train(choose(name)) for name in ("pcr", "linear"))
    gap = (pcr.samples.row >= 100) & (pcr.samples.row < 110)
    np.testing.assert_array_equal(pcr.held_out.flags[:, 0], gap * Flag.FALLBACK_LINEAR)
    np.testing.assert_array_equal(pcr.held_out.values[gap], linear.held_out.values[gap])
