"""The report in a real browser."""

import shutil

import numpy as np
import pytest

from downscale.outputs.report import write_report
from tests.outputs.report.contents import CASES, ODD_NAMES, usual

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="no Chromium on PATH")


@pytest.fixture(scope="module")
def tab():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM)
        yield browser.new_context(offline=True).new_page()
        browser.close()


@pytest.fixture
def show(tab, tmp_path):
    """Opens a report. The test fails on a script error, a dialog or a request for anything else."""
    trouble, path = [], tmp_path / "report.html"
    listeners = {
        "pageerror": lambda error: trouble.append(error.stack),
        "console": lambda message: trouble.append(message.text),
        "dialog": lambda dialog: (trouble.append(dialog.message), dialog.dismiss()),
        "request": lambda request: (
            request.url.startswith((path.as_uri(), "data:")) or trouble.append(request.url)
        ),
    }
    for event, listener in listeners.items():
        tab.on(event, listener)

    def open_report(content):
        write_report(content, path)
        tab.goto(path.as_uri())
        return tab

    yield open_report
    for event, listener in listeners.items():
        tab.remove_listener(event, listener)
    assert trouble == []


def first_column(page):
    return page.locator("#station-table td:first-child").all_text_contents()


@pytest.mark.parametrize("case", CASES)
def test_every_figure_is_drawn_or_explained(show, case):
    page = show(CASES[case]())
    shown = page.locator("[data-figure]:has(> svg, > .absent)").count()
    assert shown == page.locator("[data-figure]").count() > 0
    assert page.locator("svg [d*=NaN], svg [d*=Infinity], svg [d*=undefined]").count() == 0
    assert "NaN" not in page.inner_text("body")


def test_a_usual_report_has_every_figure_with_units(show):
    page = show(usual())
    labels = page.locator("[data-figure] > svg").evaluate_all(
        "all => Object.fromEntries(all.map(svg => [svg.parentNode.dataset.figure, svg.ariaLabel]))"
    )
    assert len(labels) == page.locator("figure").count() == 20
    assert labels["lead"] == "RMSE (ppb) against Lead (hours)"
    assert labels["series"] == "O₃ (ppb) against Time (UTC)"


def test_the_reader_sorts_the_table_and_picks_a_station(show):
    content = usual(station="C")
    page = show(content)
    assert page.locator("#station-choice option:checked").text_content() == "C"
    assert first_column(page)[0] == "B"
    page.get_by_role("button", name="RMSE (ppb)").click()
    assert first_column(page)[-1] == "B"
    page.get_by_role("button", name="Station").dblclick()
    assert first_column(page) == ["C", "B", "A"]

    before = page.inner_html("[data-figure=series]")
    page.locator("#station-table a", has_text="B").click()
    assert page.locator("#station-choice option:checked").text_content() == "B"
    assert page.inner_html("[data-figure=series]") != before
    series = page.evaluate("seriesOf(data.past, 1)")
    np.testing.assert_allclose(series["observed"], content.replay.observed[:, 1], atol=0.005)
    np.testing.assert_allclose(series["upper"], content.replay.forecasts["auto"].upper[:, 1], atol=0.005)


def test_a_grid_across_the_dateline_is_one_piece(show):
    west, east = show(CASES["dateline"]()).evaluate(
        "extent(patches.flat().map(([east]) => east), stationEast)"
    )
    assert east - west == pytest.approx(3, abs=0.05)


def test_odd_names_stay_text(show):
    page = show(usual(ODD_NAMES))
    assert page.locator("#station-choice option").all_text_contents() == ODD_NAMES
    assert sorted(first_column(page)) == sorted(ODD_NAMES)
    assert (page.locator("script").count(), page.locator("img").count()) == (2, 0)
