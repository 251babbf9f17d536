"""`fit`: learn each station's correction from the training period."""

import logging
from collections.abc import Sequence
from functools import partial, reduce

import numpy as np

from downscale.data.arrays import HOUR, TASK_VALUES, Array, picked, row_slices
from downscale.data.bundle import bundle
from downscale.data.clock import instant
from downscale.data.flags import flag_text
from downscale.data.quality import cycle_shift
from downscale.errors import OptionError, describe, listing
from downscale.methods.contract import Tuning
from downscale.methods.inputs import Inputs
from downscale.methods.table import Choice, choose, load
from downscale.methods.trainer import Trainer, Training
from downscale.options import Options
from downscale.options.declared import DAILY_RULES
from downscale.outputs.model_file import Model, write_model
from downscale.outputs.tables import coefficients_table, column_table
from downscale.parallel import Workers
from downscale.workflows.issuing import observations_end, training_end, warn_of_unused_delay
from downscale.workflows.outcome import Outcome, Summary, percent
from downscale.workflows.pairing import Paired, add_counts, no_pairs, pair
from downscale.workflows.periods import Timeline
from downscale.workflows.settings import daily_request, model_settings
from downscale.workflows.sources import Sources, open_sources

log = logging.getLogger(__name__)

_CYCLE_STATIONS = 100


@bundle
class Fitted:
    """A model with what it was made from."""

    model: Model
    paired: Paired
    inputs: Inputs
    """The training period, screened."""
    training: Training
    dropped: dict[str, Array]


def fit(options: Options, workers: Workers) -> Outcome:
    choice = single_method(options)
    sources = open_sources(options, workers)
    return fit_outcome(
        fit_model(choice, sources, options, workers, training_end(sources, options, for_newest_run=False)),
        workers,
    )


def choose_methods(labels: Sequence[str], options: Options) -> list[Choice]:
    """The methods that are named, `auto` if none is."""
    choices = [choose(label) for label in dict.fromkeys(labels or ["auto"])]
    for choice in choices:
        if choice.method.needs_grid and not options.grid:
            raise OptionError(f"The method {choice.label} needs a grid. Name its files, or choose another.")
    if options.since and options.until and options.since >= options.until:
        raise OptionError(f"--since {options.since} is not before the end of training, {options.until}.")
    return choices


def single_method(options: Options) -> Choice:
    choices = choose_methods(options.method, options)
    if len(choices) > 1:
        raise OptionError(
            f"Found the methods {listing(options.method)}. Fit one; `evaluate` compares several."
        )
    return choices[0]


def tuning(options: Options, workers: Workers) -> Tuning:
    return Tuning(leave_one_out=options.cv == "loo", workers=workers)


def fit_model(
    choice: Choice, sources: Sources, options: Options, workers: Workers, until: np.datetime64 | None
) -> Fitted:
    """Fit on what was known at `until`; by default on all steps up to the last observation."""
    since, end = instant(options.since), observations_end(sources) if until is None else until
    paired = pair(sources, options, workers, since, end)
    period = Timeline.of(paired).training(since, until)
    if period is None:
        raise no_pairs(sources, since, until)
    inputs, dropped = period
    warn_of_shifted_cycle(inputs, sources)
    warn_of_unused_delay(sources, options)
    request = daily_request(options, paired, inputs.observed)
    log.info("Fitting %s at %d stations on %d records.", choice.label, inputs.stations, len(inputs.time))
    rules = _rules(paired, request.rule)
    trainer = Trainer(inputs, tuning(options, workers), rules, request.fixed_offset)
    inputs, training = trainer.inputs, trainer.train(choice)

    placement = paired.placement
    model = Model(
        method=choice.label,
        forecaster=training.forecaster,
        variable=sources.variable,
        units=paired.units.output,
        step=inputs.step,
        grid_step=sources.grid.step if sources.grid else None,
        cells=inputs.cells,
        stations=placement.stations,
        cell=placement.cell,
        distance_km=placement.distance_km,
        day_offset=placement.day_offset,
        start=inputs.origin + inputs.time.min() * inputs.step,
        end=inputs.origin + inputs.time.max() * inputs.step,
        settings=model_settings(options, paired, request),
        files=sources.files,
    )
    return Fitted(model, paired, inputs, training, add_counts(paired.dropped, dropped))


def _rules(paired: Paired, asked: str | None) -> list[str]:
    """The daily statistics to prepare for, so that `predict --daily` needs no new fit."""
    ozone = paired.sources.variable == "o3"
    return [rule for rule in DAILY_RULES if ozone or rule == asked or not rule.startswith("mda8")]


