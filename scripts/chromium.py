"""Headless Chromium, for the tests and the benchmark of the HTML report."""

import os
import shutil

from selenium.webdriver import Chrome, ChromeOptions, ChromeService

_FLAGS = (
    *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"),
    *("--disable-component-update", "--disable-sync", "--host-resolver-rules=MAP * ~NOTFOUND"),
)


def start_chromium() -> Chrome:
    browser, driver = shutil.which("chromium"), shutil.which("chromedriver")
    if not browser or not driver:  # Selenium would try to download them
        raise FileNotFoundError("chromium and chromedriver must be on PATH: install chromium and chromium-driver")
    options = ChromeOptions()
    options.binary_location = browser
    for flag in _FLAGS:
        options.add_argument(flag)
    if os.geteuid() == 0:
        options.add_argument("--no-sandbox")  # it does not start as root otherwise
    return Chrome(options, ChromeService(driver))
