"""The benchmarks. Each group yields the lines of one table, and its docstring is the caption."""

import json
import tempfile
from collections.abc import Callable, Iterator

from benchmarks.speed.measure import Bench, Timing
from benchmarks.speed.table import ALONE, BESIDE_PEER, Target, duration, heading, line, row

OTHER_METHODS = (
    *("raw", "persistence", "kalman", "linear", "mlr", "pfc", "pfc:delta=diagonal", "pfc:delta=unstructured"),
    *("pfc:basis=slice", "pfc:threshold=0.5", "spls", "continuum", "continuum:variant=stone-brooks"),
    *("lasso", "power"),
)
RADIUS_KM = 50


def inputs(bench: Bench, name: str) -> list[object]:
    folder = bench.data(name)
    return [folder / "grid*.nc", "--obs", folder / "obs.csv", "--variable", "o3"]


def fit(bench: Bench, name: str, method: str, *options: object) -> Timing:
    return bench.downscale("fit", *inputs(bench, name), "--method", method, *options, "--out", "{out}")


def small(bench: Bench) -> Iterator[str]:
    """`fit` at 2203 steps × 99 cells × 94 stations. `pfc` and `auto` are set beside the PCR peer."""
    yield BESIDE_PEER
    peers = {method: bench.peer(method, "small") for method in ("pcr", "pls", "ridge", "lasso")}
    for method, ratio in {"pcr": 2, "pls": 2.5, "ridge": 4, "lasso": 5, "pfc": 1, "auto": 1}.items():
        yield row(f"`{method}`", fit(bench, "small", method), Target(ratio), peers.get(method, peers["pcr"]))


def medium(bench: Bench) -> Iterator[str]:
    """`fit` at 8760 steps × 2500 cells × 500 stations. `auto` is set beside the PCR peer."""
    yield BESIDE_PEER
    peer, pcr, auto = bench.in_turn(
        lambda once: once.peer("pcr", "medium"),
        lambda once: fit(once, "medium", "pcr"),
        lambda once: fit(once, "medium", "auto"),
    )
    yield row("`pcr`", pcr, Target(5, megabytes=peer.megabytes), peer)
    yield row("`auto`", auto, Target(1), peer)
    for method, stations in {"pls": 4, "ridge": 2}.items():
        yield row(
            f"`{method}`", fit(bench, "medium", method), Target(10), bench.peer(method, "medium", stations)
        )


def large(bench: Bench) -> Iterator[str]:
    """`fit` at 2208 steps × 137,241 cells × 1200 stations (1.2 GB)."""
    yield ALONE
    for name, layout in {"large": "one file", "compressed": "92 compressed files"}.items():
        for method in ("pcr", "auto"):
            yield row(f"`{method}`, {layout}", fit(bench, name, method), Target(seconds=60, megabytes=2000))


def year(bench: Bench) -> Iterator[str]:
    """`fit` at 8760 steps × 137,241 cells × 1200 stations, in 365 files (4.8 GB)."""
    yield ALONE
    for method in ("pcr", "auto"):
        yield row(f"`{method}`", fit(bench, "year", method), Target(megabytes=4000))


def replay(bench: Bench) -> Iterator[str]:
    """`evaluate` of `linear`, `pcr` and `pfc` over 60 windows, at 2203 × 99 × 94."""
    yield BESIDE_PEER
    methods = ["--method=linear", "--method=pcr", "--method=pfc:components=1,size=1"]
    windows = ["--window=20d", "--horizon=5d", "--step=1d", "--windows=60", "--no-report"]
    job = ["evaluate", *inputs(bench, "small"), *methods, *windows, "--out", "{out}"]
    peer, ours = bench.in_turn(lambda once: once.peer("replay", "small"), lambda once: once.downscale(*job))
    yield row("Replay", ours, Target(10), peer)


def daily(bench: Bench) -> Iterator[str]:
    """Start-up, and `predict` for the last day of a set, given all of that set's files."""
    yield ALONE
    yield row("`--help`", bench.downscale("--help"), Target(seconds=0.2))
    for name, issued in {"small": "2024-08-30", "medium": "2023-12-31", "compressed": "2024-08-31"}.items():
        with tempfile.TemporaryDirectory(prefix="downscale-model-") as folder:
            job = [*inputs(bench, name), "--issued", issued, "--model", f"{folder}/model.nc"]
            timing = Bench(bench.root, repeats=1, limit=bench.limit).downscale(
                "fit", *inputs(bench, name), "--until", issued, "--out", folder
            )
            bench.failures += bool(timing.failure)
            if not timing.failure:
                timing = bench.downscale("predict", *job, "--out", "{out}/forecast.csv")
        yield row(f"`predict`, {name}", timing, Target(seconds=1 if name == "small" else None))


def methods_small(bench: Bench) -> Iterator[str]:
    """`fit` with the other methods and options, at 2203 × 99 × 94."""
    yield ALONE
    for method in OTHER_METHODS:
        yield row(f"`{method}`", fit(bench, "small", method))
    for options in (
        "pcr --cv loo",
        "pcr --radius 30",
        "pls --covariate temperature --lag 1d",
        "auto --jobs 1",
    ):
        yield row(f"`{options}`", fit(bench, "small", *options.split()))


