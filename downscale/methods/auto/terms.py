"""The terms of the second regression, which corrects the site value for one lead."""

from typing import NamedTuple

import numpy as np

from downscale.data.arrays import Array, accumulate
from downscale.methods.auto.cycles import SUN_DELAY, Cycles, Terms
from downscale.methods.auto.history import History, rows_of
from downscale.methods.auto.site import SiteValues
from downscale.methods.auto.stored import or_else
from downscale.methods.inputs import HISTORY_DAYS, LONGEST_LEAD_DAYS, Inputs, Samples

STATION_TERMS = 8
"""Each station adjusts the first so many terms; the rest are shared."""

_FIRST = (
    "intercept",
    "site",
    "site_anomaly",
    "error_month",
    "error_3_days",
    "error_day",
    "error_latest",
    "error_this_hour_month",
)
_OTHER_HOURS = (-6, -3, -1, 1, 2, 4)
_OTHER_DAYS = (-2, -1)
_BY_SUN = ("site_anomaly", "surprise", "error_month", "error_day", "error_this_hour_latest", "site_latest")
_BY_SUN_AT_ISSUE = ("surprise", "site_latest", "near_error_latest")


_AGES = {
    "latest": (0, "latest"),
    "3_hours": (0.1, "3_hours"),
    "day": (0.5, "day"),
    "3_days": (2, "3_days"),
    "month": (10, "month"),
    "this_hour_latest": (0.5, "day"),
    "this_hour_3_days": (2, "3_days"),
    "this_hour_month": (10, "month"),
    "issue_hour_month": (10, "month"),
}
"""For each mean of the history: about how many days old its values are, and the span that it covers."""


class Design(NamedTuple):
    names: list[str]
    values: Array
    """(terms + 1, samples, stations), with room for the response."""

    @property
    def site(self) -> Array:
        return self.values[self.names.index("site")]


