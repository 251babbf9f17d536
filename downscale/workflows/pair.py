"""`pair`: what was read and matched, before any fitting."""

from functools import partial

import numpy as np

from downscale.data.clock import instant, time_text
from downscale.errors import OptionError
from downscale.options import Options
from downscale.outputs.tables import pairs_table
from downscale.parallel import Workers
from downscale.workflows import pairing
from downscale.workflows.fit import warn_of_shifted_cycle
from downscale.workflows.outcome import Outcome, Summary
from downscale.workflows.periods import Timeline
from downscale.workflows.sources import open_sources


def pair(options: Options, workers: Workers) -> Outcome:
    if not options.grid:
        raise OptionError("No grid was given. Name the NetCDF files to pair the observations with.")
    sources = open_sources(options, workers)
    since, until = instant(options.since), instant(options.until)
    paired = pairing.pair(sources, options, workers, since, until)
    inputs, placement = paired.inputs, paired.placement
    assert inputs.local is not None
    observed, dropped = Timeline.of(paired).screened(inputs.observed, causal=False)
    rows = np.full(len(observed), -1)
    np.maximum.at(rows, inputs.time, np.arange(len(inputs.time)))  # of overlapping runs, the newest
    rows = rows[rows >= 0]
    observed, model = observed[inputs.time[rows]], inputs.local[rows]
    both = np.isfinite(observed) & np.isfinite(model)
    if not both.any():
        raise pairing.no_pairs(sources, since, until)
    warn_of_shifted_cycle(inputs, sources)

    facts = {
        "stations": both.any(axis=0).sum(),
        "pairs": both.sum(),
        "from": time_text(paired.time[rows][both.any(axis=1)][0]),
        "to": time_text(paired.time[rows][both.any(axis=1)][-1]),
        "mean observed": f"{observed[both].mean():.4g}",
        "mean of the model": f"{model[both].mean():.4g}",
    }
    for reason, counts in pairing.add_counts(paired.dropped, dropped).items():
        if counts.any():
            facts[f"rows dropped: {reason}"] = counts.sum()
    units = paired.units.output
    assumed = ". The observations give no units: if they differ, add --obs-units" * (
        not sources.observations.units
    )
    summary = Summary(
        f"Paired {sources.variable}" + f" in {units}{assumed}" * bool(units),
        {
            "": np.array(list(facts), object),
            "value": np.array([str(value) for value in facts.values()], object),
        },
    )
    table = partial(
        pairs_table, placement.stations.ids, paired.time[rows], observed, model, units, placement.distance_km
    )
    return Outcome(tables={"pairs": table}, summaries=[summary])
