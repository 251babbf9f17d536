"""Learn a `Spread` from the errors of out-of-fold forecasts."""

import numpy as np

from downscale.data.arrays import Array, mean_of
from downscale.methods.contract import State, Variable
from downscale.methods.intervals.spread import LEAD_HOURS, LOGITS, Cases, Spread, expit
from downscale.methods.thinning import spread_out

_LOGISTIC = LOGITS / np.log(4)
"""The quantiles of a logistic shape with a mean absolute value of 1."""

_WEIGHT_CASES = 4000
_WEIGHT_ROUNDS = 3
_WEIGHT_PRIOR = 50
_LEAST_SHARE = 0.02
_STATION_PRIOR = 50
_LEAD_PRIOR = 30
_SHAPE_PRIOR = 30
_INDEPENDENT_A_DAY = 3
_EPISODE_DAYS = 2


class Learner:
    """Judges forecasts of the same cases. What doesn't depend on the forecast is worked out once.

    `observed` and `raw` are (cases, stations), NaN where unknown. `days` is each case's valid time, in days.
    """

    def __init__(self, observed: Array, raw: Array, cases: Cases, days: Array) -> None:
        self._given = observed, raw, cases, days
        self._cases, self._known = cases, np.isfinite(observed)
        self._observed = np.where(self._known, observed, 0)
        self._found = np.flatnonzero(self._known)
        days = np.sort(days[self._known.any(axis=1)])
        independence = _distinct(days * _INDEPENDENT_A_DAY) / max(len(days), 1)
        self._weights = _Weights(cases, self._found, independence)
        self._leads = _Leads(cases.lead_hours, self._known, independence)
        self._stations = _Stations(self._known, independence)
        self._shape = _Shape(len(self._found), independence, _distinct(days))
        self._stand_ins = _StandIns(observed, raw)

    def learn(self, value: Array, prefix: str = "") -> State:
        """The spread of (cases, stations) forecasts, and how the stand-ins' errors compare with theirs."""
        if not (there := np.isfinite(value)).all():
            observed, raw, cases, days = self._given
            fewer = Learner(np.where(there, observed, np.nan), raw, cases, days)
            return fewer.learn(np.where(there, value, 0), prefix)
        errors = np.subtract(self._observed, value * self._known, dtype=float)
        stand_ins = self._stand_ins.fit(np.abs(errors))
        weights = self._weights.fit(value, errors)
        errors /= self._cases.weighted(weights, value)
        lead_factor = self._leads.fit(np.abs(errors))
        errors /= np.interp(self._cases.lead_hours, LEAD_HOURS, lead_factor)
        station_factor, others = self._stations.fit(np.abs(errors))
        errors /= others
        spread = Spread(weights, station_factor, lead_factor, self._shape.fit(errors.take(self._found)))
        return spread.to_state(prefix) | {f"{prefix}stand_ins": stand_ins}


class _StandIns:
    """How many times the forecast's error that of the raw model is, and that of the station's mean."""

    def __init__(self, observed: Array, raw: Array) -> None:
        sizes = np.abs([observed - raw, observed - mean_of(observed)], dtype=float).reshape(2, -1)
        self._counted, self._totals = np.isfinite(sizes).astype(float), np.fmax(sizes, 0).sum(axis=1)

    def fit(self, size: Array) -> Variable:
        own = self._counted @ size.ravel()
        ratios = np.divide(self._totals, own, out=np.ones(2), where=own > 0)
        return Variable(("stand_in",), ratios, "error of the raw model and of the mean over the method's")


