"""Drives the report, opened from disk, in headless Chromium."""

import os
import shutil
from pathlib import Path

import pytest
from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.by import By
from selenium.webdriver.common.keys import Keys
from selenium.webdriver.support.select import Select
from selenium.webdriver.support.wait import WebDriverWait

import maskrecords
from tests.support.scenes import HTML_CLASS, HTML_KEY

pytestmark = pytest.mark.slow

FLAGS = (
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--window-size=1360,1000",
)


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    names = ("chromium", "chromium-browser", "google-chrome")
    binary, driver = (
        next(filter(None, map(shutil.which, names)), None),
        shutil.which("chromedriver"),
    )
    if not (binary and driver):
        reason = "Chromium and chromedriver are not both on PATH."
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(reason)
    options = webdriver.ChromeOptions()
    options.binary_location = binary
    as_root = ["--no-sandbox"] if os.geteuid() == 0 else []
    for flag in (*FLAGS, *as_root, f"--user-data-dir={tmp_path_factory.mktemp('profile')}"):
        options.add_argument(flag)
    with webdriver.Chrome(options, Service(driver)) as session:
        yield session


@pytest.fixture(scope="module")
def address(faulty, tmp_path_factory):
    return Path(maskrecords.report(faulty, tmp_path_factory.mktemp("report")).path).as_uri()


@pytest.fixture
def page(browser, address):
    browser.get(address)
    yield browser
    # A script's error, a missing file and a refused request all show here.
    assert browser.get_log("browser") == []


def find(page, selector):
    element = page.find_element(By.CSS_SELECTOR, selector)
    page.execute_script("arguments[0].scrollIntoView({block: 'center'})", element)
    return element


def texts(page, selector):
    """Returns the text of the matching elements that are not switched off."""
    return page.execute_script(
        "return [...document.querySelectorAll(arguments[0])]"
        ".filter(element => element.checkVisibility()).map(element => element.textContent)",
        selector,
    )


def choose(page, name, text):
    Select(find(page, f"select[name={name}]")).select_by_visible_text(text)


def test_filters_narrow_the_gallery_together(page, faulty):
    assert len(texts(page, "#cards .key")) == 23
    choose(page, "split", "eval")
    in_eval = {sample.key for sample in maskrecords.read_samples(faulty, "eval")}
    assert set(texts(page, "#cards .key")) == in_eval
    choose(page, "finding", "The same image in two splits")
    assert set(texts(page, "#cards .key")) == {"val/exact", "val/jpeg", "val/mirrored"}
    assert find(page, "#matching").text == "3 shown"
    choose(page, "class", "Cell")
    assert texts(page, "#cards .key") == []
    assert find(page, "#no-match").is_displayed()

    find(page, "[data-shows=whole-image-masks]").click()
    assert set(texts(page, "#cards .key")) == {"train/inverted", "train/surrounding"}
    find(page, "input[name=key]").send_keys("INVERT")
    assert texts(page, "#cards .key") == ["train/inverted"]


def test_the_overlay_and_its_layers_switch_off_and_on(page):
    def layers():
        names = ("photo", "masks", "boxes", "tags")
        return [name for name in names if texts(page, f"#sample-0 .{name}")]

    masks = find(page, "#sample-0 .masks")
    WebDriverWait(page, 30).until(lambda _: masks.get_property("naturalWidth"))
    assert layers() == ["photo", "masks", "boxes", "tags"]
    find(page, "input[name=overlay]").click()
    assert layers() == ["photo"]
    find(page, "input[name=overlay]").click()
    find(page, "input[name=boxes]").click()
    assert layers() == ["photo", "masks", "tags"]


def test_names_made_of_html_stay_text(page):
    choose(page, "class", HTML_CLASS)
    assert texts(page, "#cards .key") == [f"val/{HTML_KEY}"]
    find(page, "#cards .card:not([hidden])").click()
    assert texts(page, "#viewer .key") == [f"val/{HTML_KEY}"]
    assert texts(page, "#viewer .tags span") == [HTML_CLASS]
    assert HTML_CLASS in texts(page, "#classes .name")
    assert f"val/{HTML_KEY}" in texts(page, "#added li")
    assert page.find_elements(By.CSS_SELECTOR, "[onerror], [onload]") == []
    assert page.title.startswith("out, version 2")


def test_the_viewer_opens_from_a_finding_and_follows_the_keyboard(page):
    find(page, "#finding-lost-instances a.member").click()
    assert texts(page, "#viewer .key") == ["train/tiny"]
    keys = texts(page, "#cards .key")
    page.switch_to.active_element.send_keys(Keys.ARROW_RIGHT, "o")
    assert texts(page, "#viewer .key") == [keys[keys.index("train/tiny") + 1]]
    assert texts(page, "#viewer .masks") == []
    page.switch_to.active_element.send_keys(Keys.ESCAPE)
    assert texts(page, "#viewer") == []


def test_rejections_and_changes_are_listed(page, faulty):
    [rejected] = maskrecords.open_dataset(faulty).rejections()
    assert texts(page, "#rejected td") == [rejected.path, rejected.reason]
    assert texts(page, "#removed li") == ["train/gone"]
    assert texts(page, "#changed li") == ["train/edited"]
