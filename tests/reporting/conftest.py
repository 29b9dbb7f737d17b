"""Headless Chromium and Firefox, at the width of a desktop and of a phone."""

import os
import shutil
from pathlib import Path

import pytest
from selenium import webdriver

from tests.reporting.browsing import Page

_TOOLS = Path(__file__).parents[2] / ".venv-gecko" / "bin"
_WINDOWS = {"desktop": (1360, 900), "phone": (390, 800)}
_CHROMIUM_FLAGS = (
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND",
)
_FIREFOX_PREFERENCES = {
    "network.dns.disabled": True,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
}


def _program(*names):
    """Selenium would download a browser or a driver that it is not given."""
    path = f"{_TOOLS}{os.pathsep}{os.environ['PATH']}"
    found = next(filter(None, (shutil.which(name, path=path) for name in names)), None)
    if not found:
        reason = f"{names[0]} is not on PATH. .ci/run shows how to install it."
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(reason)
    return found


def chromium(profile):
    options = webdriver.ChromeOptions()
    options.binary_location = _program("chromium", "chromium-browser", "google-chrome")
    options.enable_bidi = True
    as_root = ["--no-sandbox"] if os.geteuid() == 0 else []
    for flag in (*_CHROMIUM_FLAGS, *as_root, f"--user-data-dir={profile}"):
        options.add_argument(flag)
    return webdriver.Chrome(options, webdriver.ChromeService(_program("chromedriver")))


def firefox(profile):
    options = webdriver.FirefoxOptions()
    options.binary_location = _program("firefox-esr", "firefox")
    options.enable_bidi = True
    options.add_argument("-headless")
    for name, value in _FIREFOX_PREFERENCES.items():
        options.set_preference(name, value)
    arguments = ["--profile-root", str(profile)]
    service = webdriver.FirefoxService(_program("geckodriver"), service_args=arguments)
    return webdriver.Firefox(options, service)


@pytest.fixture(scope="module", params=[chromium, firefox])
def browser(request, tmp_path_factory):
    with request.param(tmp_path_factory.mktemp("profile")) as driver:
        yield Page(driver)


def _at(browser, window):
    browser.resize(*_WINDOWS[window])
    yield browser
    assert browser.take_errors() == []


@pytest.fixture(params=_WINDOWS)
def page(request, browser):
    yield from _at(browser, request.param)


@pytest.fixture
def desktop(browser):
    yield from _at(browser, "desktop")


@pytest.fixture
def phone(browser):
    yield from _at(browser, "phone")
