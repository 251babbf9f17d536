"""Principal components of a field: exact where that is quick, truncated and streamed where it is not."""

from downscale.methods.pca.components import Pca
from downscale.methods.pca.fitting import fit_pca
from downscale.methods.pca.rules import component_count, fit_pca_by_rule

__all__ = ["Pca", "component_count", "fit_pca", "fit_pca_by_rule"]
