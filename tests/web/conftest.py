"""The browser, and the data that the tests of the web UI share. The browser is in Tokyo, and the daemon in UTC."""

import pytest

from browser import IS_FIREFOX, WINDOW, Page, resize, start_browser
from harness import ANY_PORT, Daemon, Database
from web_data import load_services


@pytest.fixture(scope="session")
def browser():
    driver = start_browser("Asia/Tokyo")
    yield driver
    driver.quit()


@pytest.fixture
def page(browser):
    yield Page(browser)
    log = [] if IS_FIREFOX else browser.get_log("browser")  # Firefox's driver does not give its log.
    browser.get("about:blank")
    resize(browser, *WINDOW)
    assert [entry for entry in log if entry["level"] == "SEVERE" and entry["source"] != "network"] == []


@pytest.fixture(scope="session")
def served(tmp_path_factory):
    """The URL of a daemon that only serves the services of web_data.py."""
    db = Database(tmp_path_factory.mktemp("web") / "profiles.db")
    load_services(db)
    daemon = Daemon(db, [], {"flags": ["--db", db.path, "--listen", ANY_PORT]})
    yield daemon.url
    daemon.stop()
