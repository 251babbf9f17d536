"""Multiple linear regression: the least-squares solution of smallest norm."""

from downscale.methods.contract import Settings
from downscale.methods.regression.fitting import method
from downscale.methods.regression.problems import Path, Problems, quotient
from downscale.methods.regression.regression import Regression, always
from downscale.methods.regression.spectrum import decompose, exact_work


def solve(problems: Problems, settings: Settings) -> Path:
    spectrum = decompose(problems)
    return Path(quotient(spectrum.c, spectrum.values)[:, None] @ spectrum.vectors, {})


def work(rows: int, width: int, settings: Settings) -> float:
    return exact_work(rows, width)


METHOD = method(Regression("mlr", solve, work, exact=always, turnable=True), {})
