import numpy as np
import pandas as pd
from sklearn.decomposition import PCA

import downscale
from tests.world import make_world


def test_a_grid_agrees_with_scikit_learn():
    grid = make_world(10).grid
    values = grid.o3.values.reshape(240, 12).astype(float)
    expected = PCA(0.9, svd_solver="full").fit(values)
    result = downscale.pca(grid, components=0.9)
    np.testing.assert_allclose(result.eigenvalues.eigenvalue, expected.explained_variance_)
    file = result.to_xarray()
    rebuilt = (file.score * file.eof).sum("component") + file["mean"]
    np.testing.assert_allclose(
        rebuilt.transpose("time", ...).values.reshape(240, 12),
        expected.inverse_transform(expected.transform(values)),
    )


def test_a_table_is_standardised_and_its_pollutant_overlaid():
    rng = np.random.default_rng(0)
    weather = pd.DataFrame(
        rng.normal(size=(90, 3)) @ rng.normal(size=(3, 3)) * [1, 50, 3], columns=list("abc")
    )
    table = weather.assign(
        date=pd.date_range("2020-01-01", periods=90), o3=60 + 4 * weather.a + rng.normal(size=90)
    )
    result = downscale.pca(obs=table, variable="o3")
    np.testing.assert_allclose(result.eigenvalues.eigenvalue, np.linalg.eigvalsh(weather.corr())[::-1])
    correlations = result.correlations.set_index("variable")
    np.testing.assert_allclose(correlations, table[list(correlations)].corr())
    overlaid = result.loadings.set_index("variable").loc["o3"]
    first = result.to_xarray().score.sel(component=1)
    assert overlaid.role == "overlaid" and np.isclose(
        overlaid.component_1, np.corrcoef(first, table.o3)[0, 1]
    )
