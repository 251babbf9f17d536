"""`auto`: two ridge regressions, pooled across stations and refined for each. docs/auto.md explains them."""

from downscale.methods.auto.coefficients import cell_weights
from downscale.methods.auto.fitting import fit
from downscale.methods.auto.predicting import predict
from downscale.methods.contract import Method


def _power(text: str) -> float:
    try:
        if 0 <= float(text) <= 1:
            return float(text)
    except ValueError:
        pass
    raise ValueError("a number from 0 (the logarithm) to 1")


def _components(text: str) -> int:
    if not text.isdecimal() or int(text) > 100:
        raise ValueError("a whole number from 0 to 100")
    return int(text)


METHOD = Method(
    fit, predict, {"power": _power, "model_power": _power, "components": _components}, cell_weights
)
