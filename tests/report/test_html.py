"""The page in a real browser: the Chromium or Chrome that is on PATH."""

import os
import shutil

import pytest
from hypothesis import given
from playwright.sync_api import expect, sync_playwright
from tests.report.rendered import AWKWARD, Page, commands, seeded, texts
from tests.report.samples import crashed, deep, everything, leftover, report, result

from lowercheck.report.html import render_html

# The least contrast of any visible text with what is behind it, by WCAG's formula, and the page's own light.
CONTRAST = """() => {
  const light = colour => colour.match(/[\\d.]+/g).slice(0, 3).map(c => c / 255)
    .map(c => c <= .04045 ? c / 12.92 : ((c + .055) / 1.055) ** 2.4)
    .reduce((sum, c, i) => sum + c * [.2126, .7152, .0722][i], 0) + .05;
  const behind = node => {
    const colour = getComputedStyle(node).backgroundColor;
    return colour === 'rgba(0, 0, 0, 0)' ? behind(node.parentElement) : light(colour);
  };
  const ratios = [...document.querySelectorAll('body *')]
    .filter(node => [...node.childNodes].some(child => child.nodeType === 3 && child.data.trim()))
    .map(node => light(getComputedStyle(node).color) / behind(node));
  return [Math.min(...ratios.map(ratio => Math.max(ratio, 1 / ratio))), behind(document.body)];
}"""
SIZES = "nodes => nodes.map(node => node.getBoundingClientRect().toJSON())"


@pytest.fixture(scope="module")
def browser():
    path = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if path is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("no Chromium on PATH")
    with sync_playwright() as playwright:
        # No name resolves, so that not even the browser's own services are contacted.
        started = playwright.chromium.launch(
            executable_path=path, args=["--host-resolver-rules=MAP * ~NOTFOUND"]
        )
        yield started
        started.close()


@pytest.fixture
def show(browser, tmp_path):
    """Opens a report from a file, and afterwards checks that the file was all that the browser asked for."""
    file, asked, complaints = tmp_path / "report.html", set(), []
    context = browser.new_context(offline=True)
    page = context.new_page()
    page.on("request", lambda request: asked.add(request.url))
    page.on("console", lambda message: complaints.append(message.text))

    def open_(shown, scheme="light", width=1200):
        file.write_text(render_html(shown), encoding="utf-8")
        page.emulate_media(color_scheme=scheme)
        page.set_viewport_size({"width": width, "height": 800})
        page.goto(file.as_uri())
        return page

    yield open_
    context.close()
    assert (asked, complaints) == ({file.as_uri()}, [])


def test_the_table_leads_to_the_map_and_the_map_to_the_reason_and_source(show):
    page = show(report(result(model="fine"), crashed(), result(leftover())))
    page.locator(".grid a", has_text="1 leftover").click()
    assert page.locator(":target .strip a").all_inner_texts() == ["40\nVulkanBackend", "1\nsort"]
    page.locator(":target .strip .leftover").click()
    expect(page.locator(":target")).to_be_in_viewport()
    for part in ("no operator implementation", "models/detector.py:41", "scores = torch.sort(x).values"):
        expect(page.locator(":target")).to_contain_text(part)


def test_a_partition_and_a_pass_lead_to_their_folded_rows(show):
    page = show(deep(4))
    for link, text in (
        (".strip .partition", "499 aten.linear.default"),
        (".ticks .fusion", "et_vk.rms_norm"),
    ):
        page.locator(link).last.click()
        expect(page.locator(":target")).to_be_in_viewport()
        expect(page.locator(":target")).to_contain_text(text)


@pytest.mark.parametrize(("partitions", "width"), [(1, 1200), (50, 1200), (500, 1200), (50, 400)])
def test_two_thousand_nodes_stay_readable(show, partitions, width):
    page = show(deep(partitions), width=width)
    blocks = page.locator(".strip a").evaluate_all(SIZES)
    assert len(blocks) == 2 * partitions
    assert blocks == sorted(blocks, key=lambda block: (block["top"], block["left"]))
    assert min(min(block["width"], block["height"]) for block in blocks) >= 16
    assert blocks[-1]["bottom"] - blocks[0]["top"] < 600
    assert min(tick["width"] for tick in page.locator(".ticks a").evaluate_all(SIZES)) >= 4
    assert page.evaluate("document.documentElement.scrollWidth") <= width


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_all_text_can_be_read(show, scheme):
    least, background = show(everything("word"), scheme).evaluate(CONTRAST)
    assert least >= 4.5 and (background > 0.5) == (scheme == "light")


def test_text_from_a_model_is_shown_and_not_run(show):
    text = '"><img src=x.png><script>document.title=1</script>'
    page = show(everything(text))
    assert page.locator("img, script").count() == 0 and page.title().startswith("lowercheck")
    expect(page.locator(".source code").first).to_have_text(text)


def assert_inert(text):
    html = render_html(everything(text))
    page, benign = Page(html), Page(render_html(everything("word")))
    assert set(page.tags) <= set(benign.tags) and page.attributes <= benign.attributes
    assert page.open == [] and commands(html) == [] and html.encode()
    assert all(f'id="{link.removeprefix("#")}"' in html for link in page.links)


def test_text_from_a_model_adds_no_markup_and_every_link_has_its_target():
    assert_inert(" ".join(AWKWARD))


@seeded(25)
@given(texts)
def test_mixtures_of_such_text_add_none(text):
    assert_inert(text)