def methods_medium(bench: Bench) -> Iterator[str]:
    """`fit` with the other methods, at 8760 × 2500 × 500."""
    yield from _wide_methods(bench, "medium", OTHER_METHODS)


def methods_large(bench: Bench) -> Iterator[str]:
    """`fit` with the other methods, at 2208 × 137,241 × 1200."""
    yield from _wide_methods(bench, "large", ("pls", "ridge", *(m for m in OTHER_METHODS if ":" not in m)))


def _wide_methods(bench: Bench, name: str, methods: tuple[str, ...]) -> Iterator[str]:
    """A method may refuse a whole grid and name `--radius`; it then gets one."""
    yield ALONE
    for method in methods:
        timing = fit(bench, name, method)
        if "--radius" in timing.failure:
            bench.failures -= 1
            yield row(f"`{method} --radius {RADIUS_KM}`", fit(bench, name, method, "--radius", RADIUS_KM))
        else:
            yield row(f"`{method}`", timing)


def commands(bench: Bench) -> Iterator[str]:
    """The other commands and the Python API, with their defaults."""
    yield ALONE
    for name, issued in {"small": "2024-08-30", "medium": "2023-12-30"}.items():
        both, folder = inputs(bench, name), bench.data(name)
        jobs = {
            "run": [*both, "--issued", issued, "--out", "{out}"],
            "evaluate": [*both, "--out", "{out}"],
            "pca": [folder / "grid.nc", "--variable", "o3", "--out", "{out}"],
            "pair": [*both, "--out", "{out}/pairs.csv"],
            "inspect": [folder / "grid.nc", folder / "obs.csv"],
        }
        for command, words in jobs.items():
            yield row(f"`{command}`, {name}", bench.downscale(command, *words))
        yield row(f"Python API, {name}", bench.python("-m", "benchmarks.speed.api_job", folder, issued))


def commands_large(bench: Bench) -> Iterator[str]:
    """The other commands at 2208 × 137,241 × 1200."""
    yield ALONE
    both, grid = inputs(bench, "large"), bench.data("large") / "grid.nc"
    yield row("`run`", bench.downscale("run", *both, "--issued", "2024-08-30", "--out", "{out}"))
    yield row("`evaluate`", bench.downscale("evaluate", *both, "--out", "{out}"))
    yield row("`pca`", bench.downscale("pca", grid, "--out", "{out}"))
    yield row("`pair`", bench.downscale("pair", *both, "--out", "{out}/pairs.csv"))


def readers(bench: Bench) -> Iterator[str]:
    """Reading large files."""
    yield ALONE
    aqs = bench.downscale("inspect", bench.data("aqs") / "hourly_44201.csv")
    yield row("`inspect`, an AQS year (9 million rows, 2 GB)", aqs, Target(megabytes=2000))
    yield row("`inspect`, 365 grid files", bench.downscale("inspect", bench.data("year") / "grid*.nc"))
    folder = bench.data("cmaq")
    options = ["--obs", folder / "obs.csv", "--obs-units=ug/m3", "--variable=o3", "--out", "{out}/pairs.csv"]
    surface = bench.downscale("pair", folder / "surface.ncf", *options)
    yield row("`pair`, CMAQ with one surface field", surface)
    alike = Target(seconds=1.25 * surface.seconds, megabytes=1.25 * surface.megabytes)
    full = bench.downscale("pair", folder / "full.ncf", *options)
    yield row("`pair`, CMAQ with 200 species × 35 layers (1.3 GB)", full, alike)


def scaling(bench: Bench) -> Iterator[str]:
    """`fit` at 2000 × 1000 × 100, and the factors by which ten times the size multiplies time and memory."""
    yield heading("Method", "Time, memory", "10× steps", "10× cells", "10× stations")
    for method in ("pcr", "pfc", "pls", "auto"):
        base, *larger = timings = [
            fit(bench, name, method) for name in ("base", "steps", "cells", "stations")
        ]
        failures = [f"**failed**: {timing.failure}" for timing in timings if timing.failure]
        factors = [
            f"{one.seconds / base.seconds:.1f}×, {one.megabytes / base.megabytes:.1f}×" for one in larger
        ]
        yield line(
            [f"`{method}`", *(failures or [f"{duration(base.seconds)}, {base.megabytes:.0f} MB", *factors])]
        )


def truncation(bench: Bench) -> Iterator[str]:
    """Relative differences between the truncated and the exact PCA of 30 components."""
    yield heading("Data", "Eigenvalues, worst", "Forecasts, RMS", "Forecasts, worst", "RMSE")
    for name in ("medium", "large"):
        timing = bench.python("-m", "benchmarks.speed.truncation", bench.data(name))
        figures = [] if timing.failure else [f"{value:.0e}" for value in json.loads(timing.output)]
        yield line([name, *(figures or [f"**failed**: {timing.failure}"])])


GROUPS: dict[str, Callable[[Bench], Iterator[str]]] = {
    group.__name__.replace("_", "-"): group
    for group in (
        *(small, medium, large, year, replay, daily, methods_small, methods_medium, methods_large),
        *(commands, commands_large, readers, scaling, truncation),
    )
}
