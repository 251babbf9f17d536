"""Correct gridded air-quality forecasts at monitoring stations.

The functions are those of the command line. They load on first use, so that the command starts quickly.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from downscale.errors import DownscaleError
from downscale.version import VERSION as __version__

if TYPE_CHECKING:
    from downscale.api import Result, evaluate, fit, inspect, pair, pca, predict, run

__all__ = [
    "DownscaleError",
    "Result",
    "__version__",
    "evaluate",
    "fit",
    "inspect",
    "pair",
    "pca",
    "predict",
    "run",
]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'downscale' has no attribute '{name}'")
    return getattr(import_module("downscale.api"), name)


def __dir__() -> list[str]:
    return __all__