class LeadTerms:
    """Builds the terms for any samples of one set of inputs.

    The cell enters only through its changes. In training the site value is out of fold, and set against the
    cell's level it would give away the error of the block that was left out.
    """

    def __init__(
        self, inputs: Inputs, cycles: Cycles, values: SiteValues, covariates: Array | None, usual: Array
    ) -> None:
        """`usual` (steps of a day, stations) stands in for the site value where the model is missing."""
        if values.missing.any():
            stand_in = usual.astype(values.site.dtype)[inputs.time % len(usual)]
            values = values._replace(site=np.where(values.missing, stand_in, values.site))
        self.inputs, self.cycles, self.values, self.covariates = inputs, cycles, values, covariates
        self.day = inputs.steps_per_day
        self._unit = "h" if self.day > 1 else "d"
        self._past = inputs.history_rows()
        run = 0 if inputs.run_issued is None else np.cumsum(np.diff(inputs.run_issued, prepend=0) != 0)
        self._keys = run * (len(inputs.observed) + 2 * self.day) + inputs.time  # ascends with the records
        self._site_sums = np.zeros((len(inputs.time) + 1, inputs.stations))
        self._site_sums[1:] = values.site
        accumulate(np.add, self._site_sums)

    def design(self, samples: Samples, history: History | None) -> Design:
        """Without `history`, only the terms that need no observations."""
        time, site = self.inputs.time[samples.row], self.values.site[samples.row]
        terms = {"intercept": np.ones(1), "site": site}
        if self.values.cell is not None:
            terms |= self._of_run(samples, site, self.values.cell)
        if history is not None:
            terms |= self._of_history(samples, site, history)
            terms |= self._of_lags(samples, terms["site_month"] + terms["error_month"], history)
            terms |= self._of_covariates(samples)
        if self.day > 1:
            sun = self.cycles.sun(time - SUN_DELAY)
            terms |= self._by_sun(samples, terms, sun, history is not None)
        names = list(dict.fromkeys([*(name for name in _FIRST if name in terms), *terms]))
        values = np.empty((len(names) + 1, *site.shape), site.dtype)
        for index, name in enumerate(names):
            values[index] = terms[name]
        return Design(names, values)

    def _of_run(self, samples: Samples, site: Array, cell: Array) -> Terms:
        """The model around the valid time, up to the end of the sample's day as counted from its issue."""
        inputs, row, day = self.inputs, samples.row, self.day
        time = inputs.time[row]
        start = time - (time - samples.issued) % day
        age = np.zeros(len(row)) if inputs.run_issued is None else (time - inputs.run_issued[row]) / day
        terms = {"site*run_days": site * age.clip(0, LONGEST_LEAD_DAYS).astype(site.dtype)[:, None]}
        now = cell[row]
        for shift in _OTHER_HOURS if day > 1 else _OTHER_DAYS:
            other = self._record_at(samples, np.minimum(time + shift, start + day - 1))
            change = cell[other] - now
            change[self.values.missing[other] | self.values.missing[row]] = 0
            terms[f"cell_change_{shift:+d}{self._unit}"] = change
        if day > 1:
            first, last = np.searchsorted(self._keys, self._keys[row] - time + [start, start + day])
            total = self._site_sums[last] - self._site_sums[first]
            terms["site_day_mean"] = (total / (last - first)[:, None]).astype(site.dtype)
        return terms

    def _record_at(self, samples: Samples, step: Array) -> Array:
        """The record of `step`: in the model's past, or from the issue on in the sample's run.

        Where there is none, the sample's own record stands in.
        """
        key = self._keys[samples.row] - self.inputs.time[samples.row] + step
        found = np.minimum(np.searchsorted(self._keys, key), len(self._keys) - 1)
        ahead = np.where(self._keys[found] == key, found, -1)
        record = np.where(step < samples.issued, self._past.take(step, mode="clip"), ahead)
        usable = (record >= 0) & (step >= 0)
        return np.where(usable, record, samples.row)

    def _of_history(self, samples: Samples, site: Array, history: History) -> Terms:
        time, last = self.inputs.time[samples.row], samples.known - 1
        terms = history.latest_at(last)
        same = last - (last - time) % self.day
        terms |= {name: rows_of(table, same) for name, table in history.same_hour.items()}
        if self.day > 1:
            terms["error_issue_hour_month"] = rows_of(history.same_hour["error_this_hour_month"], last)
        if rows_of(history.guessed["month"], last).any():
            self._anchor(samples, terms, history)
        lately = terms["site_this_hour_month" if self.day > 1 else "site_month"]
        terms["site"] = np.where(self.values.missing[samples.row], lately, site)
        terms["site_anomaly"] = terms["site"] - lately
        if self.day > 1:
            terms["surprise"] = terms["error_latest"] - terms.pop("error_issue_hour_month")
        return terms

    def _anchor(self, samples: Samples, terms: Terms, history: History) -> None:
        """Where the model's past was guessed, draw the guess towards the first value of the forecast."""
        day, last = self.day, samples.known - 1
        first = self._record_at(samples, samples.issued)
        start = self.inputs.time[first]
        expected = terms["site_latest"] + history.cycle[start % day] - history.cycle[last % day]
        gap = (self.values.site[first] - expected) * rows_of(history.guessed["latest"], last)
        gap[self.values.missing[first]] = 0
        ahead = (start - last)[:, None] / day
        for span, (age, like) in _AGES.items():
            if f"error_{span}" in terms:
                lasting = 0.4 + 0.5 * 0.25 ** (ahead + age)  # how much of the gap was already there then
                shift = gap * (lasting * rows_of(history.guessed[like], last)).astype(gap.dtype)
                terms[f"error_{span}"] -= shift
                if f"site_{span}" in terms:
                    terms[f"site_{span}"] += shift

    def _of_lags(self, samples: Samples, level: Array, history: History) -> Terms:
        """The station's earlier values less its recent `level`; zero where they are not known."""
        terms = {}
        oldest = np.maximum(samples.issued - HISTORY_DAYS * self.day + 1, 0)  # the step before tells a spike
        for lag in self.inputs.lags:
            step = self.inputs.time[samples.row] - lag
            known = (step >= oldest) & (step < samples.known)
            earlier = history.observed[np.where(known, step, 0)]
            terms[f"lag_{lag}{self._unit}"] = known[:, None] * or_else(earlier - level, 0)
        return terms

    def _of_covariates(self, samples: Samples) -> Terms:
        if self.covariates is None:
            return {}
        named = zip(self.inputs.covariate_names, self.covariates, strict=True)
        return {f"covariate_{name}": scores[samples.row] for name, scores in named}

    def _by_sun(self, samples: Samples, terms: Terms, sun: Array, recent: bool) -> Terms:
        """Errors by night say little about errors by day, so some terms vary with the sun, then and now."""
        products = {
            f"{name}*sun": terms[name] * sun for name in ("site", "site_day_mean", *_BY_SUN) if name in terms
        }
        if recent:
            at_issue = self.cycles.sun(samples.known - 1 - SUN_DELAY)
            for name in _BY_SUN_AT_ISSUE:
                product = products[f"{name}*sun_at_issue"] = terms[name] * at_issue
                products[f"{name}*sun_at_issue*sun"] = product * sun
        return products
