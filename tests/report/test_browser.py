"""The report as a reader meets it, in headless Chromium."""

import os
import shutil
from contextlib import contextmanager

import pandas as pd
import pytest

BROWSERS = ("chromium", "chromium-browser", "google-chrome", "google-chrome-stable", "chrome")
# Playwright's own flags already turn off background networking, updates and sync.
FLAGS = ["--disable-gpu", "--disable-quic"]
ALL_DRAWN = """() => [...document.querySelectorAll("figure:not([hidden]) .plot")]
    .every((plot) => plot.querySelector(".trace, .hm image"))"""


@pytest.fixture(scope="module")
def browser():
    path = next(filter(None, map(shutil.which, BROWSERS)), None)
    if path is None:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("no Chromium on PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=FLAGS)


@contextmanager
def opened(browser, path):
    """The page, drawn; on leaving, it must have logged nothing and asked for nothing."""
    page, messages, requests = browser.new_page(offline=True), [], []
    page.on("console", lambda message: messages.append(message.text))
    page.on("pageerror", lambda error: messages.append(str(error)))
    page.on("request", lambda request: requests.append(request.url))
    page.goto(path.as_uri())
    page.wait_for_function(ALL_DRAWN)
    yield page
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    page.close()
    assert messages == []
    assert [url for url in requests if not url.startswith(("data:", "blob:"))] == [path.as_uri()]


def column(page, number):
    return page.locator(f"#rows tbody tr:visible td:nth-child({number})").all_text_contents()


@pytest.mark.parametrize("shape", ["late learner", "never split", "mdi alone"])
def test_unusual_results_are_drawn_too(browser, result_of, shape, tmp_path):
    result = result_of(shape)
    with opened(browser, result.report(tmp_path)) as page:
        assert page.locator(".plot .main-svg").count() >= 2
        assert len(column(page, 1)) == (result.summary()["window"] == result.windows[-1]).sum()


def test_the_page_opens_with_the_answer_and_ends_with_the_settings(browser, result_of, tmp_path):
    result = result_of("rolling")
    with opened(browser, result.report(tmp_path)) as page:
        assert page.locator("header + .alert").inner_text().endswith(result.record.alerts[0])
        assert page.locator("#answer :is(h2, h3)").all_inner_texts() == [
            "The model has skill in the last window.",
            f"Keep 1 of 5 groups, through {result.select()[0]}.",
            "Fading",
            "Since the window ending 2020-05-19",
        ]
        settings = " ".join(page.locator("#settings dl").inner_text().split())
        assert "random_state 0" in settings
        assert f"distimp {result.record.versions['distimp']}" in settings
        for tab in page.locator(".tab").all():
            tab.dispatch_event("click")
            page.wait_for_function(ALL_DRAWN)
        assert page.locator("#heat-map figure:visible .gtitle").text_content().startswith("MDA in")


def test_the_table_is_searched_filtered_and_sorted(browser, result_of, tmp_path):
    result = result_of("one window")
    by_mean = result.summary().query("method == 'mda'").sort_values("mean")["name"].tolist()
    with opened(browser, result.report(tmp_path)) as page:
        page.fill("#search", "NOISE_1")
        assert column(page, 1) == ["noise_1"] * 3
        assert page.inner_text("#matches") == "3 of 14 rows"
        page.fill("#search", "")
        for _ in ("ascending", "descending"):
            page.click("#rows th:has-text('q')")
            assert column(page, 2)[-5:] == ["MDI"] * 5
        page.select_option("#method", "mda")
        page.click("#rows th:has-text('Mean')")
        assert column(page, 1) == by_mean
        page.click("#rows th:has-text('Mean')")
        assert column(page, 1) == by_mean[::-1]
        page.click("#rows th:has-text('Name')")
        assert column(page, 1) == sorted(by_mean)


def test_awkward_names_stay_text(browser, result_of, awkward_names, tmp_path):
    regimes = pd.Series(["<b>bull</b>", "%{y}"] * 40, pd.bdate_range("2020-01-01", periods=80))
    names = {name.replace("\x07\x1b", "\\x07\\x1b") for name in awkward_names}
    short = {name for name in names if len(name) < 25}
    with opened(browser, result_of("awkward names").report(tmp_path, regimes)) as page:
        assert page.evaluate("window.hacked") is None
        assert page.locator("script").count() == 2
        assert page.inner_text("h1") == "What predicts <i>收益</i>"
        assert "<u>out</u>" in page.inner_text("#left-out")
        assert names == set(column(page, 1))
        for section in ("methods-compared", "groups"):
            assert short < set(page.locator(f"#{section} .ytick").all_text_contents())
        legend = page.locator("#regimes .legendtext").all_text_contents()
        assert [entry.split()[0] for entry in legend] == ["%{y}", "<b>bull</b>"]
        for section in ("importance", "heat-map"):
            hovered = "".join(hover_over_rows(page, section))
            assert all(name in hovered for name in ("%{x}", "<b>x</b>", "$a$", "2020"))


def hover_over_rows(page, section):
    """The hover label of each row of a section's figure, near its left or at its bar."""
    return page.locator(f"#{section} figure:visible .plot").evaluate(
        """(plot) => plot.layout.yaxis.tickvals.map((yval) => {
            Plotly.Fx.unhover(plot);
            Plotly.Fx.hover(plot, {xval: 0, yval});
            return plot.querySelector(".hovertext")?.textContent ?? "";
        })"""
    )
