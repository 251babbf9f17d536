"""Fit a regression at every station: share out the batches, and gather what they give."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import compress
from typing import Any

import numpy as np

from downscale.data.arrays import Array, crossed, picked
from downscale.errors import InputError
from downscale.methods.contract import Fit, Method, Settings, State, Tuning
from downscale.methods.inputs import Inputs, Samples
from downscale.methods.regression import equation, keys, named
from downscale.methods.regression.batch import Batch
from downscale.methods.regression.cells import Nearby, Shared, cell_groups, problem_count
from downscale.methods.regression.design import fold_grams
from downscale.methods.regression.problems import BLOCKS
from downscale.methods.regression.regression import Regression
from downscale.methods.regression.rows import training_rows
from downscale.methods.regression.span import Span, span_if_quicker
from downscale.methods.regression.spectrum import KRYLOV_STEPS, decomposable
from downscale.methods.regression.tuner import LEAST_STEPS, Tuned, tune
from downscale.parallel import evenly

_BATCH_VALUES = 2_000_000
_WIDE_BATCH_VALUES = 30_000_000
_WIDE_BATCH_STATIONS = 48
_WIDEST_GRAM = 3000
_DENSE_WEIGHTS = 500_000
_LISTED_WEIGHTS = 20_000
_LEAVE_ONE_OUT_VALUES = 5e11


def method(regression: Regression, parsers: dict[str, Callable[[str], Any]]) -> Method:
    """The line of the table of methods for a regression with these keys."""
    parsers = {**parsers, "standardize": parsers.get("standardize", keys.boolean)}
    return Method(partial(fit, regression), equation.predict, parsers, equation.cell_weights)


def fit(regression: Regression, inputs: Inputs, samples: Samples, settings: Settings, tuning: Tuning) -> Fit:
    settings = {"standardize": bool(named.names(inputs)), **settings}
    training = _Training(regression, inputs, settings, tuning, validated=len(samples) > 0)
    rows = training.rows
    results = _Results(inputs, rows.place[samples.row], named.unknown_lags(inputs, samples))
    for stations, cells in cell_groups(regression, inputs, rows.order, settings, tuning):
        results.expect(stations, cells)
        span = span_if_quicker(cells, regression, settings, problem_count(inputs, tuning))
        note = cells.note if isinstance(cells, Nearby) else ""
        for lag_set in range(len(inputs.lags) + 1):
            plan = list(training.batches(stations, cells, span, lag_set))
            fits = tuning.workers.map(tune, [batch for _, batch in plan], f"Fitting {regression.name}")
            for (members, _), tuned in zip(plan, fits, strict=True):
                results.add(members, lag_set, span.on_cells(tuned) if span else tuned, note)
    state = results.state()
    if training.named.shape[-1]:
        state |= equation.variables(donors=training.named[:, rows.donor])
    terms, estimates = results.terms(state)
    flags = np.zeros(inputs.stations, np.uint16)
    return Fit(state, results.held_out, results.settings, terms, estimates, flags)


class _Training:
    """One regression's work on the training rows."""

    def __init__(
        self, regression: Regression, inputs: Inputs, settings: Settings, tuning: Tuning, *, validated: bool
    ) -> None:
        self.regression, self.inputs, self.settings, self.tuning = regression, inputs, settings, tuning
        self.rows, self.validated = training_rows(inputs), validated
        self.named = named.read(inputs, self.rows.order)

    def batches(
        self, stations: Array, cells: Shared | Nearby | None, span: Span | None, lag_set: int
    ) -> Iterator[tuple[Array, Batch]]:
        """Split those of the `stations` that can be fitted into batches."""
        count = len(named.columns_of(self.inputs, lag_set))
        width = count + (0 if cells is None else cells.values.shape[1])
        exact = decomposable(len(self.rows.time), width, problem_count(self.inputs, self.tuning))
        if span:
            cells, width = span.columns, count + len(span.axes)
        size = self._batch_size(width, count if isinstance(cells, Shared) else width, exact)
        valid = np.ones(1, bool) if cells is None else cells.valid
        least = LEAST_STEPS + (count if self.regression.work is None else 0)
        for edges, group in self.rows.layouts(stations, valid, least, self.tuning.leave_one_out):
            grams = None
            if (
                not (exact or count)
                and isinstance(cells, Shared)
                and self._shared_grams_pay(width, len(group))
            ):
                grams = fold_grams(cells.values, edges)
            for part in np.array_split(group, evenly(-(-len(group) // size), len(group))):
                yield (
                    stations[part],
                    Batch(
                        self.regression,
                        self.settings,
                        None if cells is None else cells.of(part),
                        named.select(self.named[stations[part]], self.inputs, lag_set),
                        count,
                        self.rows.donor,
                        picked(self.rows.response, stations[part]),
                        edges,
                        self.tuning.leave_one_out,
                        self.validated,
                        exact,
                        grams,
                        self.tuning.workers.local,
                    ),
                )

    def _shared_grams_pay(self, width: int, stations: int) -> bool:
        """Whether products with a wide S are cheaper through sums that these stations share."""
        rows, work = len(self.rows.time), self.regression.work
        if work is None or self.tuning.leave_one_out or width > min(rows // 2, _WIDEST_GRAM):
            return False
        return stations * work(rows, width, self.settings) > rows * width**2 / 2

    def _batch_size(self, width: int, own: int, exact: bool) -> int:
        """How many stations to solve together, for `width` predictors of which `own` are not shared."""
        rows = len(self.rows.time)
        if self.tuning.leave_one_out and rows**2 * width * self.inputs.stations > _LEAVE_ONE_OUT_VALUES:
            raise InputError(
                f"--cv loo would refit {self.inputs.stations:,} stations {rows:,} times "
                f"on {width:,} predictors. "
                "Leave out --cv loo, or use fewer with --radius, --only or --since."
            )
        folds = 1 if self.tuning.leave_one_out else BLOCKS + 1
        if exact:
            held = width * min(width, rows)
            if self.regression.work is not None:  # A method that takes few products never forms S.
                held = min(held, int(self.regression.work(rows, width, self.settings)) // rows)
            return max(1, _BATCH_VALUES // (folds * held + rows * (own + 4)))
        steps = KRYLOV_STEPS
        if self.regression.work is not None:
            steps = min(steps, int(self.regression.work(rows, width, self.settings)) // (4 * rows * width))
        held = folds * (width * steps + 4 * rows) + 4 * rows * own
        # Products with a wide shared matrix reach full speed at dozens of vectors. More only idles cores.
        return max(1, min(_WIDE_BATCH_VALUES // held, _WIDE_BATCH_STATIONS))


@dataclass
class _Results:
    """The batches' fits, side by side. A station that was not fitted keeps its NaN."""

    inputs: Inputs
    rows: Array
    lag_sets: Array
    """Each validation sample's training row and lag set."""
    cells: Shared | Nearby | None = None
    components: list[tuple[Array, Array]] = field(default_factory=list)

    def __post_init__(self) -> None:
        stations, sets = self.inputs.stations, len(self.inputs.lags) + 1
        self.names = named.names(self.inputs)
        self.intercept = np.full((stations, sets), np.nan)
        self.named_weight = np.zeros((stations, sets, len(self.names)))
        self.weight = np.zeros((stations, sets, 0))
        self.neighbour = np.zeros((stations, 0), np.int32)
        self.from_mean_cells = np.zeros(stations)
        self.settings = [""] * stations

    @cached_property
    def held_out(self) -> Array:
        """(samples, stations). Made late, so that it can take the memory that a PCA has had."""
        return np.full((len(self.rows), self.inputs.stations), np.nan)

    def expect(self, stations: Array, cells: Shared | Nearby | None) -> None:
        """Make room for the weights of these cells."""
        if cells is not None and self.cells is None:
            self.weight = np.zeros((*self.intercept.shape, cells.values.shape[1]))
            self.neighbour = np.full(self.weight.shape[::2], -1, np.int32)
        self.cells = cells
        if cells is not None and cells.cell is not None:
            self.neighbour[stations] = cells.cell

    def add(self, stations: Array, lag_set: int, tuned: Tuned, note: str) -> None:
        split = self.weight.shape[-1]
        offsets = tuned.weights * tuned.mean
        self.intercept[stations, lag_set] = tuned.level - offsets.sum(axis=1)
        self.weight[stations, lag_set] = tuned.weights[:, :split]
        if self.names:
            columns = named.columns_of(self.inputs, lag_set)
            self.named_weight[stations[:, None], lag_set, columns] = tuned.weights[:, split:]
        asked = np.flatnonzero(self.lag_sets == lag_set)
        self.held_out[crossed(asked, stations)] = picked(tuned.held_out.T, self.rows[asked])
        if lag_set == 0:
            self.from_mean_cells[stations] = offsets[:, :split].sum(axis=1)
            fitted = ~np.isnan(self.intercept[stations, 0])
            for station, label in compress(zip(stations.tolist(), tuned.settings, strict=True), fitted):
                self.settings[station] = f"{label},{note}".strip(",") if note else label
            if tuned.components[fitted].size:
                self.components.append((stations[fitted], tuned.components[fitted]))

    def state(self) -> State:
        state = equation.variables(intercept=self.intercept)
        if self.names:
            state |= equation.variables(named_weight=self.named_weight)
        cells = self.cells
        if cells is None:
            return state
        if isinstance(cells, Shared) and cells.basis is not None:
            grid = equation.variables(component_weight=self.weight, eof=cells.basis)
        elif cells.cell is None:
            return state | equation.variables(local_weight=self.weight[..., 0])
        else:
            grid = equation.variables(neighbour_weight=self.weight, neighbour=self.neighbour)
        assert self.inputs.field is not None
        count = self.inputs.field.shape[1]
        if self.intercept.size * count <= _DENSE_WEIGHTS or (
            isinstance(cells, Shared) and cells.basis is None
        ):
            grid = equation.variables(
                cell_weight=equation.dense_weights(grid, np.arange(len(self.weight)), count)
            )
        return state | grid

    def terms(self, state: State) -> tuple[list[str], Array]:
        """The readable coefficients of the fit that has every lag."""
        intercept = self.intercept[:, 0]
        if self.components:
            most = max(values.shape[1] for _, values in self.components)
            middle = np.full((len(intercept), most), np.nan)
            for stations, values in self.components:
                middle[stations, : values.shape[1]] = values
            labels = [f"component_{k + 1}" for k in range(most)]
            intercept = intercept + self.from_mean_cells  # Scores are centred.
        else:
            labels, middle = self._cell_terms(state)
        estimates = np.column_stack([intercept, middle, self.named_weight[:, 0]])
        estimates[np.isnan(intercept)] = np.nan
        listed = [True, *np.isfinite(estimates[:, 1:]).any(axis=0).tolist()]
        terms = ["intercept", *labels, *self.names]
        return [term for term, keep in zip(terms, listed, strict=True) if keep], estimates[:, listed]

    def _cell_terms(self, state: State) -> tuple[list[str], Array]:
        """The cells that have a weight, if they are few enough to read."""
        weight = self.weight[:, 0]
        if "local_weight" in state:
            return ["cell"], weight
        station, slot = np.nonzero((weight != 0) & (self.neighbour >= 0))
        if len(station) > _LISTED_WEIGHTS:
            return [], weight[:, :0]
        cells, column = np.unique(self.neighbour[station, slot], return_inverse=True)
        table = np.full((len(weight), len(cells)), np.nan)
        table[station, column] = weight[station, slot]
        return [f"cell_{cell}" for cell in cells], table
