"""`sample`: simulated data and a config to start from."""

from pathlib import Path

from downscale.outputs.staging import Destination
from downscale.simulate import SAMPLE_FILES

CONFIG_NAME = "downscale.toml"

_CONFIG = """\
# downscale run --config downscale.toml
# Any option of `downscale run --help` can stand here. Paths are relative to this file.
# The data are simulated: point `grid` and `obs` at your own files.

grid = ["grid.nc"]
obs = ["obs.csv.gz"]
variable = "o3"
out = "out"

method = "auto"

# The daily maximum 8-hour mean, with the chance of exceeding the EU target value.
daily = "mda8-eu"
threshold = "120 ug/m3"
"""


def write_sample(folder: Path, *, overwrite: bool) -> None:
    files = {**SAMPLE_FILES, CONFIG_NAME: _write_config}
    destination = Destination(folder, list(files), overwrite=overwrite, inputs=())
    destination.check()
    destination.write(files)


def _write_config(path: Path) -> None:
    path.write_text(_CONFIG, encoding="utf-8")
