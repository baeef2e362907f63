"""The chart over time, the fields of the range, and breaking down and filtering by keys."""

import collections

import pytest
from selenium.webdriver import Keys

import jvms
from browser import resize
from harness import unpacked
from web_data import PODS, PROD, SHOP, START, between

API = {"service": "api", "event": "cpu", **between(0, 600)}


def shown_range(page):
    return {end: float(page.state()[end]) for end in ("from", "to")}


def test_a_range_is_chosen_by_dragging_or_by_keys_and_not_by_a_click(page, served):
    page.open(served, **API)
    page.moment(0.3).click().perform()
    page.moment(0.6, actions=page.moment(0.3).context_click()).perform()
    assert shown_range(page.settle()) == between(0, 600)
    page.open(served, **API).drag(0.502, 0.698)
    assert (shown_range(page), page.total()) == (between(300, 420), "32s")
    page.driver.back()
    assert page.settle().total() == "121s"
    page.press(Keys.LEFT, *[Keys.SHIFT + Keys.LEFT] * 14, on="#timeline")
    assert page.tooltip().startswith("2025-06-16 00:16:30 to 00:17:00\ncpu: 0.8 cores")
    assert (shown_range(page.press(Keys.ENTER)), page.total()) == (between(570, 600), "8s")
    assert shown_range(page.click("#widen")) == between(555, 615)


def test_the_chart_has_axes_gaps_and_restarts(page, served):
    page.open(served, **{**API, "event": "lock"})
    assert "Restart of api p, 2025-06-16 00:15:20 to 00:15:50" in page.describe_moment(0.86)
    assert len(page.texts("#timeline .restart")) == len(page.texts("#timeline .gap")) == 1
    assert page.text(".warnings summary") == "Data is missing: this range has 1 gap (restart)."
    page.choose("#event", "cpu")
    assert page.texts("#timeline .level") == ["0.8 cores", "0.4 cores", "0"]
    assert page.texts("#timeline .tick text")[:2] == ["00:08", "00:10"]


def test_a_jvms_chart_goes_down_to_the_second_beside_its_cpu_pauses_and_heap(page, served):
    page.open(served, **SHOP)
    assert page.texts("#timeline .title") == ["Process CPU", "GC pauses", "Heap after GC"]
    assert "The longest was 35.99s, from 2026-12-26 19:23:57" in page.text(".remarks")
    assert "cores" not in page.text("#headline")
    page.retype("#from", "2026-12-26 19:23:50").retype("#to", "19:24:10", Keys.ENTER)
    lines = page.describe_moment(0.52).splitlines()
    assert lines[0] == "2026-12-26 19:24:00 to 19:24:01"
    assert {"GC pauses: 100.00%", "Longest GC pause: 35.99s"} <= set(lines)


def test_both_ends_are_typed_and_then_applied_together(page, served):
    page.open(served, service="api", event="cpu", **between(0, 60))
    page.retype("#from", "2025-06-16 00:12", Keys.TAB)
    assert shown_range(page) == between(0, 60)
    page.press(Keys.CONTROL + "a", "0:14", Keys.ENTER)
    assert (shown_range(page), page.value("#to"), page.total()) == (between(300, 420), "2025-06-16 00:14:00", "32s")
    assert shown_range(page.retype("#from", "00:15", Keys.ENTER)) == between(480, 600)
    page.retype("#from", "-2h").retype("#to", "now", Keys.ENTER)
    assert page.state()["last"] == "2h" and "from" not in page.state()


@pytest.mark.parametrize("typed, words", [("10.14", "is not a time"), ("2025-02-31", "a day that does not exist")])
def test_a_bad_time_is_refused_and_stays_in_its_field(page, served, typed, words):
    page.open(served, **API).retype("#from", typed, Keys.ENTER)
    assert words in page.text(".range [role=alert]")
    assert (page.value("#from"), shown_range(page)) == (typed, between(0, 600))


