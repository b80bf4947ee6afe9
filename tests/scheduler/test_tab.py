from urllib.parse import quote

import httpx
import pytest
from harness import APPLE, BP, Workspace, find_instruments, find_portfolios, load_holdings, pipeline, positions, read
from playwright.sync_api import expect

HOSTILE = "<img src=x onerror=document.title='ran'>"


@pytest.fixture(scope="module")
def failed_run(scheduler, tmp_path_factory):
    workspace = Workspace(tmp_path_factory.mktemp("tab")).seed()
    workspace.put({"in.csv": positions(("GROWTH", APPLE, HOSTILE), ("GROWTH", BP, "=1+1"), ("INCOME", BP, 7))})
    definition = pipeline(read(), find_portfolios(), find_instruments(), load_holdings()) | {"name": "tab"}
    run_id = scheduler.trigger(scheduler.define(definition, workspace=workspace))
    assert scheduler.final_state("tab", run_id) == "failed"
    return quote(run_id, safe="")


@pytest.fixture(scope="module")
def page(scheduler, browser):
    page = browser.new_page(locale="en-US", color_scheme="light", viewport={"width": 1500, "height": 1000})
    page.set_default_timeout(60_000)
    page.goto(scheduler.airflow.url)
    page.fill("input[name=username]", "admin")
    page.fill("input[name=password]", scheduler.airflow.password)
    page.click("button[type=submit]")
    page.wait_for_url(lambda url: "/auth/" not in url)
    return page


def test_the_tab_shows_a_run_and_keeps_html_as_text(scheduler, failed_run, page):
    page.goto(f"{scheduler.airflow.url}/dags/tab/runs/{failed_run}")
    page.locator("a[href$='/plugin/dataflow']").click()
    tab = page.frame_locator("iframe")
    assert "/in.csv" in tab.locator("#files").inner_text()  # which comes last, so the page is whole
    assert "1 of 3 records loaded, 2 failed; 1 portfolio held back." in tab.locator("h1").inner_text()
    assert tab.locator(".arrow text:not(.small)").all_text_contents() == ["3", "3", "3"]
    assert "Fund/GROWTH" in tab.locator("#portfolios tr").first.inner_text()
    assert HOSTILE in tab.locator(".reason").inner_text()
    assert tab.locator("img").count() == 0

    tab.get_by_label("Search").fill(BP.lower())
    tab.get_by_label("Search").press("Enter")
    tab.locator(".reason tr", has_text="/in.csv:2").wait_for(state="detached")
    assert "/in.csv:3" in tab.locator(".reason tr").inner_text()

    with page.expect_download() as download:
        tab.get_by_text("Download the failed records").click()
    assert "'=1+1" in download.value.path().read_text()


def test_the_tab_follows_airflows_theme_and_not_the_systems(scheduler, failed_run, page):
    page.evaluate("localStorage.setItem('theme', 'dark')")
    page.goto(f"{scheduler.airflow.url}/dags/tab/runs/{failed_run}/plugin/dataflow")
    expect(page.frame_locator("iframe").locator("html")).to_have_css("color-scheme", "dark", timeout=60_000)


@pytest.mark.parametrize("name", ["report", "failed.csv"])
def test_an_anonymous_request_is_refused(scheduler, failed_run, name):
    reply = httpx.get(f"{scheduler.airflow.url}/rcf/tab/{name}?run_id={failed_run}", trust_env=False, timeout=60)
    assert reply.status_code == 401
    assert "GROWTH" not in reply.text


def test_a_run_without_a_report_says_so(scheduler, page):
    reply = page.request.get(f"{scheduler.airflow.url}/rcf/tab/report?run_id=unknown")
    assert reply.status == 404
    assert "This run has no report." in reply.text()


def test_another_dags_id_does_not_open_the_run(scheduler, failed_run, page):
    assert page.request.get(f"{scheduler.airflow.url}/rcf/tab./report?run_id={failed_run}").status == 404
