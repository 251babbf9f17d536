"""The top of the report: how much better, how sure that is, and where it is worse."""

from collections.abc import Iterator

import numpy as np

from downscale.data.arrays import DAY, Array
from downscale.data.flags import Flag
from downscale.errors import listing
from downscale.outputs.report.markup import Html, tag
from downscale.outputs.report.results import Gain, Results, rows_of
from downscale.outputs.report.wording import counted, interval, percent
from downscale.verification.daily import RULES

_BASELINES = {"raw": "the raw model", "persistence": "persistence", "kalman": "the Kalman filter"}
_STAND_INS = Flag.FALLBACK_LINEAR | Flag.FALLBACK_RAW | Flag.FALLBACK_MEAN
_FAIR_COVERAGE = (0.85, 0.95)


def verdict(results: Results) -> Html:
    mood, headline, detail = _headline(results)
    points = list(_against_others(results))
    if results.compared:
        points += [*_weak_stations(results), *_weak_times(results)]
    points += [*_reliability(results), *_cautions(results)]
    return tag(
        "section",
        tag("h2", headline),
        tag("p", detail),
        tag("ul", [tag("li", tag("strong", label), " ", text) for label, text in points]),
        id="verdict",
        class_=mood,
    )


def _named(method: str) -> str:
    return _BASELINES.get(method, method)


def _mood(gain: Gain) -> str:
    return "better" if gain.lower > 0 else "worse" if gain.upper < 0 else "unsure"


def _size(gain: Gain) -> str:
    return f"{percent(abs(gain.value))} {'lower' if gain.value >= 0 else 'higher'}"


def _sureness(gain: Gain) -> str:
    if not np.isfinite(gain.lower):
        return "too few days to tell whether that is chance"
    ends = (gain.lower, gain.upper) if gain.value >= 0 else (-gain.upper, -gain.lower)
    return f"95% interval {interval(*ends)}" + (", so it may be chance" if _mood(gain) == "unsure" else "")


def _headline(results: Results) -> tuple[str, str, str]:
    if not results.count:
        reason = "No time has an observation and a forecast from every method, so their quality is unknown."
        return "unsure", "Nothing could be scored", reason
    method, reference = _named(results.featured), _named(results.reference)
    own, other = (
        results.amount(results.pooled[name]["rmse"]) for name in (results.featured, results.reference)
    )
    stations = int((results.stations["n"] > 0).sum())
    basis = f"{counted(results.count, 'forecast')} at {counted(stations, 'station')}"
    if not results.compared:
        headline = f"The error of {method} is {own} {results.units}"
        return "unsure", headline, f"That is the root mean square error (RMSE) of {basis}."
    gain = results.gain_over(results.reference)
    mood = _mood(gain)
    headline = {
        "better": f"{method} beats {reference}: its error is {_size(gain)}",
        "worse": f"{method} is worse than {reference}: its error is {_size(gain)}",
        "unsure": f"No clear difference between {method} and {reference}",
    }[mood]
    detail = (
        f"Over {basis}, the root mean square error (RMSE) is {own} {results.units} for {method} and "
        f"{other} {results.units} for {reference}. That is {_size(gain)} ({_sureness(gain)})."
    )
    return mood, headline, detail


def _against_others(results: Results) -> Iterator[tuple[str, str]]:
    for other, scores in results.pooled.items():
        if other not in (results.featured, results.reference) and scores["rmse"] > 0:
            gain = results.gain_over(other)
            label = {"better": "Better than", "worse": "Worse than", "unsure": "No clear difference from"}
            yield f"{label[_mood(gain)]} {_named(other)}.", f"The error is {_size(gain)} ({_sureness(gain)})."


def _weak_stations(results: Results) -> Iterator[tuple[str, str]]:
    gains, reference = results.stations["gain"], _named(results.reference)
    worse = np.argsort(gains)[: (gains < 0).sum()]
    if len(gains) == 1:
        return
    if not len(worse):
        yield f"No station is worse off than with {reference}.", ""
        return
    stations = counted(int(np.isfinite(gains).sum()), "station")
    clear = int((results.stations["gain_upper"] < 0).sum())
    worst = ", ".join(f"{results.ids[row]} (error +{percent(-gains[row], 0)})" for row in worse[:3])
    yield (
        f"Worse than {reference} at {len(worse):,} of {stations},",
        f"clearly so at {clear or 'none'}. The worst: {worst}.",
    )


def _weak_times(results: Results) -> Iterator[tuple[str, str]]:
    times = []
    for table, column, what in (
        (results.scores.by_lead, "lead_hours", "at leads of {} hours"),
        (results.scores.by_hour, "hour", "at {} h UTC"),
    ):
        own = rows_of(table, table["method"] == results.featured)
        if len(own["gain"]) > 1 and (own["gain"] < 0).any():
            times.append(what.format(_spans(own[column], own["gain"] < 0)))
    if times:
        yield f"Worse than {_named(results.reference)}", ", and ".join(times) + "."


def _spans(values: Array, chosen: Array) -> str:
    """The runs of `values` that are chosen, such as `0–3, 7`."""
    edges = np.flatnonzero(np.diff(chosen, prepend=False, append=False)).reshape(-1, 2)
    return listing(f"{values[a]:g}" if b - a == 1 else f"{values[a]:g}–{values[b - 1]:g}" for a, b in edges)


def _reliability(results: Results) -> Iterator[tuple[str, str]]:
    coverage = results.pooled[results.featured]["coverage"]
    if np.isfinite(coverage):
        low, high = _FAIR_COVERAGE
        judged = (
            "are too narrow" if coverage < low else "are wider than needed" if coverage > high else "hold"
        )
        yield f"The 90% intervals {judged}.", f"They contain {percent(coverage)} of the observations."
    daily = results.daily
    if daily and daily.compared and results.forecast.step < DAY:
        gain = daily.gain_over(daily.reference)
        yield (
            f"For the {RULES[str(daily.forecast.rule)].description},",
            f"the error of {_named(daily.featured)} is {_size(gain)} than that of {_named(daily.reference)} "
            f"({_sureness(gain)}).",
        )
    yield from _exceedances(daily or results)


def _exceedances(results: Results) -> Iterator[tuple[str, str]]:
    own = results.pooled[results.featured]
    if results.forecast.threshold is None or not results.count or "hits" not in own:
        return
    events = int(own["hits"] + own["misses"])
    record = [
        f"{_named(method)} caught {int(results.pooled[method]['hits']):,}, with "
        + counted(int(results.pooled[method]["false_alarms"]), "false alarm")
        for method in dict.fromkeys([results.featured, results.reference])
        if results.pooled[method]["n"]
    ]
    yield (
        f"Of {counted(events, 'exceedance')} of {results.forecast.threshold:g} {results.units},",
        "; ".join(record) + ".",
    )


def _cautions(results: Results) -> Iterator[tuple[str, str]]:
    if results.replay.perfect_weather:
        yield (
            "These are “perfect weather” scores.",
            "They rest on covariates observed at the valid time. Real forecasts will do less well.",
        )
    if not results.count:
        return
    if len(results.candidates) > 1:
        yield (
            f"{_named(results.featured)} is the best of {len(results.candidates)} methods tried,",
            "and the report follows it. Picking the winner on these same rows flatters it a little.",
        )
    stand_ins = int(np.count_nonzero(results.forecast.flags[results.scored] & int(_STAND_INS)))
    if stand_ins:
        share = percent(stand_ins / results.count)
        yield (
            "Fallbacks are included.",
            f"A simpler method stood in for {counted(stand_ins, 'forecast')} ({share}).",
        )
