"""The terms of the second regression, which corrects the site value for one lead."""

from typing import NamedTuple

import numpy as np

from downscale.data.arrays import Array
from downscale.methods.auto.cycles import Cycles, Terms
from downscale.methods.auto.history import History
from downscale.methods.auto.site import SiteValues
from downscale.methods.auto.stored import or_else
from downscale.methods.auto.surroundings import Surroundings
from downscale.methods.inputs import HISTORY_DAYS, LONGEST_LEAD_DAYS, Inputs, Samples

STATION_TERMS = 8
"""Each station adjusts the first so many terms; the rest are shared."""

_OTHER_HOURS = (-6, -3, -1, 1, 2, 4)
_OTHER_DAYS = (-2, -1)


class Design(NamedTuple):
    names: list[str]
    values: Array
    """(terms + 1, samples, stations), with room for the response."""


class LeadTerms:
    """Builds the terms for any samples of one set of inputs."""

    def __init__(
        self,
        inputs: Inputs,
        cycles: Cycles,
        values: SiteValues,
        covariates: Array | None,
        around: Surroundings,
    ) -> None:
        self.inputs, self.cycles, self.values, self.day = inputs, cycles, values, inputs.steps_per_day
        self.by_record: Terms = {}
        if values.cell is not None:
            near, region = around.means(values.site) - values.site
            self.by_record = {"cell": values.cell, "near_site": near, "region_site": region}
        for name, scores in zip(
            inputs.covariate_names, () if covariates is None else covariates, strict=True
        ):
            self.by_record[f"covariate_{name}"] = scores
        self._past = inputs.history_rows()
        run = 0 if inputs.run_issued is None else np.cumsum(np.diff(inputs.run_issued, prepend=0) != 0)
        self._keys = run * (len(inputs.observed) + 2 * self.day) + inputs.time
        self._sums = {}
        if self.day > 1:
            for name, table in ("site", values.site), ("cell", values.cell):
                if table is not None:
                    self._sums[name] = np.zeros((len(table) + 1, inputs.stations))
                    np.cumsum(table, axis=0, dtype=float, out=self._sums[name][1:])

    def design(self, samples: Samples, history: History | None) -> Design:
        """Without `history`, only the terms that need no observations."""
        terms = self._of_model(samples)
        first = ["intercept", "site", "day_cos1", "day_sin1", "site_day_mean"]
        if history is not None:
            terms |= self._of_history(samples, history, terms)
            first = ["intercept", "site", "site_anomaly", "error_month", "error_latest", "error_day"]
            first += ["error_this_hour_month", "error_3_days"]
        names = list(dict.fromkeys([*(name for name in first if name in terms), *terms]))
        values = np.empty((len(names) + 1, len(samples), self.inputs.stations), self.cycles.dtype)
        for index, name in enumerate(names):
            values[index] = terms[name]
        return Design(names, values)

    def _of_model(self, samples: Samples) -> Terms:
        inputs, row = self.inputs, samples.row
        time, site = inputs.time[row], self.values.site[row]
        terms = {"intercept": np.ones(1), "site": site, "site_high": np.maximum(site, 0)}
        terms |= {name: table[row] for name, table in self.by_record.items()} | self.cycles.weekly(time)
        start = time - (time - samples.issued) % self.day
        if self.values.cell is not None:
            age = 0 * time if inputs.run_issued is None else (time - inputs.run_issued[row]) / self.day
            terms["site*run_age"] = site * (age.clip(0, LONGEST_LEAD_DAYS) / 2).astype(site.dtype)[:, None]
            for shift in _OTHER_HOURS if self.day > 1 else _OTHER_DAYS:
                other = self._record_at(samples, np.minimum(time + shift, start + self.day - 1))
                change = self.values.cell[other] - terms["cell"]
                change[self.values.missing[other]] = 0
                terms[f"cell_{shift:+d}{'h' if self.day > 1 else 'd'}"] = change
        if self.day > 1:
            first, last = (
                np.searchsorted(self._keys, self._keys[row] - time + at) for at in (start, start + self.day)
            )
            for name, sums in self._sums.items():
                terms[f"{name}_day_mean"] = (sums[last] - sums[first]).astype(site.dtype)
                terms[f"{name}_day_mean"] /= (last - first).astype(site.dtype)[:, None]
            terms |= self.cycles.daily(time, orders=2)
            terms |= {
                "sun": self.cycles.sun(time),
                "sun_-2h": self.cycles.sun(time - 2),
                "sun_-4h": self.cycles.sun(time - 4),
            }
            terms |= _products(terms, ["site", "site_day_mean"], ["sun_-2h"])
        return terms

    def _record_at(self, samples: Samples, step: Array) -> Array:
        """The record for `step`: the model's past before the issue, then the sample's own run. Else its own."""
        key = self._keys[samples.row] - self.inputs.time[samples.row] + step
        found = np.searchsorted(self._keys, key).clip(max=len(self._keys) - 1)
        ahead = np.where(self._keys[found] == key, found, -1)
        record = np.where(step < samples.issued, self._past[step.clip(0, len(self._past) - 1)], ahead)
        return np.where((record >= 0) & (step >= 0), record, samples.row)

    def _of_history(self, samples: Samples, history: History, model: Terms) -> Terms:
        day, time, last = self.day, self.inputs.time[samples.row], samples.known - 1
        terms = {name: _rows(table, last) for name, table in history.latest.items()}
        if day > 1:
            same = last - (last - time) % day
            terms |= {name: _rows(table, same) for name, table in history.same_hour.items()}
            for span in "month", "latest":
                table = history.same_hour[f"error_this_hour_{span}"]
                after = np.where(same < last, same + 1, same + 1 - day)
                terms[f"error_next_hour_{span}"] = _rows(table, after)
                terms[f"error_previous_hour_{span}"] = _rows(table, same - 1)
            for name in "error", "site":
                terms[f"{name}_issue_hour_month"] = _rows(history.same_hour[f"{name}_this_hour_month"], last)
            anomaly = model["site"] - terms["site_this_hour_month"]
            surprise = terms["error_latest"] - terms["error_issue_hour_month"]
        else:
            for name in "error", "site":
                terms[f"{name}_day_before"] = _rows(history.latest[f"{name}_latest"], last - 1)
            anomaly = model["site"] - terms["site_month"]
            surprise = terms["error_latest"] - terms["error_month"]
        level = terms["error_month"] + terms["site_month"]
        bounded = anomaly.clip(-2, 2)
        change = np.abs(model["site"] - terms["site_this_hour_latest" if day > 1 else "site_latest"])
        terms |= {
            "site_anomaly": anomaly,
            "site_anomaly_size": np.abs(anomaly),
            "site_anomaly*level": anomaly * level.clip(-2, 2),
            "surprise": surprise,
            "surprise_small": surprise.clip(-0.7, 0.7),
            "surprise_size": np.abs(surprise),
            "surprise*site_anomaly": surprise * bounded,
            "surprise*site_change": surprise * np.minimum(change, 2),
        }
        if day > 1:
            both = model | terms | {"sun_at_issue": self.cycles.sun(last - 2)}
            both["sun_at_issue*sun_-2h"] = both["sun_at_issue"] * model["sun_-2h"]
            by_sun = ["site_anomaly", "surprise", "error_day", "error_this_hour_latest", "error_month"]
            by_sun += ["error_this_hour_month", "site_latest", "site_day", "region_error_day"]
            terms |= _products(both, by_sun, ["sun_-2h"])
            at_issue = ["surprise", "site_latest", "near_error_latest"]
            terms |= _products(both, at_issue, ["sun_at_issue", "sun_at_issue*sun_-2h"])
        for lag in self.inputs.lags:
            known = (time - lag <= last) & (time - lag >= np.maximum(samples.issued - HISTORY_DAYS * day, 0))
            earlier = history.observed[np.where(known, time - lag, 0)]
            name = f"lag_{lag}{'h' if day > 1 else 'd'}"
            terms[name] = np.where(known[:, None], or_else(earlier - level, 0), 0)
        return terms


def _rows(table: Array, steps: Array) -> Array:
    """Rows of a table of history, which is zero before it begins."""
    rows = table[np.maximum(steps, 0)]
    rows[steps < 0] = 0
    return rows


def _products(terms: Terms, left: list[str], right: list[str]) -> Terms:
    return {f"{one}*{other}": terms[one] * terms[other] for one in left for other in right}