def warn_of_shifted_cycle(inputs: Inputs, sources: Sources) -> None:
    if inputs.local is None or inputs.step != HOUR:
        return
    some = slice(None, None, 1 + inputs.stations // _CYCLE_STATIONS)
    observed, local = picked(inputs.observed[:, some], inputs.time), inputs.local[:, some]
    if shift := cycle_shift(observed, local, inputs.time % 24):
        log.warning(
            "%s: the daily cycle of the observations is %d hours from the model's. If their times are local, "
            "name the zone with --timezone.",
            describe(sources.observations.files),
            abs(shift),
        )


def fit_outcome(fitted: Fitted, workers: Workers, baselines: Sequence[str] = ()) -> Outcome:
    """The model, its tables, and its cross-validated error beside the raw model's and the `baselines`'."""
    model, inputs, training = fitted.model, fitted.inputs, fitted.training
    routine, result = np.flatnonzero(training.routine), training.fit
    samples = training.samples.take(routine)
    forecasts = {model.method: (training.held_out.values, routine)}
    if inputs.local is not None:
        forecasts["raw"] = inputs.local, samples.row
    observed = picked(inputs.observed, inputs.time[samples.row])
    counts, errors = _errors(forecasts, observed, workers)
    diagnostics = {
        "station": model.stations.ids,
        "method": np.full(inputs.stations, model.method, object),
        "settings": np.array(result.settings, object),
        "n": _training_counts(inputs),
        "distance_km": model.distance_km.round(3),
        "rmse_raw": errors.get("raw", np.full(inputs.stations, np.nan)).astype(np.float32),
        "rmse_cv": errors[model.method].astype(np.float32),
        "flag": np.array([flag_text(int(bits)) for bits in result.flags], object),
        "units": np.full(inputs.stations, model.units, object),
        "dropped": sum(fitted.dropped.values(), np.zeros(inputs.stations, int)),
        **{f"dropped_{reason}": counts for reason, counts in sorted(fitted.dropped.items())},
    }
    if flagged := list(model.stations.ids[result.flags != 0]):
        log.warning(
            "Too little data for a fit of their own, so flagged in the diagnostics: %s.", listing(flagged)
        )

    for name in baselines:
        if name not in forecasts:
            forecasts[name] = load(name).fit(inputs, samples, {}, Tuning()).held_out, np.arange(len(samples))
    if baselines:
        counts, errors = _errors(forecasts, observed, workers)
    return Outcome(
        tables={
            "coefficients": partial(coefficients_table, model.stations.ids, result.terms, result.estimates),
            "diagnostics": partial(column_table, diagnostics),
        },
        files={"model.nc": partial(write_model, model)},
        summaries=[_summary(model, counts, errors)] if counts.any() else [],
        flags=int(np.bitwise_or.reduce(result.flags)),
        model=model,
    )


def _training_counts(inputs: Inputs) -> Array:
    """How many steps have both an observation and a model value at each station."""
    paired = np.isfinite(inputs.response)
    if inputs.local is not None:
        paired &= np.isfinite(inputs.local)
    if inputs.run_issued is not None:  # runs share steps
        order = np.argsort(inputs.time)
        paired = np.logical_or.reduceat(paired[order], np.unique(inputs.time[order], return_index=True)[1])
    return paired.sum(axis=0, dtype=np.int32).astype(int)


def _errors(
    forecasts: dict[str, tuple[Array, Array]], observed: Array, workers: Workers
) -> tuple[Array, dict[str, Array]]:
    """Each station's count of the rows that all forecasts have, and each forecast's RMSE on them.

    A forecast is given as values, which are floored at zero, and its row for each of `observed`.
    """

    def sums(rows: slice) -> Array:
        errors = np.stack([np.maximum(picked(values, at[rows]), 0) for values, at in forecasts.values()])
        errors -= observed[rows]
        lacking = ~np.isfinite(errors).all(axis=0)
        np.copyto(errors, 0, where=lacking)
        return np.vstack([len(lacking) - lacking.sum(axis=0), np.einsum("mrs,mrs->ms", errors, errors)])

    counts, *squares = reduce(
        np.add, workers.local.map(sums, row_slices(*observed.shape, values=TASK_VALUES))
    )
    return counts, dict(zip(forecasts, np.sqrt(squares / np.where(counts > 0, counts, np.nan)), strict=True))


def _summary(model: Model, counts: Array, errors: dict[str, Array]) -> Summary:
    scored = counts > 0
    names = sorted(errors, key=lambda name: errors[name][scored].mean())
    table = np.array([errors[name][scored] for name in names])
    columns = {"method": np.array(names, object), "RMSE": table.mean(axis=1)}
    reference = next((name for name in ("raw", "persistence") if name in errors), None)
    if reference and errors[reference][scored].any():
        base = errors[reference][scored]
        columns[f"gain over {reference}"] = percent(1 - table.mean(axis=1) / base.mean())
        columns["stations better"] = (table < base).sum(axis=1)
    units = f" in {model.units}" if model.units else ""
    observed_weather = any(covariate["source"] != "grid" for covariate in model.settings["covariates"])
    title = f"Cross-validated error of {model.variable}{units}, mean of {scored.sum()} stations"
    return Summary(title + " (perfect weather: covariates were observed)" * observed_weather, columns)
