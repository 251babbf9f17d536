"""Write the simulated sample beside this script."""

from pathlib import Path

from downscale.simulate import write_sample

write_sample(Path(__file__).parent)
