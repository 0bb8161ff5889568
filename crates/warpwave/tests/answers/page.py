"""Uses the pages that page.rs wrote, in Chromium: page.py FOLDER HOSTILE_NAME."""

import shutil
import sys
from pathlib import Path

from playwright.sync_api import expect, sync_playwright

FOLDER, HOSTILE = Path(sys.argv[1]), sys.argv[2]
expect.set_options(timeout=30_000)


def column(tab, section, number):
    return tab.locator(f"{section} tbody tr:visible td:nth-child({number})")


def picture(tab):
    tab.evaluate("new Promise((done) => requestAnimationFrame(() => setTimeout(done)))")
    return tab.evaluate("document.querySelector('canvas').toDataURL()")


def sorting_and_filtering(tab):
    names = column(tab, "#kernels", 1)
    expect(names).to_have_text(["gemm", HOSTILE, "tail"])
    for _ in range(2):
        tab.locator("#kernels").get_by_role("button", name="Total").press("Enter")
    expect(names).to_have_text(["tail", HOSTILE, "gemm"])
    tab.get_by_label("Filter by name").fill("GEM")
    expect(names).to_have_text(["gemm"])


def selecting_by_keyboard(tab):
    before = picture(tab)
    tab.locator("#kernels tbody tr").first.focus()
    tab.keyboard.press("ArrowDown")
    tab.keyboard.press("Enter")
    expect(tab.locator("#selected")).to_contain_text(HOSTILE)
    expect(tab.locator("#kernel h3").first).to_have_text(HOSTILE)
    expect(tab.locator("#operators .chosen[data-kernel]")).to_have_text(HOSTILE)
    assert picture(tab) != before
    tab.keyboard.press("Escape")
    expect(tab.locator(".chosen")).to_have_count(0)
    assert picture(tab) == before


def moving_in_the_timeline(tab):
    canvas, shown = tab.locator("canvas"), tab.locator("#timeline output")
    expect(shown).to_have_text("41.1 ms of 41.1 ms")
    canvas.press("w")
    expect(shown).to_have_text("28.8 ms of 41.1 ms")
    canvas.press("0")
    # The first gemm, in the row below the critical path.
    canvas.click(position={"x": 165, "y": 58})
    expect(tab.locator("#kernels .chosen td").first).to_have_text("gemm")
    canvas.press("n")
    expect(shown).to_have_text("6 ms of 41.1 ms")
    expect(tab.locator("#findings h3").first).to_have_text("sync-stall")
    tab.get_by_role("button", name="Show in timeline").first.click()
    expect(shown).to_have_text("3.03 ms of 41.1 ms")


def widening_an_operator(tab):
    tab.locator("#operators").get_by_role("button", name="aten::mm").press("Enter")
    expect(tab.locator("#operators button")).to_have_text(
        ["All kernels", "Net", "aten::mm", "gemm"]
    )


def changing_the_theme(tab):
    expect(tab.locator("body")).to_have_css("background-color", "rgb(246, 247, 249)")
    tab.get_by_role("button", name="Dark").press("Enter")
    expect(tab.locator("body")).to_have_css("background-color", "rgb(18, 21, 26)")


def comparing(tab):
    row = tab.locator("#diff tbody tr").first
    expect(row).to_contain_text("aten::mm 8x8")
    expect(row).to_contain_text("+50.0%slower")
    row.click()
    expect(tab.locator("#kernels .chosen td").first).to_have_text("gemm")


def reading_the_source(tab):
    expect(tab.locator(".source")).to_contain_text(f"// {HOSTILE}")
    expect(tab.locator(".source div[style]").first).to_contain_text("sum += a[i] * b[i];")


def reading_the_counters(tab):
    expect(tab.locator("#kernels thead")).not_to_contain_text("On critical path")
    point = tab.locator("#roofline [data-kernel]", has_text="compute_bound_planted")
    point.press("Enter")
    for view in ["#kernels .chosen", "#roofline .chosen", "#findings .chosen", "#kernel h3"]:
        expect(tab.locator(view).first).to_contain_text("compute_bound_planted")
    # It reads 2^26 floats.
    expect(tab.locator(".memory")).to_contain_text("256 MiB read")
    panel = tab.locator("#kernel details", has=tab.get_by_text("Occupancy", exact=True)).last
    panel.locator("summary").press("Enter")
    expect(panel.locator(".formula").first).to_contain_text("sm__warps_active")


def finding_the_straggler(tab):
    expect(tab.locator("#findings h3").first).to_have_text("straggler")
    expect(tab.locator("#ranks .pieces")).to_have_count(4)
    expect(tab.locator("#ranks .slow")).to_have_text("rank 2")


def finding_nothing(tab):
    expect(tab.locator("h1")).to_have_text("No GPU work was recorded.")


USES = [
    ("trace", sorting_and_filtering),
    ("trace", selecting_by_keyboard),
    ("trace", moving_in_the_timeline),
    ("trace", widening_an_operator),
    ("trace", changing_the_theme),
    ("diff", comparing),
    ("source", reading_the_source),
    ("counters", reading_the_counters),
    ("ranks", finding_the_straggler),
    ("empty", finding_nothing),
]

with sync_playwright() as playwright:
    chromium = shutil.which("chromium")
    assert chromium, "chromium is not on the PATH: run tests/setup"
    tab = playwright.chromium.launch(executable_path=chromium).new_page()
    requests, complaints = [], []
    tab.on("request", lambda request: requests.append(request.url))
    tab.on("console", lambda message: complaints.append(message.text))
    tab.on("pageerror", lambda error: complaints.append(error))
    tab.on("dialog", lambda dialog: complaints.append(dialog.message) or dialog.dismiss())
    for name, use in USES:
        requests.clear()
        address = (FOLDER / f"{name}.html").as_uri()
        tab.goto(address)
        tab.wait_for_selector("#findings")
        use(tab)
        expect(tab.locator("img")).to_have_count(0)
        assert (requests, complaints) == ([address], []), (use.__name__, requests, complaints)
