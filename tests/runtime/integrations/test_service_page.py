"""The example service's page in a real browser."""

import shutil

import pytest

from agentic import Runtime
from agentic.providers import Local
from tests.runtime.integrations.shop_server import on_loopback, serving
from tests.runtime.providers.server import Call, Midway, Say, Server

pytestmark = pytest.mark.browser
playwright = pytest.importorskip("playwright.async_api")
expect = playwright.expect


@pytest.fixture
async def page():
    async with playwright.async_playwright() as driver:
        path = shutil.which("google-chrome") or shutil.which("chromium")
        browser = await driver.chromium.launch(executable_path=path)
        page, errors = await browser.new_page(viewport={"width": 700, "height": 600}), []
        page.on("pageerror", lambda error: errors.append(error))
        expect.set_options(timeout=240_000)
        yield page
        await browser.close()
    assert errors == []


async def say(page, text):
    await page.get_by_label("Message").fill(text)
    await page.get_by_role("button", name="Send").click()


async def test_a_chat_streams_survives_reloads_and_asks_for_approval(page, tmp_path):
    markup = "<img src=x onerror=alert(1)> **bold**"
    script = [
        Midway("stall", Say("It is on its way.")),
        Midway("overloaded", Say("It is lost.")),
        Say(markup),
        Call("cancel_order", {"number": 1002}),
        Say("It is cancelled."),
    ]
    lines = page.get_by_role("log").locator("p")
    with Server(*script) as provider:
        async with serving(on_loopback(provider), tmp_path) as url:
            await page.goto(url)
            await say(page, "Where is <b>1001</b>?")
            await expect(lines.nth(1)).to_contain_text("It i")  # The rest never comes.
            await expect(page.get_by_label("Message")).to_be_disabled()
            await page.reload()
            await expect(lines).to_have_text(["Where is <b>1001</b>?", markup])

            await say(page, "Please cancel 1002")
            await expect(page.locator(".approval")).to_contain_text("number: 1002")
            await page.reload()
            await expect(page.locator(".approval")).to_contain_text("Cancel this order?")
            await page.screenshot(path=tmp_path / "approval.png")
            await page.get_by_role("button", name="Yes").click()
            await expect(page.get_by_label("Message")).to_be_enabled()
            await expect(page.locator("[data-by=cancellations]")).to_have_text("It is cancelled.")
            assert await page.locator("main img, main b").count() == 0
    assert provider.requests[-1].results == ["Order 1002 (a lamp) is cancelled."]


@pytest.mark.local
async def test_local_models_find_an_order_hand_over_and_cancel_one(page, tmp_path):
    async with serving(Runtime(system_one=Local(), system_two=Local()), tmp_path) as url:
        await page.goto(url)
        await say(page, "Where is order 1001?")
        await expect(page.locator("[data-by=orders]").last).to_contain_text("shipped")
        await say(page, "Please cancel order 1002.")
        await page.get_by_role("button", name="Yes").click(timeout=240_000)
        await expect(page.locator("[data-by=cancellations]").last).to_contain_text("cancelled")
        await expect(page.get_by_label("Message")).to_be_enabled()
        await page.screenshot(path=tmp_path / "local.png")
