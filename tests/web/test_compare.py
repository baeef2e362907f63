"""The Compare view, on services whose true changes are known."""

import pytest
from selenium.webdriver import Keys

from browser import resize
from builders import cpu_profile
from harness import ANY_PORT, stackwell
from web_data import PODS, START, between, load_profiles

API = {"view": "diff", "service": "api", "event": "cpu", "select": '{env="prod"}'}


def changes(page):
    return {name: cells for name, *cells in page.rows("changes")}


def test_two_ranges_are_compared_in_a_table_and_a_graph(page, served):
    page.open(served, **API, **between(300, 600))
    assert page.text("#headline") == "Total for one instance: 0.4 cores → 0.8 cores: +0.4 cores (+100%) real"
    assert page.rows("changes")[0] == ["slow", "0", "0.4 cores", "+0.4 cores", "new", "real"]
    assert changes(page)["rec"] == ["0.4 cores", "0.4 cores", "0", "0%", "within noise"]
    assert page.describe_frame(0.9, 2).startswith("slow\n0 → 0.4 cores: +0.4 cores (new)\n")
    (red, green, _, _), unchanged = page.color(0.9, 2), page.color(0.1, 2)
    assert red > 1.5 * green and unchanged[0] == unchanged[1] == unchanged[2]

    assert page.press(" slo ", on="#search").names("changes") == ["slow"]
    assert page.text("#found") == "1 match, 0 → 0.4 cores: +0.4 cores (new)"
    page.click("#zoom-match").click("#details button", "Open in Profile")
    assert (page.state()["view"], page.names("callers")) == ("profile", ["main"])


def test_code_that_has_gone_is_in_the_graph_too(page, served):
    page.open(served, **API, **between(0, 300), base_from=START + 300, base_to=START + 600, diff_sort="Total change")
    assert page.describe_frame(0.9, 2).startswith("slow\n0.4 cores → 0: -0.4 cores (-100%)\n")
    red, _, blue, _ = page.color(0.9, 2)
    assert blue > 1.5 * red
    assert changes(page)["main"][:2] == ["0.8 cores", "0.4 cores"]


def test_a_canary_is_compared_with_its_fleet_by_rate_and_by_share(page, served):
    page.open(served, service="checkout", last="all", group_by="instance")
    page.click("#groups tr:last-child button", "compare")
    assert page.texts("#base_filters .chip span") == [f"instance != {PODS[2]}"]
    assert (page.value("#base_shift"), page.text(".notice")) == ("same", "")
    assert [changes(page)[name][3:] for name in ("render", "query")] == [["-50%", "like the rest"]] * 2
    everything, cause = page.texts("#causes p")
    assert everything.startswith("Everything fell by 50%") and cause.startswith("check rose")
    base, now, change, _, verdict = changes(page.click("#by button", "By share"))["check"]
    assert (float(base[:-1]), float(now[:-1])) == pytest.approx((100 * 20 / 802, 100 * 60 / 842), rel=0.02)
    assert (change.endswith(" points"), verdict, page.names("changes")[0]) == (True, "real", "check")
    assert changes(page)["log"][4] == "too little data"


def test_two_services_are_compared_and_a_jvms_new_function_is_real(page, served):
    page.open(served, view="diff", service="shop-v2", event="cpu", last="all", by="share")
    page.choose("#base_service", "shop-v1").click("#measure button", "Total")
    base, now, _, growth, verdict = changes(page)["App.validate"]
    assert (base, round(float(now[:-1])), growth, verdict) == ("0", 28, "new", "real")
    assert [remark.split(":")[0] for remark in page.texts(".side .remarks")] == ["Process CPU"] * 2


def test_a_range_that_starts_in_a_pause_is_not_halved(page, served):
    page.open(served, view="diff", service="deploy", event="cpu", **between(300, 600))
    assert "(+170%) real" in page.text("#headline")
    page.open(served, view="diff", service="deploy", event="cpu", **between(0, 600))
    assert "The baseline has no cpu data from 2025-06-15 23:57:00 to 2025-06-16 00:07:00" in page.text(".empty")
    assert "(+170%)" in page.click("#halve").text("#headline")
    page.open(served, **API, last="all")
    assert "second half of all the data" in page.text("#side") and page.names("changes")[0] == "slow"


def test_the_baseline_is_dragged_typed_and_cleared_and_its_chart_stays(page, served):
    page.open(served, **API, **between(400, 600))
    ticks = page.texts("#base_timeline .tick text")
    page.moment(0.5, "#base_timeline").click().perform()
    assert "base_from" not in page.settle().state()
    for start, end in ((0.55, 0.7), (0.6, 0.64)):
        assert page.drag(start, end, "#base_timeline").texts("#base_timeline .tick text") == ticks
        assert "The two sides overlap for" in page.text("main > .warnings")
    page.retype("#base_from", "2025-06-16 00:07").retype("#base_to", "00:09", Keys.ENTER)
    assert (page.state()["base_from"], page.state()["base_to"]) == (str(START), str(START + 120))
    assert page.text("main > .warnings") == ""
    assert not any(key.startswith("base") for key in page.click("#clear_base").state())
    assert page.value("#base_from") == "2025-06-16 00:10:20"


def test_missing_data_is_told_for_the_side_that_lacks_it(page, db, start_daemon):
    hours = [cpu_profile({"main": 100 + 390 * hour}, time=START + 3600 * hour + t) for hour in (0, 1) for t in (0, 10)]
    load_profiles(db, [*hours, cpu_profile({"main": 100}, time=START + 7200)], "--service", "api")
    stackwell("delete", "--db", db, "--service", "api", "--from", START + 3000, "--to", START + 4000)
    state = {**between(3000, 7210), "base_from": START, "base_to": START + 20}
    page.open(start_daemon(listen=ANY_PORT).url, view="diff", service="api", event="cpu", **state)
    assert "Data is missing: this range has 1 gap (deleted)" in page.text("#side")
    assert "Only 10 s of these 70 min were observed" in page.text("#side")
    assert page.text("#base_side .notice") == ""
    assert page.text("#headline").endswith("too little data")
    page.retype("#from", str(START + 7205), Keys.ENTER)
    assert "narrower than the data's windows" in page.text("#side")


@pytest.mark.parametrize("width", [760, 390])
def test_a_narrow_screen_keeps_the_names_and_the_figures(page, served, width):
    resize(page.driver, width, 800)
    page.open(served, view="diff", service="shop-v2", base_service="shop-v1", event="cpu", last="all")
    script = """return [...document.querySelectorAll('#changes tbody tr:first-child td')].map(
        e => [e.getBoundingClientRect().width, e.getBoundingClientRect().right, e.scrollWidth - e.clientWidth])"""
    cells = page.run(script)
    assert cells[0][0] > 200 and all(right <= page.run("return innerWidth") and cut <= 1 for _, right, cut in cells)
    assert page.run("return document.documentElement.scrollWidth <= innerWidth")
