"""Every option, declared once for the command line, config files and the Python API.

Nothing here imports numpy, so that `--help` and a mistyped option are answered at once.
"""

from downscale.options.declared import DECLARED, Declared, Options
from downscale.options.gather import gather

__all__ = ["DECLARED", "Declared", "Options", "gather"]
