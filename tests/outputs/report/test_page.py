import html
import json
import re
from dataclasses import replace

import numpy as np
import pytest

from downscale.data.flags import Flag
from downscale.data.grid import Cells
from downscale.outputs.report import station_data, write_report
from downscale.outputs.report.mesh import MOST_PATCHES, Mesh, western_edge
from downscale.outputs.report.outlines import outlines
from tests.outputs.examples import make_cells, make_replay
from tests.outputs.report.contents import CASES, content_of, usual


@pytest.fixture
def page(tmp_path):
    def write(content):
        write_report(content, tmp_path / "report.html")
        return (tmp_path / "report.html").read_text(encoding="utf-8")

    return write


def verdict(text):
    return html.unescape(re.sub(r"<[^>]+>", "", re.search(r'<section id="verdict".*?</section>', text)[0]))


def embedded(text):
    return json.loads(re.search(r'id="data">(.*?)</script>', text)[1])


def with_errors(days=30, **errors):
    return content_of(make_replay(days=days, errors=errors))


def test_the_verdict_gives_the_gain_and_where_it_fails(page):
    content = usual()
    rmse = {
        name: np.sqrt(np.mean((forecast.value - content.replay.observed) ** 2))
        for name, forecast in content.replay.forecasts.items()
    }
    words = verdict(page(content))
    assert words.startswith(
        f"auto beats the raw model: its error is {1 - rmse['auto'] / rmse['raw']:.1%} lower"
    )
    assert (
        f"Over 2,160 forecasts at 3 stations, the root mean square error (RMSE) is {rmse['auto']:.2f} ppb"
        in words
    )
    assert (
        f"Better than persistence. The error is {1 - rmse['auto'] / rmse['persistence']:.1%} lower (95%"
        in words
    )
    assert "Worse than the raw model at 1 of 3 stations, clearly so at 1. The worst: B (error +" in words
    assert "For the daily maximum 1-hour value," in words
    assert re.search(r"Of \d+ exceedances of 70 ppb, auto caught \d+", words)


@pytest.mark.parametrize(
    ("make", "said"),
    [
        (lambda: with_errors(pcr=12.0, raw=10.0), "pcr is worse than the raw model"),
        (lambda: with_errors(pcr=20.0, raw=10.0), "at leads of 0–23 hours"),
        (lambda: with_errors(pcr=10.0, raw=10.0), "No clear difference between pcr and the raw model"),
        (lambda: with_errors(days=3, pcr=4.0, raw=10.0), "too few days to tell"),
        (lambda: with_errors(pcr=8.0, raw=10.0, kalman=4.0), "Worse than the Kalman filter. The error is"),
        (CASES["several methods"], "pls is the best of 2 methods tried"),
        (CASES["nothing observed"], "Nothing could be scored"),
        (CASES["only the reference"], "The error of the raw model is"),
        (CASES["no grid, no positions, one daily station"], "“perfect weather”"),
    ],
)
def test_the_verdict_is_honest(page, make, said):
    assert said in verdict(page(make()))


def test_narrow_intervals_and_fallbacks_are_pointed_out(page):
    replay = make_replay()
    auto = replay.forecasts["auto"]
    flags = np.zeros_like(auto.flags)
    flags[:, 0] = Flag.FALLBACK_RAW
    replay.forecasts["auto"] = replace(auto, lower=auto.value - 1, flags=flags)
    words = verdict(page(content_of(replay)))
    assert "The 90% intervals are too narrow" in words
    assert "stood in for 720 forecasts (33.3%)" in words


def test_the_same_content_gives_the_same_page(page):
    assert page(usual()) == page(usual())


def test_a_large_network_keeps_to_the_budget_and_the_named_station_stays_whole(page, monkeypatch):
    monkeypatch.setattr(station_data, "SERIES_BYTES", 100_000)
    monkeypatch.setattr(station_data, "WEIGHT_VALUES", 100)
    data = embedded(page(usual([f"s{number}" for number in range(60)], station="s33")))
    sizes = {row: len(series["codes"]) for row, series in data["past"]["stations"].items()}
    assert len(sizes) == 60
    assert sum(sizes.values()) < 100_200
    assert data["opensOn"] == 33
    assert data["past"]["stations"]["33"]["first"] == 0 < data["past"]["stations"]["34"]["first"]
    assert list(data["weights"])[:2] == ["33", "1"]  # the worst station comes next
    assert len(data["weights"]) == 5


@pytest.mark.parametrize("listed", [False, True])
def test_merging_cells_keeps_the_total_weight(listed):
    cells = make_cells(101, 149)
    mesh = Mesh(Cells(cells.latitude, cells.longitude, (len(cells),)) if listed else cells)
    assert MOST_PATCHES / 2 < mesh.size <= MOST_PATCHES
    assert mesh.total(np.ones(len(cells))).sum() == len(cells)
    assert (mesh.mean(np.full(len(cells), 2.0)) == 2).all()


def test_a_map_is_cut_where_there_is_nothing():
    assert western_edge(np.array([170.0, -170.0])) == 0
    assert western_edge(np.arange(-180.0, 180.0, 5), otherwise=10.0) == 10
    assert western_edge(np.arange(-180.0, 180.0, 5)) == -180


def test_outlines_follow_the_coast_across_the_dateline():
    north, east = outlines(np.array([-19.0, -16.0]), np.array([177.0, -179.0]), west=0.0)
    assert np.nanmin(np.hypot(north + 18.14, east - 178.44)) < 0.1  # Suva, Fiji
    assert 180 < np.nanmax(east) < 185
    assert np.nanmax(np.abs(np.diff(east))) < 1
