"""Opens a report in headless Chromium and lists what is wrong with it."""

import io
import shutil

import numpy as np
import pytest
from PIL import Image, ImageColor

A4_WIDTH = 703  # pixels between the page's margins
FEWEST_PIXELS = 25  # of a legend entry's colour within the axes

CUT_OFF = """() => {
    const onPaper = matchMedia("print").matches;
    document.querySelectorAll("details").forEach(details => details.open = !onPaper);
    const faults = [], root = document.documentElement;
    if (root.scrollWidth > root.clientWidth) faults.push("the page is wider than the window");
    for (const box of document.querySelectorAll(".scrolls"))
        if (innerWidth > 1000 && box.scrollWidth > box.clientWidth + 1)
            faults.push(`table cut off: ${box.innerText.slice(0, 40)}`);
    for (const part of document.querySelectorAll("table, pre, .drawing > svg")) {
        const box = part.getBoundingClientRect(), name = part.textContent.slice(0, 40);
        if (!part.checkVisibility()) faults.push(`not shown: ${name}`);
        if (onPaper && box.right > root.clientWidth + 1) faults.push(`off the paper: ${name}`);
    }
    for (const svg of document.querySelectorAll(".drawing > svg")) {
        const outer = svg.getBoundingClientRect(), seen = [], id = svg.closest("figure").id;
        const letters = svg.getScreenCTM().a * svg.getAttribute("font-size");
        if (letters < (onPaper ? 7.5 : 8.9)) faults.push(`labels of ${letters} px in ${id}`);
        for (const text of svg.querySelectorAll("text")) {
            const a = text.getBoundingClientRect();
            const name = `${id}: ${text.textContent}`;
            if (a.left < outer.left - 1 || a.right > outer.right + 1
                || a.top < outer.top - 1 || a.bottom > outer.bottom + 1)
                faults.push(`text cut off in ${name}`);
            if (seen.some(b => Math.min(a.right, b.right) - Math.max(a.left, b.left) > 2
                            && Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top) > 3))
                faults.push(`text overlaps in ${name}`);
            seen.push(a);
        }
    }
    return faults;
}"""

LEGENDS = """() => [...document.querySelectorAll(".drawing > svg")].map(svg => {
    const frame = svg.querySelector(":scope > rect[stroke]")?.getBoundingClientRect();
    const entries = [...svg.querySelectorAll(".legend > text")].map(text => {
        const key = text.previousElementSibling;
        const isOpaque = !key.matches("[fill-opacity], [stroke-opacity]");
        const colour = key.getAttribute("stroke") ?? key.getAttribute("fill");
        return isOpaque && [text.textContent, colour];
    }).filter(Boolean);
    return entries.length && {id: svg.closest("figure").id, entries, frame: {
        x: frame.x + scrollX, y: frame.y + scrollY, width: frame.width, height: frame.height}};
}).filter(Boolean)"""


def hidden_curves(page):
    """The legends' entries whose colour a reader would not find within the axes."""
    page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
    legends = page.evaluate(LEGENDS)
    page.evaluate("document.body.style.shapeRendering = 'crispEdges'")  # for unmixed colours
    picture = Image.open(io.BytesIO(page.screenshot(full_page=True))).convert("RGB")
    for legend in legends:
        x, y, width, height = (legend["frame"][key] for key in ("x", "y", "width", "height"))
        pixels = np.asarray(picture.crop((x - 4, y - 4, x + width + 4, y + height + 4)), int)
        for label, colour in legend["entries"]:
            is_alike = np.abs(pixels - ImageColor.getrgb(colour)).max(axis=2) < 3
            if is_alike.sum() < FEWEST_PIXELS:
                yield f"no curve for {label} in {legend['id']}"


def faults_in_browser(report):
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("chromium is not on the PATH")
    from playwright.sync_api import sync_playwright

    faults = []
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_page(offline=True)
        page.on("console", lambda message: faults.append(f"console: {message.text}"))
        page.on("pageerror", lambda error: faults.append(f"error: {error}"))
        page.on("dialog", lambda dialog: (faults.append("a script ran"), dialog.dismiss()))
        requested = []
        page.on("request", lambda request: requested.append(request.url))
        page.goto(report.as_uri())
        page.set_viewport_size({"width": 1280, "height": 900})
        faults += hidden_curves(page)
        for width, media in ((1280, "screen"), (390, "screen"), (A4_WIDTH, "print")):
            page.set_viewport_size({"width": width, "height": 900})
            page.emulate_media(media=media)
            faults += [f"{width} px: {fault}" for fault in page.evaluate(CUT_OFF)]
    return faults + [url for url in requested[1:] if not url.startswith("data:")]
