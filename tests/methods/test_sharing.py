import gc
import weakref
from dataclasses import replace

import numpy as np
import pytest

from downscale.data.field import ArrayField
from downscale.data.grid import Cells
from downscale.methods.contract import Tuning
from downscale.methods.sharing import shared
from downscale.methods.table import choose
from downscale.methods.trainer import Trainer
from tests.methods.planted_weather import weather

METHODS = ["linear", "pcr", "raw", "persistence", "kalman", "auto"]


def on_a_grid():
    inputs = weather(30, 6)
    inputs.observed[5:, 0] = np.nan  # too little for a fit of its own
    return replace(inputs, field=ArrayField(inputs.local), cells=Cells(np.zeros(6), np.arange(6) * 0.1, (6,)))


def test_work_is_kept_for_the_very_same_arguments_only():
    total = shared(lambda inputs, values, word: [values.sum(), word])
    inputs, values = weather(2, 2), np.ones(2)
    first = total(inputs, values, "a")
    assert total(inputs, values, "a") is first
    assert total(replace(inputs), values, "a") is not first
    assert total(inputs, values, "b") == [2, "b"]
    assert [total(inputs, np.ones(size), "a")[0] for size in range(9)] == list(range(9))


def test_kept_work_goes_with_the_inputs():
    inputs = on_a_grid()
    gc.disable()  # the command line collects cycles seldom
    try:
        training = Trainer(inputs, Tuning(), ["max"], False).train(choose("pcr"))
        training.forecaster.predict(inputs, training.samples)
        alive = weakref.ref(inputs)
        del inputs, training
        assert alive() is None
    finally:
        gc.enable()


@pytest.mark.parametrize("order", [METHODS, METHODS[::-1]])
def test_a_method_comes_out_the_same_after_the_others(order):
    inputs = on_a_grid()
    trainer = Trainer(inputs, Tuning(), ["mda8-us", "mean"], False)
    for method in order:
        apart = on_a_grid()
        together = trainer.train(choose(method))
        alone = Trainer(apart, Tuning(), ["mda8-us", "mean"], False).train(choose(method))
        np.testing.assert_equal(together.held_out, alone.held_out)
        np.testing.assert_equal(together.forecaster.parts, alone.forecaster.parts)
        np.testing.assert_equal(
            together.forecaster.predict(inputs, together.samples)[0],
            alone.forecaster.predict(apart, alone.samples)[0],
        )
    np.testing.assert_equal([inputs.observed, inputs.local], [apart.observed, on_a_grid().local])
