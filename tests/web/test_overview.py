"""The first screen, the targets, and how the page follows a daemon that collects."""

import re

import pytest
from selenium.webdriver import Keys

from browser import resize
from builders import cpu_profile
from harness import ANY_PORT, DATA, HOSTILE_NAMES, Daemon, free_port, heap_target, wait_for
from web_data import between


def test_the_first_screen_has_every_service_with_its_cpu_memory_and_trend(page, served):
    page.open(served)
    assert page.state() == {"view": "overview", "last": "all"}
    assert sorted(page.names("services")) == ["api", "checkout", "deploy", "go", "shop", "shop-v1", "shop-v2", "traced"]
    shop = next(row for row in page.rows("services") if row[0] == "shop")
    assert re.fullmatch(r"0\.039\d cores \S*Process CPU", shop[1]) and shop[2].endswith("Heap after GC")

    rows = {row[0]: row for row in page.open(served, view="overview", **between(0, 600)).rows("services")}
    assert rows["deploy"][1] == "0.164 cores +170%Profiled CPU"  # It used 78.6 s in the 480 s in which it ran.
    assert rows["go"][2].endswith("Heap in use") and rows["shop"][1] == "no data"
    assert rows["checkout"][3] == "3"
    page.click("#services a", "deploy")
    assert (page.state()["view"], page.total()) == ("profile", "78.60s")
    resources = page.run("return performance.getEntriesByType('resource').map(e => e.name)")
    assert resources and all(name.startswith(served) for name in resources)


def test_with_no_targets_the_page_says_so_and_gives_the_next_step(page, db, start_daemon):
    daemon = start_daemon(listen=ANY_PORT)
    for view in ("overview", "profile", "targets"):
        advice = page.open(daemon.url, view=view).texts(".empty")[0]
        assert "There are no targets" in advice and "first profiles" not in advice
        assert str(daemon.config) in advice and f"kill -HUP {daemon.process.pid}" in advice
    daemon.stop()
    page.open(start_daemon(flags=["--db", db.path, "--listen", ANY_PORT]).url)
    assert page.texts(".empty pre") == ["sudo stackwell run --discover --attach"]


@pytest.mark.parametrize("width", [1400, 760, 390])
def test_a_target_that_is_down_shows_its_reason_at_any_width(page, db, serve, start_daemon, width):
    server = serve(lambda request: request.reply(HOSTILE_NAMES[2].encode(), 500))
    daemon = start_daemon(heap_target(server.url + "/a-long-path" * 6), listen=ANY_PORT)
    wait_for(lambda: db.state("api") == "down" and db.reasons())
    resize(page.driver, width, 800)
    assert "none will come until a target works" in page.open(daemon.url).text(".empty")
    for _ in ("overview", "targets"):
        (row,) = page.rows("targets")
        assert (row[1], *row[4:]) == ("down", "never", f"heap: HTTP 500: {HOSTILE_NAMES[2]}")
        error = page.find("#targets td:last-child").rect
        assert error["width"] > 120 and error["x"] + error["width"] <= page.run("return innerWidth")
        page.click("nav a", "Targets")
    assert page.rows("gaps")[0][4] == "http_error"
    assert page.run("return window.broken") is None


def test_a_live_range_follows_a_go_service_and_keeps_what_the_user_is_doing(page, db, start_go, start_daemon):
    target = {"service": "api", "pprof": f"http://{start_go()}", "interval": "1s", "profiles": ["cpu", "heap"]}
    daemon = start_daemon(target, listen=ANY_PORT)
    wait_for(lambda: db.total("cpu") and db.total("heap"))
    resize(page.driver, 1400, 500)
    page.open(daemon.url, service="api", event="cpu", last="1m")
    assert page.text("#live") == "Live" and re.fullmatch(r"· newest data \d+ s old", page.text("#age"))
    assert page.texts("#timeline .title") == ["Heap in use"]

    page.run("document.querySelector('aside .pane').scrollTop = 40")
    page.retype("#from", "03:1")
    headline, functions = page.text("#headline"), page.find("aside .pane")
    wait_for(lambda: page.text("#headline") != headline)
    assert (page.focused().get_attribute("id"), page.value("#from")) == ("from", "03:1")
    assert functions.get_property("scrollTop") == 40

    page.press(Keys.ESCAPE).click("#pause")
    link = page.click("#share").value("#link")
    # A page that was not paused would have refreshed long before its data was 13 seconds old.
    wait_for(lambda: int(page.text("#age").split()[3]) >= 13)
    assert (page.text("#live"), page.press(Keys.ESCAPE).click("#share").value("#link")) == ("Paused", link)
    shown = page.text("#shown-range")
    page.press(Keys.ESCAPE).click("#pause")
    wait_for(lambda: page.text("#shown-range") != shown)
    assert "to=" in link and "last=" not in link


def test_the_page_notices_that_the_daemon_has_gone_and_come_back(page, db, tmp_path, serve, start_daemon):
    server = serve(lambda request: request.reply((DATA / "go126-goroutine.pb.gz").read_bytes()))
    listen = f"127.0.0.1:{free_port()}"
    daemon = start_daemon(heap_target(server.url, profiles=["goroutine"]), listen=listen)
    wait_for(lambda: db.state("api") == "up" and db.total("goroutine"))
    assert page.open(daemon.url).rows("services")[0][-1] == "up"

    daemon.stop()
    assert "has not answered since" in wait_for(lambda: page.text("#offline"))
    assert (page.text("#live"), page.rows("services")[0][-1]) == ("No connection", "unknown")

    (tmp_path / "browsing").mkdir()
    browsing = Daemon(db, [], {"flags": ["--db", db.path, "--listen", listen]}, tmp_path / "browsing")
    try:
        wait_for(lambda: page.text("#live") == "Nobody collects into this database")
        assert (page.text("#offline"), page.rows("services")[0][-1]) == ("", "not collected")
        assert page.click("nav a", "Targets").rows("targets")[0][1] == "not collected"
    finally:
        browsing.stop()
    daemon.start()
    wait_for(lambda: page.rows("targets")[0][1] == "up")


def test_the_pickers_learn_of_new_services_and_instances(page, db, file, start_daemon):
    db.load("--service", "api", "--instance", "a", file(cpu_profile({"main": 1})))
    page.open(start_daemon(listen=ANY_PORT).url, service="api", last="all").click("#filters-add")
    db.load("--service", "api", "--instance", "b", file(cpu_profile({"main": 2})))
    db.load("--service", "new", file(cpu_profile({"main": 3})))
    wait_for(lambda: page.texts("#service option") == ["all", "api", "new"])
    assert page.texts(".values button") == ["a", "b"]


def test_the_dark_theme_darkens_the_graph_and_is_remembered(page, served):
    def brightness():
        return page.color(0.5, 1)[0]

    page.open(served, service="api", last="all")
    assert brightness() > 150
    try:
        page.click("#theme")
        assert brightness() < 130
        page.open(served, service="api", last="all")
        assert brightness() < 130
    finally:
        page.run("localStorage.clear()")  # Later tests use the same browser, and expect the light theme.
