"""The report's controls in a real browser, as a file and inside MLflow's frame."""

from dataclasses import replace

import pytest
from playwright.sync_api import expect

from summexp.analysis.comparison import compare_runs
from summexp.analysis.settings import CompareSettings
from summexp.corpus.rows import Row
from summexp.corpus.statistics import describe
from summexp.report.comparison import write_report
from summexp.report.dataset_card import write_card
from summexp.tracking.store import Store
from tests.analysis.fakes import LEAD, run, trained, with_nll
from tests.browser import chromium, mlflow_ui

pytestmark = pytest.mark.slow
expect.set_options(timeout=30_000)

MARKUP = "</script><img src=x onerror='document.body.remove()'><!-- &amp; (a+b"
ROWS = 36


def write(folder, filler=""):
    """gpt2 does better with each row and t5 worse, so they disagree most at the ends. Both fail on row 20."""
    rising = [place / 50 if place != 20 else 0.0 for place in range(ROWS)]
    falling = [0.6 - place / 100 if place != 20 else 0.0 for place in range(ROWS)]
    results = with_nll([run(trained(), rising), run(trained("t5"), falling), run(LEAD, [0.1] * ROWS)])
    for each in results:
        each.lines[3]["document"] += f" {MARKUP}"
        each.lines[24]["document"] += filler
    results[0].lines[7] |= {
        "prediction": "It is Document 00007. It cost 99 pounds. It is short.",
        "unsupported_number": 1,
        "unsupported_sentences": ["It cost 99 pounds."],
        "least_supported": "It cost 99 pounds.",
    }
    results[0].lines[9] |= {"unsupported_sentences": [], "least_supported": "Summary 9"}
    results[1].lines[5]["summary_nll"] = None
    elsewhere = replace(run(LEAD, [0.1]), rows_digest="other")
    return write_report(compare_runs([*results, elsewhere], CompareSettings()), folder)[0]


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    return write(tmp_path_factory.mktemp("report"))


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def page(browser):
    with browser.new_context(viewport={"width": 1400, "height": 900}) as context:
        yield context.new_page()


def use_the_controls(page):
    page.get_by_role("link", name="Every row").first.click()
    rows = page.locator(".explorer").first
    ids, status = rows.locator("article .id"), rows.get_by_role("status").first
    expect(status).to_be_in_viewport()
    expect(status).to_have_text("1 to 10 of 36")
    expect(ids.first).to_have_text("r0")
    expect(rows.locator("article").first.locator("h4")).to_have_text(["Document", "Reference", "t5", "gpt2", "lead"])

    rows.get_by_label("Sort by").select_option(label="gpt2")
    expect(ids.first).to_have_text("r35")
    rows.get_by_label("Order").select_option(label="Lowest first")
    rows.get_by_label("Sort by").select_option(label="Mean of the models")
    expect(ids.first).to_have_text("r20")
    rows.get_by_label("Type").select_option(label="chat")
    expect(ids).to_have_text([f"r{place}" for place in range(1, 30, 3)])
    rows.get_by_role("button", name="Next").first.click()
    expect(ids).to_have_text(["r31", "r34"])

    rows.get_by_label("Only rows with an unsupported").check()
    rows.get_by_label("Type").select_option(label="All types")
    expect(ids).to_have_text(["r7"])
    expect(rows.locator("article mark.number")).to_have_text(["99"])
    expect(rows.locator("article mark.sentence")).to_have_text(["It cost ", "99", " pounds."])
    rows.get_by_label("Only rows with an unsupported").uncheck()

    rows.get_by_label("Search").fill("(A+B")
    expect(ids).to_have_text(["r3"])
    expect(rows.locator("article .text").first).to_have_text(f"Document 00003 {MARKUP}")
    expect(rows.locator("mark.found")).to_have_text(["(a+b"])
    expect(rows.locator("img")).to_have_count(0)


def test_the_controls_in_a_file(page, report):
    errors = []
    page.on("pageerror", lambda error: errors.append(error))
    page.on("console", lambda message: errors.append(message.text))
    page.goto(report.as_uri())
    use_the_controls(page)
    rows = page.locator(".explorer").first
    rows.get_by_label("Search").fill("no such words")
    expect(rows.get_by_role("status").first).to_have_text("No row matches.")
    rows.get_by_label("Search").fill("")

    rows.get_by_text("Arms to show").click()
    rows.get_by_role("checkbox", name="lead").uncheck()
    expect(rows.locator("article").first.locator(".summary h4")).to_have_text(["t5", "gpt2"])
    rows.get_by_label("Metric").select_option(label="Summary NLL")
    rows.get_by_label("Sort by").select_option(label="t5")
    rows.get_by_label("Page").first.fill("99")
    rows.get_by_label("Page").first.press("Enter")
    expect(rows.locator("article .id").last).to_have_text("r5")  # it has no score
    expect(rows.get_by_role("button", name="Next").first).to_be_disabled()
    expect(page.locator(".explorer").last.get_by_role("status").first).to_have_text("1 to 1 of 1")
    assert not errors


def test_a_phone_in_the_dark_can_read_it(page, report):
    page.set_viewport_size({"width": 390, "height": 800})
    page.emulate_media(color_scheme="dark")
    page.goto(report.as_uri())
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    expect(page.locator("body")).to_have_css("background-color", "rgb(18, 22, 28)")
    # A label of 10 points is 13 pixels high at a figure's own size.
    assert page.locator("img").evaluate_all("all => all.every(image => image.width > 0.75 * image.naturalWidth)")
    name = page.locator(".ranking tbody th").first
    before = name.bounding_box()["x"]
    assert page.locator(".scroll").first.evaluate("table => { table.scrollLeft = 200; return table.scrollLeft }") == 200
    assert name.bounding_box()["x"] == before


def test_the_dataset_card_fits_a_phone(page, tmp_path):
    rows = [
        Row(str(place), f"Document {place % 5}", "Summary", f"a_type_with_a_long_name_{place % 2}")
        for place in range(6)
    ]
    page.set_viewport_size({"width": 390, "height": 800})
    page.goto(write_card(describe(rows), tmp_path).as_uri())
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    expect(page.locator(".pair .text", has_text="Document 0")).to_have_count(2)


def test_the_controls_of_a_compressed_report_inside_mlflow(page, project):
    report = write(project / "report", filler=" and so on" * 450_000)
    assert report.stat().st_size < 500_000
    store = Store(f"sqlite:///{project}/mlflow.db", "summexp")
    run_id = store.client.create_run(store.experiment_id).info.run_id
    store.client.log_artifact(run_id, str(report))
    with mlflow_ui(project) as address:
        page.goto(f"{address}/#/experiments/{store.experiment_id}/runs/{run_id}/artifacts/report.html")
        expect(page.locator("iframe")).to_have_attribute("sandbox", "allow-scripts")
        use_the_controls(page.frame_locator("iframe"))
