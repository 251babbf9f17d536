"""The result of a principal component analysis."""

import numpy as np

from downscale.data.arrays import Array
from downscale.data.bundle import bundle
from downscale.methods.pca.scaling import Scaling


@bundle
class Pca(Scaling):
    """The leading k components of p cells, largest first. There are none where no cell varies."""

    eigenvectors: Array
    """(p, k) of unit length, zero at unusable cells. The entry of largest magnitude is positive."""
    scores: Array
    """(rows, k) for the rows that were analysed; NaN in an unusable row."""
    spectrum: Array
    """Every eigenvalue that is known, which may be more than k."""
    total_variance: float
    complete: bool
    """Whether `spectrum` holds every eigenvalue above zero."""

    @property
    def eigenvalues(self) -> Array:
        """(k,) the variance of each component's scores."""
        return self.spectrum[: self.eigenvectors.shape[1]]

    @property
    def share(self) -> Array:
        """(k,) each component's part of the total variance."""
        return self.eigenvalues / self.total_variance

    @property
    def cumulative_share(self) -> Array:
        return np.cumsum(self.share)

    def transform(self, values: Array) -> Array:
        """The (n, k) scores of (n, p) values; NaN in a row that lacks over half of the usable cells."""
        anomalies, usable_rows = self.anomalies(values)
        return np.where(usable_rows[:, None], anomalies @ self.eigenvectors, np.nan)

    def inverse(self, scores: Array) -> Array:
        """The (n, p) values that (n, m) scores on the first m components stand for."""
        return self.mean + self.scale * (scores @ self.eigenvectors[:, : scores.shape[-1]].T)

    def loadings(self) -> Array:
        """(p, k) the correlation of each cell with each component's scores; NaN at unusable cells."""
        spread = np.sqrt(np.where(self.usable, self.variances, np.nan))
        return np.clip(self.eigenvectors * np.sqrt(self.eigenvalues) / spread[:, None], -1, 1)
