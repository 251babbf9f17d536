"""Rules for how many components to keep. They look at the eigenvalues alone."""

import logging
from dataclasses import replace
from typing import Any

import numpy as np

from downscale.data.field import Field
from downscale.methods.pca.components import Pca
from downscale.methods.pca.fitting import TRUNCATED_COMPONENTS, VECTOR_VALUES, fit_pca

log = logging.getLogger(__name__)


def component_count(pca: Pca, rule: str | float) -> int:
    """How many components "kaiser", "scree" or a share of the variance below 1 keeps.

    It is never more than `pca` holds, which may be too few if that is truncated: `fit_pca_by_rule` fits
    as many as the rule needs.
    """
    return min(_apply(pca, rule)[0], len(pca.eigenvalues))


def fit_pca_by_rule(field: Field, rule: str | float, **options: Any) -> Pca:
    """`fit_pca` with just the components that `rule` keeps. It warns if they are more than memory allows."""
    pca = fit_pca(field, components=TRUNCATED_COMPONENTS, **options)
    most = max(TRUNCATED_COMPONENTS, VECTOR_VALUES // max(1, len(pca.mean)))
    while True:
        count, settled = _apply(pca, rule)
        held = len(pca.eigenvalues)
        if settled and count <= held:
            break
        if held >= most:
            log.warning("The rule '%s' asks for more components than fit in memory; keeping %d.", rule, held)
            count = held
            break
        pca = fit_pca(field, components=min(most, count if settled else 4 * held), **options)
    return replace(pca, eigenvectors=pca.eigenvectors[:, :count], scores=pca.scores[:, :count])


def _apply(pca: Pca, rule: str | float) -> tuple[int, bool]:
    """The rule's count among the known eigenvalues, and whether the unknown ones can't change it."""
    spectrum, cells = pca.spectrum, int(pca.usable.sum())
    if not len(spectrum):
        return 0, True
    if rule == "kaiser":
        mean = pca.total_variance / cells
        count = max(1, int((spectrum > mean * (1 + 1e-12)).sum()))
        settled = count < len(spectrum) or pca.total_variance - spectrum.sum() <= mean
    elif rule == "scree":
        padded = np.pad(spectrum, (0, cells - len(spectrum)))
        below = np.linspace(padded[0], padded[-1], cells) - padded
        elbow = int(below[: cells if pca.complete else len(spectrum)].argmax())
        count, settled = max(1, elbow), below[elbow] >= below.max()
    elif not isinstance(rule, str) and 0 < rule < 1:
        short = int((np.cumsum(spectrum) < (rule - 1e-12) * pca.total_variance).sum())
        count, settled = min(short + 1, len(spectrum)), short < len(spectrum)
    else:
        raise ValueError(f"expected kaiser, scree or a share between 0 and 1, not {rule!r}")
    return count, bool(settled or pca.complete)