def test_locks_break_down_by_class_owner_and_thread_as_the_jdk_reads_them(page, served, tmp_path):
    (tmp_path / "shop.jfr").write_bytes(unpacked("tomcat-incidents.jfr.gz"))
    waits = jvms.read_events(tmp_path / "shop.jfr", ["jdk.JavaMonitorEnter"])["jdk.JavaMonitorEnter"]
    by_owner = collections.Counter()
    for wait in waits:
        if wait["monitorClass"]["name"] == "App$Inventory":
            by_owner[wait["previousOwner"]["javaName"]] += jvms.nanoseconds(wait["duration"]) / 1e9

    page.open(served, **{**SHOP, "event": "lock"})
    assert page.texts("#keys .tag") == ["class", "instance", "owner", "thread", "thread_pool"]
    assert page.click("#keys .tag", "class").names("groups")[0] == "App$Inventory"
    assert "App$Inventory: " in "".join(page.describe_moment(n / 40) for n in range(40))
    page.click("#groups button", "only").click("#keys .tag", "owner")
    assert page.texts("#filters .chip span") == ["class = App$Inventory"]
    shown = {name: float(total.split("s ")[0]) for name, total, _ in page.rows("groups")[:3]}
    assert shown == pytest.approx(dict(by_owner.most_common(3)), rel=0.005)
    assert page.names()[0] == "App.withLock"
    assert page.texts("#timeline .title")[0] == "Process CPU"  # A filter on samples leaves the process's lanes alone.

    page.press("thread_pool, class", Keys.ENTER, on="#group_by")
    assert page.names("groups") == ["http-nio-127.0.0.1-18025-exec-*, App$Inventory"]
    page.click("#filters .chip button").click("#keys .tag", "thread").click("#groups button", "exclude")
    assert page.state()["select"].startswith('{thread!="http-nio')


def test_a_filter_is_added_by_keyboard_on_a_route_or_a_span(page, served):
    page.open(served, service="traced", last="all").press(Keys.ENTER, on="#filters-add")
    assert page.texts("#filter-key option") == ["instance", "route", "span_id"]
    assert page.press("r").texts(".values button") == ["/100", "/50"]
    page.press(Keys.TAB, Keys.TAB, Keys.DOWN, Keys.DOWN, Keys.ENTER)
    assert (page.total(), page.focused().get_attribute("id")) == ("4s", "filters-add")
    page.press(Keys.ENTER).press("s", Keys.TAB, Keys.TAB, f"{300:016x}", Keys.ENTER)
    assert (page.total(), page.state()["select"]) == ("3s", '{route="/100",span_id="000000000000012c"}')


def test_long_pod_names_are_shown_whole_on_a_phone(page, served):
    resize(page.driver, 390, 800)
    page.open(served, service="checkout", last="all", group_by="instance", select=f'{{instance!="{PODS[2]}"}}')
    assert sorted(page.names("groups")) == PODS[:2]
    assert page.click("#filters-add").texts(".values button") == sorted(PODS)
    script = """return [...document.querySelectorAll('.chip, .values button, #groups td')].filter(
        e => e.scrollWidth > e.clientWidth + 1 || e.getBoundingClientRect().right > innerWidth).length"""
    assert page.run(script) == 0


def test_the_pickers_choose_the_selection_and_the_url_holds_it(page, served):
    assert page.open(served, **PROD).total() == "120s"
    assert page.value("#from") == "2025-06-16 00:07:00"
    assert page.choose("#service", "deploy").total() == "78.60s"
    assert page.open(page.driver.current_url).total() == "78.60s"
    assert page.choose("#service", "api").choose("#event", "lock").total() == "4ns"
    assert page.open(served, view="profile").state()["service"] == "shop"


def test_empty_selections_say_what_to_do(page, served):
    page.open(served, service="api", event="cpu", last="5m")
    assert "There is cpu data from 2025-06-16 00:07:00 to 00:16:40" in page.text(".empty")
    assert page.click(".empty button").total() == "121s"
    assert page.open(served, **API, focus="absent").click(".empty button", "Remove the filters").total() == "121s"
    page.open(served, service="api", event="cpu", **{"from": START + 2, "to": START + 5})
    assert "The range of 3s is narrower than the data's windows of 10s" in page.text(".notice")
