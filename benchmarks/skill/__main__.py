"""Print the tables of docs/skill.md."""

import argparse
import logging
import os
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.skill.replay import errors, exceedances
from benchmarks.skill.sets import REAL, SIMULATED

RATIOS = (("auto", "boosted + recent"), ("auto, no recent", "boosted"))
ROWS = ["raw", "boosted", "auto, no recent", "persistence", "kalman", "analog", "boosted + recent", "auto"]


def show(title: str, table: pd.DataFrame) -> None:
    print(f"\n{title}\n{table.to_string(float_format='{:.3f}'.format)}", flush=True)


def compare(title: str, results: dict[str, dict[str, float]]) -> None:
    table = pd.DataFrame(results)
    show(f"{title}: RMSE, mean of stations", table.loc[ROWS])
    ratios = pd.DataFrame({f"{ours} / {peer}": table.loc[ours] / table.loc[peer] for ours, peer in RATIOS}).T
    show("Ratios", ratios.assign(**{"geometric mean": np.exp(np.log(ratios).mean(axis=1))}))
    show("Share within auto's 90% interval", table.loc[["coverage", "coverage, no recent"]])


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.skill", description=__doc__)
    shared = os.environ.get("DOWNSCALE_SHARED")
    parser.add_argument(
        "data",
        nargs="?",
        type=Path,
        default=shared and Path(shared, "data"),
        help="the folder that holds the real sets (default: $DOWNSCALE_SHARED/data); else only the sample",
    )
    parser.add_argument("--more", action="store_true", help="also replay other splits and issue hours")
    arguments = parser.parse_args()
    data = arguments.data
    absent = [dataset.folder for dataset in REAL if data and not (data / dataset.folder).is_dir()]
    if absent:
        parser.error(f"{data} lacks the folders {', '.join(absent)}")
    logging.disable(logging.WARNING)

    if data:
        compare("Real data", {dataset.name: errors(data, dataset, dataset.main) for dataset in REAL})
        peaks = {dataset.name: exceedances(data, dataset) for dataset in REAL if dataset.peaks}
        show("Exceedances of the 90th percentile", pd.concat(peaks))
    if data and arguments.more:
        trials = [(dataset, trial) for dataset in REAL for trial in dataset.others]
        compare("Other splits", {f"{d.name[:6]} {t.split}": errors(data, d, t) for d, t in trials})
    simulated = (SIMULATED.main, *SIMULATED.others) if arguments.more else (SIMULATED.main,)
    compare("Simulated sample", {trial.split: errors(Path(), SIMULATED, trial) for trial in simulated})


if __name__ == "__main__":
    main()
