"""Names for array types. Times are `datetime64[s]` in UTC and mark the start of their interval."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

HOUR = np.timedelta64(3600, "s")
DAY = np.timedelta64(86400, "s")
