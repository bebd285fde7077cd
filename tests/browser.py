"""Opens a report in headless Chromium and lists what is wrong with it."""

import shutil

import pytest

CUT_OFF = """() => {
    document.querySelectorAll("details").forEach(details => details.open = true);
    const faults = [], root = document.documentElement;
    if (root.scrollWidth > root.clientWidth) faults.push("the page is wider than the window");
    for (const box of document.querySelectorAll(".scrolls"))
        if (innerWidth > 1000 && box.scrollWidth > box.clientWidth + 1)
            faults.push(`table cut off: ${box.innerText.slice(0, 40)}`);
    for (const svg of document.querySelectorAll("figure > svg")) {
        const outer = svg.getBoundingClientRect(), seen = [];
        for (const text of svg.querySelectorAll("text")) {
            const a = text.getBoundingClientRect();
            const name = `${svg.parentNode.id}: ${text.textContent}`;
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
        for width in (1280, 420):
            page.set_viewport_size({"width": width, "height": 900})
            faults += page.evaluate(CUT_OFF)
    return faults + [url for url in requested[1:] if not url.startswith("data:")]
