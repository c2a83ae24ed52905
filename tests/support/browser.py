"""Real Chromium, and a quicker stand-in for what needs no script or layout."""

import asyncio
import os
import re
import shutil
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path

import httpx2
import pytest

from stepwell.identity.sessions import open_session

DESKTOP = {"width": 1280, "height": 800}
PHONE = {"width": 390, "height": 800}
PASSWORD = "correct horse battery"
_FEATURES_OFF = [
    # Each test opens a window, whose own toolbar and spare process would cost as much as the test.
    "InitialWebUI,PreloadTopChromeWebUI,SpareRendererForSitePerProcess,WebUIReloadButton",
    "WebUIOmniboxAimPopup,WebUIOmniboxFullPopup,WebUIOmniboxPopup",
    # It would make a new compositor for every page.
    "RenderDocument",
    # This list replaces Playwright's, which keeps the browser steady and off the network.
    "AimEnabled,AvoidCorsURLLoaderRestartOnRedirect,AvoidUnnecessaryBeforeUnloadCheckSync",
    "DestroyProfileOnBrowserClose,HttpsFirstBalancedModeAutoEnable,HttpsUpgrades,LensOverlay,MediaRouter",
    "NetworkTimeServiceQuerying,OptimizationHints,PaintHolding,PreconnectToSearch",
    "ThirdPartyStoragePartitioning",
]
_FLAGS = ["--disable-gpu", f"--disable-features={','.join(_FEATURES_OFF)}"]
_FIREFOX = os.environ.get("STEPWELL_TEST_FIREFOX")


def _session(actor):
    return actor.world.services.write(lambda ctx: open_session(ctx, actor.id))


@contextmanager
def _running(loop):
    """Playwright leaves its event loop marked as running, which would stop other tests from starting one."""
    asyncio._set_running_loop(loop)
    try:
        yield
    finally:
        asyncio._set_running_loop(None)


@pytest.fixture(scope="session")
def chromium():
    """The browser. STEPWELL_TEST_FIREFOX names a Firefox program to drive instead, over WebDriver BiDi."""
    if not (program := _FIREFOX or shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("needs Chromium")
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=30_000)
    with _running(None):
        playwright = sync_playwright().start()
        if _FIREFOX:
            browser = playwright.firefox.launch(executable_path=program, channel="moz-firefox")
        else:
            browser = playwright.chromium.launch(executable_path=program, args=_FLAGS)
        loop = asyncio.get_running_loop()
    yield browser, loop
    with _running(loop):
        browser.close()
        playwright.stop()


@pytest.fixture
def sweeping(request):
    """Whether `review` sweeps the page. `tiers.py` runs a test that calls it both ways."""
    return getattr(request, "param", None)


@pytest.fixture
def browse(chromium, sweeping):
    """`browse(server, actor)` gives a signed-in page. Script errors and blocked content fail the test."""
    browser, loop = chromium
    faults = []

    def on_console(message):
        # Chromium logs the status of a refused form or a missing page, which is no fault of the page.
        refused = "status of 4" in message.text and "/static/" not in message.location["url"]
        # Only other servers' pages, such as a client's callback, make it ask for this icon. If it asks
        # late, the next page's policy blocks the request.
        icon = message.location["url"].endswith("/favicon.ico") or "/favicon.ico' violates" in message.text
        if message.type == "error" and not refused and not icon:
            faults.append(f"{message.location['url']}: {message.text}")

    def open_page(server, actor=None, *, phone=False, locale="en-US", timezone="UTC"):
        context = browser.new_context(
            base_url=server.url,
            viewport=PHONE if phone else DESKTOP,
            locale=locale,
            timezone_id=timezone,
            reduced_motion="reduce",
        )
        contexts.callback(context.close)
        if actor:
            cookies = {"stepwell_session": _session(actor), "stepwell_zone": timezone}
            context.add_cookies([{"name": n, "value": v, "url": server.url} for n, v in cookies.items()])
        context.on("console", on_console)
        context.on("weberror", lambda error: faults.append(str(error.error)))
        page = context.new_page()
        page.sweeping = sweeping
        return page

    with _running(loop), ExitStack() as contexts:
        yield open_page
        during = len(faults)
    # A page that keeps itself up to date may outlive its server, whose fixture can end first.
    assert not faults[:during] + [each for each in faults[during:] if "net::ERR_CONNECTION_" not in each]


@cache
def _axe():
    from axe_playwright_python.sync_playwright import Axe

    return Axe().axe_script


def assert_accessible(page):
    """axe-core finds nothing serious."""
    if not page.evaluate("'axe' in window"):
        page.evaluate(_axe())
    found = page.evaluate("axe.run({resultTypes: ['violations'], preload: false})")["violations"]
    serious = [each for each in found if each["impact"] in ("serious", "critical")]
    assert not serious, [(node["html"], node["failureSummary"]) for each in serious for node in each["nodes"]]


def review(page, name):
    """In the slow tier, holds the page as it stands to axe-core, and to fitting the screen, light on a
    desktop and dark on a phone. If STEPWELL_SCREENSHOTS names a folder, saves it there in both themes at both
    widths."""
    assert page.sweeping is not None, "call `review` from the test itself, or the slow tier will not find it"
    page.wait_for_load_state()
    if page.sweeping:
        sweep(page, name)


def sweep(page, name):
    folder, size = os.environ.get("STEPWELL_SCREENSHOTS"), page.viewport_size
    for width, viewport, checked in (("desktop", DESKTOP, "light"), ("phone", PHONE, "dark")):
        page.set_viewport_size(viewport)
        for theme in ("light", "dark") if folder else ():
            page.emulate_media(color_scheme=theme)
            path = Path(folder) / f"{name}-{width}-{theme}.png"
            # Hiding the caret would take an inline style.
            page.screenshot(path=path, full_page=True, caret="initial")
        page.emulate_media(color_scheme=checked)
        assert_accessible(page)
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth"), f"too wide for a {width}"
    page.set_viewport_size(size)
    page.emulate_media(color_scheme="light")


class Visitor(httpx2.Client):
    """Keeps cookies and follows redirects, without a browser."""

    def hidden(self, page="/account"):
        """The CSRF token and idempotency key of the first form on a page."""
        text = self.get(page).text
        return {name: re.search(f'name="{name}" value="(.*?)"', text)[1] for name in ("_csrf", "_key")}

    def submit(self, action, /, *, page="/account", files=None, **fields):
        return self.post(action, data=self.hidden(page) | fields, files=files)


def visitor(server, actor=None, **headers):
    client = Visitor(base_url=server.url, follow_redirects=True, trust_env=False, verify=False, timeout=60)
    client.headers.update({name.replace("_", "-"): value for name, value in headers.items()})
    if actor:
        client.cookies.set("stepwell_session", _session(actor), domain="127.0.0.1")
    return server.clients.enter_context(client)
