"""A page in a browser, as a person sees and handles it."""

import time
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

from selenium.webdriver import ActionChains
from selenium.webdriver.common.by import By
from selenium.webdriver.support.select import Select

_PATIENCE = 20
# A script's error, a missing file and a refused request all end up here.
_LISTENER = """() => {
  window.errors = [];
  addEventListener("error", (event) => errors.push(event.message ?? event.target.src), true);
  addEventListener("unhandledrejection", (event) => errors.push(String(event.reason)));
  addEventListener("securitypolicyviolation", (event) => errors.push(event.blockedURI));
}"""


class Page:
    def __init__(self, driver):
        self.driver, self.run = driver, driver.execute_script
        self._errors = []
        driver.script.add_preload_script(_LISTENER)

    def resize(self, width, height):
        """A window cannot be as narrow as a phone, but its viewport can."""
        self.width = width
        self.driver.browsing_context.set_viewport(
            context=self.driver.current_window_handle, viewport={"width": width, "height": height}
        )

    def open(self, path, state=""):
        self._errors = self.take_errors()
        self.driver.get("about:blank")
        self.driver.get(Path(path).as_uri() + (state and f"#{state}"))

    def take_errors(self):
        errors, self._errors = self._errors, []
        return errors + self.run("return window.errors?.splice(0) ?? []")

    def find(self, selector):
        return self.driver.find_element(By.CSS_SELECTOR, selector)

    def reach(self, selector):
        """Scrolls an element into the open, unless it is there."""
        element = self.find(selector)
        if not self.is_in_reach(selector):
            self.run("arguments[0].scrollIntoView({block: 'center'})", element)
        return element

    def is_in_reach(self, selector):
        return self.run(
            "return [...document.querySelectorAll(arguments[0])].every(one => {"
            "  const {x, y, width, height} = one.getBoundingClientRect();"
            "  return one.contains(document.elementFromPoint(x + width / 2, y + height / 2))})",
            selector,
        )

    def click(self, selector):
        self.reach(selector).click()

    def choose(self, name, value):
        Select(self.reach(f"select[data-state={name}]")).select_by_value(value)

    def paste(self, text):
        self.run(
            "arguments[0].value = arguments[1]; arguments[0].dispatchEvent(new Event('input'))",
            self.reach("[data-state=q]"),
            text,
        )
        self.expect(lambda: parse_qs(urlsplit(self.driver.current_url).fragment).get("q"), [text])

    def press(self, *keys):
        ActionChains(self.driver).send_keys(*keys).perform()

    def each(self, selector, expression):
        """Returns something of each matching element, `one`, that is not switched off."""
        return self.run(
            "return [...document.querySelectorAll(arguments[0])]"
            ".filter(one => one.checkVisibility() && one.getClientRects().length)"
            f".map(one => {expression})",
            selector,
        )

    def texts(self, selector):
        return [" ".join(text.split()) for text in self.each(selector, "one.textContent")]

    def boxes(self, selector):
        return self.each(selector, "one.getBoundingClientRect().toJSON()")

    def expect(self, look, expected):
        deadline = time.monotonic() + _PATIENCE
        while (found := look()) != expected and time.monotonic() < deadline:
            time.sleep(0.03)
        assert found == expected, f"expected {expected!r}, found {found!r}"

    def shows(self, selector, texts):
        self.expect(lambda: self.texts(selector), texts)

    def has(self, selector, count):
        self.expect(lambda: len(self.boxes(selector)), count)
