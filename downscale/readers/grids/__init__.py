"""Model output, recognised by content and read lazily."""

from downscale.readers.grids.describe import describe_grid
from downscale.readers.grids.files import GridFiles, open_grids

__all__ = ["GridFiles", "describe_grid", "open_grids"]
