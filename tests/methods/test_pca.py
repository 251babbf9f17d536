import json
from dataclasses import dataclass, field

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from downscale.data import field as field_module
from downscale.data.field import ArrayField
from downscale.methods.pca import component_count, fit_pca, fit_pca_by_rule, fitting, matrix, rules
from downscale.methods.pca.strips import Strips


def planted(rows, cells, decay=0.8, seed=0):
    rng = np.random.default_rng(seed)
    rank = min(rows, cells)
    patterns = np.linalg.qr(rng.normal(size=(cells, rank)))[0]
    return 50 + (rng.normal(size=(rows, rank)) * 30 * (decay ** np.arange(rank) + 1e-3)) @ patterns.T


def by_svd(values, count, standardize=False):
    values = values.astype(float)
    anomalies = (values - values.mean(axis=0)) / (values.std(axis=0, ddof=1) if standardize else 1)
    _, singular, vectors = np.linalg.svd(anomalies, full_matrices=False)
    vectors = vectors[:count].T
    vectors = vectors * np.sign(vectors[np.abs(vectors).argmax(axis=0), np.arange(count)])
    return singular**2 / (len(values) - 1), vectors, anomalies @ vectors


@dataclass
class CountingField:
    values: np.ndarray
    reads: list = field(default_factory=list)
    compressed = False

    @property
    def shape(self):
        return self.values.shape

    def read(self, rows, columns=None):
        self.reads.append(len(rows))
        return ArrayField(self.values).read(rows, columns)


@pytest.fixture(params=["exact", "held", "streamed"])
def solver(request, monkeypatch):
    """Sends small problems down each path, in several parts and chunks."""
    monkeypatch.setattr(matrix, "_PART_VALUES", 12_000)
    monkeypatch.setattr(matrix, "_CACHE_VALUES", 1000)
    monkeypatch.setattr(field_module, "CHUNK_VALUES", 5000)
    if request.param != "exact":
        monkeypatch.setattr(fitting, "EXACT_SIDE", 0)
        monkeypatch.setattr(fitting, "AFFORDABLE_SIDE", 0)
    if request.param == "streamed":
        monkeypatch.setattr(fitting, "HELD_VALUES", 0)
    return request.param


@pytest.mark.parametrize("kind", ["covariance", "correlation"])
def test_matches_prcomp(shared, kind):
    expected = json.loads((shared / "reference/expected.json").read_text())
    table = np.genfromtxt(shared / "reference/ozone.csv", delimiter=",", names=True)
    values = np.column_stack([table[name] for name in expected["data"]["predictors"]])
    case = expected["pca"][kind]
    pca = fit_pca(ArrayField(values), standardize=kind == "correlation")
    assert_allclose(pca.eigenvalues, case["eigenvalues"], rtol=1e-8)
    assert_allclose(pca.eigenvectors.T, case["eigenvectors"], atol=1e-8, rtol=0)
    assert_allclose(pca.loadings().T, case["correlation_loadings"], atol=1e-8, rtol=0)
    assert_allclose(pca.scores[0], case["scores_first_row"], atol=1e-8, rtol=1e-8)
    assert_allclose(pca.inverse(pca.scores[:1, :3])[0], case["reconstruction_first_row_m3"], rtol=1e-8)
    for name, count in case["n_components"].items():
        rule = {"kaiser": "kaiser", "elbow": "scree"}.get(name) or float(name.split("_")[1])
        assert component_count(pca, rule) == count


@pytest.mark.parametrize("shape", [(300, 150), (120, 400)])
@pytest.mark.parametrize("standardize", [False, True])
def test_every_solver_matches_the_svd(solver, shape, standardize):
    values = planted(*shape)
    eigenvalues, vectors, scores = by_svd(values, 8, standardize)
    pca = fit_pca(ArrayField(values), components=8, standardize=standardize)
    assert_allclose(pca.eigenvalues, eigenvalues[:8], rtol=1e-9)
    assert_allclose(pca.eigenvectors, vectors, atol=1e-6)
    assert_allclose(pca.scores, scores, atol=1e-6 * np.abs(scores).max())
    assert_allclose(pca.cumulative_share, np.cumsum(eigenvalues[:8]) / eigenvalues.sum())


