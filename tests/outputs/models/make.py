"""Write model files of the current format, with their forecasts, from the simulated inputs in this folder.

Run `python -m tests.outputs.models.make` once for each new format. Never rewrite a released format's files.
"""

import os
import shutil
import tempfile
from pathlib import Path

import downscale
from downscale.outputs.model_file import FORMAT_VERSION
from tests.world import day

SETTINGS = {
    "auto": {"covariate": "temperature"},
    "pcr": {},
    "ridge": {"covariate": "temperature", "lag": "1d", "radius": 30},
    "kalman": {},
}

if __name__ == "__main__":
    os.chdir(Path(__file__).parent)
    folder = Path(f"format{FORMAT_VERSION}")
    folder.mkdir()
    inputs = "grid.nc", "obs.csv.gz"
    for method, options in SETTINGS.items():
        with tempfile.TemporaryDirectory() as out:
            downscale.fit(*inputs, method=method, until=day(10), daily="max", out=out, **options)
            model = shutil.copy(Path(out, "model.nc"), folder / f"{method}.nc")
        downscale.predict(*inputs, model=model, issued=day(10), out=folder / f"{method}.csv")