class _Weights:
    """Positive weights of the scale's terms: a gamma regression of errors' sizes, drawn to equal shares."""

    def __init__(self, cases: Cases, found: Array, independence: float) -> None:
        self._some = some = found[spread_out(len(found), _WEIGHT_CASES)]
        stations = cases.variability.shape[-1]
        at_issue = some + (cases.issue - np.arange(len(cases.issue))).take(some // stations) * stations
        self._measures = [each.take(at_issue) for each in cases.variability]
        terms, strength = 1 + len(self._measures), max(len(some) / max(len(found) * independence, 1e-9), 1)
        self._equal = np.full(terms, 1 / terms)
        self._prior = _WEIGHT_PRIOR * strength * np.column_stack([np.eye(terms), self._equal])

    def fit(self, value: Array, errors: Array) -> Array:
        if not len(self._some):
            return self._equal
        columns = np.abs([value.take(self._some), *self._measures, errors.take(self._some)])
        means = columns.sum(axis=1) / len(self._some)
        if not means[-1]:
            return 1e-6 * self._equal
        means[means == 0] = means[:-1].max()
        columns *= 1 / means[:, None]
        shares = self._equal
        for _ in range(_WEIGHT_ROUNDS):
            scaled = columns * (1 / (shares @ columns[:-1]))
            shares = _solve_above(np.vecdot(scaled[:-1, None], scaled) + self._prior, _LEAST_SHARE)
        return shares * means[-1] / means[:-1]


class _Leads:
    """The mean size at each of `LEAD_HOURS`, made never to fall; level beyond the leads that were seen."""

    def __init__(self, lead: Array, known: Array, independence: float) -> None:
        self._independence = independence
        self._by_case = lead.shape[1] == 1
        known, lead = self._by_lead(known), lead.ravel()
        self._nearest = np.searchsorted((LEAD_HOURS[1:] + LEAD_HOURS[:-1]) / 2, lead)
        count = np.bincount(self._nearest, known)
        self._seen = seen = np.flatnonzero(count)
        self._weight = count[seen] * independence + _LEAD_PRIOR
        self._centres = np.bincount(self._nearest, lead * known)[seen] / count[seen]

    def _by_lead(self, values: Array) -> Array:
        return values.sum(axis=1) if self._by_case else values.ravel()

    def fit(self, size: Array) -> Array:
        if not len(self._seen):
            return np.ones(len(LEAD_HOURS))
        total = np.bincount(self._nearest, self._by_lead(size))[self._seen] * self._independence + _LEAD_PRIOR
        return np.interp(LEAD_HOURS, self._centres, _rising(total.tolist(), self._weight.tolist()))


class _Stations:
    """Each station's mean size, shrunk to 1 (NaN with no error), and the same without each case itself."""

    def __init__(self, known: Array, independence: float) -> None:
        count = known.sum(axis=0)
        self._independence, self._seen = independence, count > 0
        self._weight = count * independence + _STATION_PRIOR

    def fit(self, size: Array) -> tuple[Array, Array]:
        size = size * self._independence
        total = size.sum(axis=0) + _STATION_PRIOR
        others = (total - size) / (self._weight - self._independence)
        return np.where(self._seen, total / self._weight, np.nan), others


class _Shape:
    """The errors' quantiles, drawn to a logistic shape while the errors are few."""

    def __init__(self, count: int, independence: float, days: int) -> None:
        self._ranks = np.minimum(expit(LOGITS) * (count + 1) - 0.5, count - 1).astype(int)
        self._trust = count * independence / (count * independence + _SHAPE_PRIOR)
        # A few days hold a few kinds of weather, however many stations saw them.
        self._caution = 1 + _EPISODE_DAYS / (days + _EPISODE_DAYS)

    def fit(self, standard: Array) -> Array:
        found = np.sort(standard.astype(np.float32))[self._ranks] if len(standard) else 0
        return self._caution * (self._trust * found + (1 - self._trust) * _LOGISTIC)


def _distinct(ascending: Array) -> int:
    """How many whole numbers the values fall on."""
    return int(np.count_nonzero(np.diff(np.floor(ascending)))) + (len(ascending) > 0)


def _solve_above(equations: Array, floor: float) -> Array:
    """Solve [gram | moments], holding at `floor` one by one the terms that would fall below it."""
    gram, moments = equations[:, :-1], equations[:, -1]
    while (solution := np.linalg.solve(gram, moments))[lowest := solution.argmin()] < floor:
        moments -= floor * gram[:, lowest]
        gram[lowest] = gram[:, lowest] = 0
        gram[lowest, lowest], moments[lowest] = 1, floor
    return solution


def _rising(totals: list[float], weights: list[float]) -> list[float]:
    """Isotonic regression of `totals / weights`: pool each run with the one before while that is higher."""
    runs: list[tuple[float, float, int]] = []
    for total, weight in zip(totals, weights, strict=True):
        length = 1
        while runs and runs[-1][0] / runs[-1][1] > total / weight:
            before = runs.pop()
            total, weight, length = total + before[0], weight + before[1], length + before[2]
        runs.append((total, weight, length))
    return [total / weight for total, weight, length in runs for _ in range(length)]