@pytest.mark.parametrize("unit", [1.0, 1e-12, 1e12])
def test_single_precision_in_any_unit(solver, unit):
    values = (planted(200, 300) * unit).astype(np.float32)
    eigenvalues, vectors, _ = by_svd(values, 8)
    pca = fit_pca(ArrayField(values), components=8)
    assert_allclose(pca.eigenvalues, eigenvalues[:8], rtol=1e-6)
    assert_allclose(pca.eigenvectors, vectors, atol=2e-6)


def test_eigenvalues_that_fall_off_slowly_are_found_too(solver):
    rng = np.random.default_rng(0)
    values = (
        rng.normal(size=(400, 600)) / np.arange(1, 601) ** 0.2 @ np.linalg.qr(rng.normal(size=(600, 600)))[0]
    )
    pca = fit_pca(ArrayField(values), components=30)
    assert_allclose(pca.eigenvalues, by_svd(values, 30)[0][:30], rtol=3e-4)


def test_scores_are_uncorrelated_projections_even_in_pure_noise(solver):
    values = np.random.default_rng(1).normal(size=(300, 400))
    pca = fit_pca(ArrayField(values), components=6)
    assert_allclose(pca.eigenvectors.T @ pca.eigenvectors, np.eye(6), atol=1e-10)
    assert_allclose(pca.transform(values), pca.scores, atol=1e-10)
    assert_allclose(np.cov(pca.scores.T), np.diag(pca.eigenvalues), atol=1e-10)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("shape", [(200, 90), (9, 300), (200, 4)])
def test_only_components_that_exist_are_returned(solver, dtype, shape):
    rng = np.random.default_rng(2)
    values = (rng.integers(-9, 9, (shape[0], 3)) @ rng.integers(-9, 9, (3, shape[1]))).astype(dtype)
    pca = fit_pca(ArrayField(values), components=10)
    assert len(pca.eigenvalues) == 3
    assert pca.complete
    assert_allclose(pca.inverse(pca.scores), values, atol=1e-3)


def test_loadings_are_correlations():
    values = planted(80, 6)
    pca = fit_pca(ArrayField(values))
    assert_allclose(pca.loadings(), np.corrcoef(values.T, pca.scores.T)[:6, 6:], atol=1e-10)


def test_rows_and_columns_select(solver):
    values = planted(300, 200)
    rows, columns = np.arange(299, 20, -2), np.arange(5, 200, 2)
    pca = fit_pca(ArrayField(values), rows=rows, columns=columns, components=4)
    assert_allclose(pca.scores, by_svd(values[rows][:, columns], 4)[2], atol=1e-5)


def test_dead_cells_and_empty_steps_change_nothing_else(solver):
    clean = planted(200, 120)
    values = np.full((230, 123), np.nan)
    values[30:, 3:] = clean
    values[30:, 0] = 0.1
    values[40:60, 2] = np.arange(20)
    pca = fit_pca(ArrayField(values), components=5, standardize=True)
    eigenvalues, vectors, scores = by_svd(clean, 5, standardize=True)
    assert_array_equal(pca.usable, np.arange(123) >= 3)
    assert_array_equal(pca.eigenvectors[:3], 0)
    assert np.isnan(pca.scores[:30]).all()
    assert np.isnan(pca.loadings()[:3]).all()
    assert_allclose(pca.eigenvalues, eigenvalues[:5])
    assert_allclose(pca.eigenvectors[3:], vectors, atol=1e-6)
    assert_allclose(pca.scores[30:], scores, atol=1e-5)
    assert_allclose(pca.total_variance, 120)


def test_one_live_cell_after_many_empty_steps(solver):
    values = np.zeros((200, 300))
    values[:100] = np.nan
    live = np.setdiff1d(np.arange(300), fitting._sampled_cells(300))[0]
    values[100:, live] = np.arange(100)
    pca = fit_pca(ArrayField(values), components=3)
    assert_allclose(pca.scores[100:], np.arange(100)[:, None] - 49.5)


