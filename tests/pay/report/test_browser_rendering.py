"""Both kinds of report in Chromium, and the escaping of user text in HTML and Markdown."""

import csv
import io
import re
from base64 import b64decode
from dataclasses import replace
from html import unescape
from xml.etree import ElementTree

import pytest
from helpers import COLUMNS, ROOT, publish_audit, run_audit_in_process

from evenhand.pay.report.document import _CAUTIONS_BY_CHECK, build_pay_document
from evenhand.reporting.context import ReportContext
from evenhand.reporting.page import render_page

HTML_LABEL = "<img src=x onerror=alert(1)>"
QUOTED_HEADER = 'pay "gross"; monthly'
LONG_LABEL = "W" * 200


@pytest.fixture(scope="module")
def published_runs(tmp_path_factory):
    """The runs of both samples, and of a payroll whose labels contain markup."""
    output_directory, csv_buffer = tmp_path_factory.mktemp("pages"), io.StringIO()
    records = [
        (job, group_name, base_pay + 10 * index)
        for job in ("=1+1", HTML_LABEL, LONG_LABEL)
        for group_name, base_pay in ((HTML_LABEL, 900), ("[b](x) *y*", 1100))
        for index in range(20)
    ]
    csv.writer(csv_buffer).writerows([("job", "sex", QUOTED_HEADER), *records])
    sample_runs = {
        name: publish_audit(ROOT / "data" / f"{name}.yaml", output_directory / "samples")
        for name in ("staff", "loans")
    }
    columns = COLUMNS | {"value": QUOTED_HEADER}
    markup_run = run_audit_in_process(output_directory, csv_buffer.getvalue(), columns=columns)
    return sample_runs | {"markup": markup_run}


@pytest.fixture
def open_report(browser):
    """A function that loads a report and asserts that it causes no other request or event."""
    page, requested_urls, unexpected_events = browser.new_page(), [], []
    page.route(lambda url: not url.startswith("file:"), lambda route: route.abort())
    page.on("request", lambda request: requested_urls.append(request.url))
    for event_name in ("console", "pageerror", "dialog"):
        page.on(event_name, lambda event: unexpected_events.append(event))

    def load_page(run, viewport_width=1200):
        url = (run.path / "report.html").as_uri()
        page.set_viewport_size({"width": viewport_width, "height": 800})
        page.goto(url, wait_until="load")
        assert (requested_urls, unexpected_events) == ([url], [])
        return page

    yield load_page
    page.close()


@pytest.mark.parametrize("viewport_width", [1200, 360])
@pytest.mark.parametrize("run_name", ["staff", "loans", "markup"])
def test_report_is_self_contained_and_fits_viewport(
    published_runs, open_report, run_name, viewport_width
):
    page = open_report(published_runs[run_name], viewport_width)
    assert page.evaluate("document.documentElement.scrollWidth") <= viewport_width
    assert page.locator("figure svg").count() >= 4
    assert page.locator("script, img").count() == 0
    assert not re.search(r"\b(nan|None|inf)\b", page.inner_text("body"))


@pytest.mark.parametrize(
    ("run_name", "expected_headings"),
    [
        ("staff", ["Findings", "What it costs", "Statutory figures", "The raises"]),
        ("loans", ["Findings", "Who is selected", "Other techniques", "Certification"]),
    ],
)
def test_report_has_expected_sections_and_prints_to_pdf(
    published_runs, open_report, run_name, expected_headings
):
    page = open_report(published_runs[run_name])
    headings = page.locator("h2").all_inner_texts()
    assert [heading for heading in headings if heading in expected_headings] == expected_headings
    assert 2 <= len(re.findall(rb"/Type /Page\b", page.pdf(format="A4"))) <= 8


@pytest.mark.parametrize("run_name", ["staff", "markup"])
def test_first_page_fits_one_letter_sheet_with_every_caution(published_runs, browser, run_name):
    with published_runs[run_name].connect() as database:
        context = ReportContext.read(database, [], dict.fromkeys(_CAUTIONS_BY_CHECK, ""))
        document = replace(build_pay_document(context), sections=[], appendix=[])
    with browser.new_page() as page:
        page.set_content(render_page(document).html)
        assert len(re.findall(rb"/Type /Page\b", page.pdf(format="Letter"))) == 1


def test_user_text_is_escaped_in_html(published_runs, open_report):
    page = open_report(published_runs["markup"])
    figure_titles = set(page.locator("h3").all_inner_texts())
    assert {"=1+1 (40 people)", f"{HTML_LABEL} (40 people)"} < figure_titles
    assert QUOTED_HEADER in page.locator("td").all_inner_texts()
    assert HTML_LABEL in page.locator("svg text").all_text_contents()


def test_user_text_is_escaped_in_markdown_metadata(published_runs):
    with published_runs["markup"].connect() as database:
        markdown = render_page(build_pay_document(ReportContext.read(database, [], {}))).markdown
    assert f"lower for {HTML_LABEL} than for [b](x) *y*" in unescape(markdown["findings"])
    assert not set("<>[]*") & set(markdown["findings"])
    encoded_image = re.search(r"\(data:image/svg\+xml;base64,([^)]+)\)", markdown["chart"])[1]
    chart_texts = list(ElementTree.fromstring(b64decode(encoded_image)).itertext())
    assert chart_texts[:2] == ["Proposed: pooled method", "12,000"]