def test_scattered_gaps_cost_no_rows_and_little_accuracy(solver):
    rng = np.random.default_rng(3)
    clean = planted(300, 150) + rng.normal(0, 20, (300, 1))
    values = np.where(rng.random(clean.shape) < 0.05, np.nan, clean)
    values[7, 7] = np.inf
    pca = fit_pca(ArrayField(values), components=3)
    eigenvalues, _, scores = by_svd(clean, 3)
    assert_allclose(pca.eigenvalues[0], eigenvalues[0], rtol=0.01)
    assert all(abs(np.corrcoef(pca.scores[:, k], scores[:, k])[0, 1]) > 0.98 for k in range(3))
    assert_allclose(pca.transform(values), pca.scores, atol=1e-9)


def test_transform_refuses_a_mostly_missing_row():
    values = planted(50, 10)
    pca = fit_pca(ArrayField(values))
    values[0, :6] = values[1, :5] = np.nan
    assert_array_equal(np.isnan(pca.transform(values[:3])).all(axis=1), [True, False, False])


@pytest.mark.parametrize(
    "values", [np.ones((9, 4)), np.full((9, 4), np.nan), np.ones((1, 4)), np.ones((0, 4)), np.ones((9, 0))]
)
def test_nothing_varies(values):
    pca = fit_pca(ArrayField(values))
    assert pca.scores.shape == (len(values), 0)
    assert pca.eigenvectors.shape == (values.shape[1], 0)
    assert component_count(pca, "kaiser") == 0


def test_a_tie_for_the_largest_entry_goes_to_the_first():
    for seed in range(10):
        pca = fit_pca(ArrayField(planted(30, 2, seed=seed)), standardize=True)
        assert (pca.eigenvectors[0] > 0).all()


@pytest.mark.parametrize(("decay", "passes"), [(0.95, 4), (0.99, 5)])
def test_a_lazy_field_is_read_in_chunks_and_few_passes(solver, decay, passes):
    lazy = CountingField(planted(300, 250, decay=decay))
    fit_pca(lazy, components=5)
    assert max(lazy.reads) == 20
    assert sum(lazy.reads) == 300 * (passes if solver == "streamed" else 1)


@pytest.mark.parametrize("rule", ["kaiser", "scree", 0.5, 0.99])
def test_rules_get_all_the_components_they_need(solver, monkeypatch, rule):
    values = planted(150, 200, decay=0.9)
    eigenvalues = np.pad(by_svd(values, 1)[0], (0, 50))
    if rule == "kaiser":
        expected = (eigenvalues > eigenvalues.mean()).sum()
    elif rule == "scree":
        expected = (np.linspace(eigenvalues[0], 0, 200) - eigenvalues).argmax()
    else:
        expected = np.argmax(np.cumsum(eigenvalues) >= rule * eigenvalues.sum()) + 1
    monkeypatch.setattr(rules, "TRUNCATED_COMPONENTS", 2)
    pca = fit_pca_by_rule(ArrayField(values), rule)
    assert len(pca.eigenvalues) == pca.scores.shape[1] == component_count(pca, rule) == expected


def test_a_rule_that_outgrows_memory_says_so(monkeypatch, caplog):
    monkeypatch.setattr(rules, "TRUNCATED_COMPONENTS", 2)
    monkeypatch.setattr(rules, "VECTOR_VALUES", 200)
    assert len(fit_pca_by_rule(ArrayField(planted(60, 40, decay=1)), 0.99).eigenvalues) == 5
    assert "keeping 5" in caplog.text


def test_an_unknown_rule_is_named():
    with pytest.raises(ValueError, match="not 'elbow'"):
        component_count(fit_pca(ArrayField(planted(9, 3))), "elbow")


@pytest.mark.parametrize("vectors", [1, 32, 200])
@pytest.mark.parametrize("shape", [(1, 1), (7, 9000), (120, 512), (250, 3333)])
def test_products_by_strips_are_the_plain_ones(shape, vectors):
    rng = np.random.default_rng(0)
    block, basis = rng.normal(size=shape), rng.normal(size=(shape[1], vectors))
    strips, total = Strips(block, vectors), np.ones(basis.shape)
    scores = np.vstack(strips.there_and_back(basis, total))
    assert_allclose(scores, block @ basis, atol=1e-10)
    strips.add_patterns(scores, total)
    assert_allclose(total, 1 + 2 * block.T @ scores, atol=1e-7)
