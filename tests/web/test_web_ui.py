"""Drives the web UI in a real Chromium, against a real daemon."""

import urllib.parse
import urllib.request

import pytest
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.support.select import Select

from browser import start_chromium
from builders import NOON, cpu_profile, pprof
from harness import DATA, HOSTILE_NAMES, stackwell, wait_for

START = NOON + 20  # This time is on a whole minute.
ROW_PIXELS = 19


@pytest.fixture(scope="module")
def chromium():
    driver = start_chromium()
    driver.execute_cdp_cmd("Emulation.setTimezoneOverride", {"timezoneId": "Asia/Tokyo"})
    yield driver
    driver.quit()


class Page:
    """Reads and operates the document that the browser shows. Horizontal positions are fractions of a width."""

    def __init__(self, driver):
        self.driver = driver

    def open(self, url):
        self.driver.get("about:blank")
        self.driver.get(url)
        wait_for(lambda: self.texts("main .empty, main table"))
        return self

    def find(self, selector):
        return self.driver.find_element("css selector", selector)

    def texts(self, selector):
        return self.driver.execute_script(
            "return [...document.querySelectorAll(arguments[0])].map(e => e.textContent)", selector
        )

    def rows(self, section):
        script = "return [...document.querySelectorAll(arguments[0])].map(r => [...r.cells].map(c => c.textContent))"
        return self.driver.execute_script(script, f"#{section} tbody tr")

    def names(self, section="functions"):
        return [row[-1] for row in self.rows(section)]

    def state(self):
        return dict(urllib.parse.parse_qsl(urllib.parse.urlsplit(self.driver.current_url).fragment))

    def wait_for_total(self, total):
        wait_for(lambda: "".join(self.texts("#headline")).startswith(f"Total: {total},"))

    def point(self, selector, fraction, y, actions=None):
        element = self.find(selector)
        x, y = int((fraction - 0.5) * element.size["width"]), int(y - element.size["height"] / 2)
        return (actions or ActionChains(self.driver, duration=0)).move_to_element_with_offset(element, x, y)

    def frame(self, fraction, depth):
        return self.point(".flame canvas", fraction, (depth + 0.5) * ROW_PIXELS)

    def drag(self, selector, start, end):
        self.point(selector, end, 50, self.point(selector, start, 50).click_and_hold()).release().perform()

    def pixel(self, selector, fraction, y):
        script = "const [c, x, y] = arguments; return [...c.getContext('2d').getImageData(c.width * x, y, 1, 1).data]"
        return self.driver.execute_script(script, self.find(selector), fraction, y)[:3]


@pytest.fixture
def page(chromium):
    yield Page(chromium)
    assert [
        entry for entry in chromium.get_log("browser") if entry["level"] == "SEVERE" and entry["source"] != "network"
    ] == []
    chromium.get("about:blank")


@pytest.fixture
def served(db, file, start_daemon):
    """Serves ten minutes of profiles. The function `slow` appears in the last five, and the ninth has a gap."""
    usual = {"main;parse;rec;rec": 300, "main;render;rec": 100}
    profiles = [cpu_profile({**usual, "main;slow": 400 * (n >= 10)}, time=START + 30 * n) for n in range(20)]
    db.load("--service", "api", "--label", "env=prod", *map(file, profiles))
    db.load(
        "--service", "api", "--label", "env=dev", "--instance", "d", file(cpu_profile({"main;debug": 100}, time=START))
    )
    counters = [
        pprof(["contentions/count", "delay/ns"], [("main", [n, n])], time=START + t)
        for n, t in ((5, 490), (9, 500), (1, 530))
    ]
    db.load("--service", "api", "--snapshots", *map(file, counters))
    db.load("--service", "web", file(cpu_profile({"serve": 7}, time=START)))
    return start_daemon(listen="127.0.0.1:0").url


def test_pickers_choose_the_selection_and_the_url_holds_it(page, served):
    page.open(served).wait_for_total("121s")
    assert page.state() == {"service": "api", "event": "cpu", "last": "all"}
    assert page.find("#from").get_attribute("value") == "2025-06-16 00:07:00"
    Select(page.find("#label-env")).select_by_value("dev")
    page.wait_for_total("1s")
    page.open(page.driver.current_url).wait_for_total("1s")
    Select(page.find("#service")).select_by_value("web")
    page.wait_for_total("70ms")
    page.driver.back()
    page.wait_for_total("1s")
    page.open(f"{served}#service=api&last=all")
    Select(page.find("#event")).select_by_value("lock")
    page.wait_for_total("4ns")
    resources = page.driver.execute_script("return performance.getEntriesByType('resource').map(e => e.name)")
    assert resources and all(name.startswith(served) for name in resources)


def test_the_timeline_shows_gaps_and_chooses_a_range(page, served):
    everything = f"{served}#service=api&event=cpu&from={START}&to={START + 600}"
    red, green, _ = page.open(everything).pixel("#timeline", 0.86, 90)
    assert red > 2 * green
    page.point("#timeline", 0.86, 50).perform()
    assert "Gap in api" in page.find(".tooltip").text
    page.drag("#timeline", 0.52, 0.68)
    page.wait_for_total("32s")
    assert (page.state()["from"], page.state()["to"]) == (str(START + 300), str(START + 420))
    page.open(everything).find("#timeline").send_keys(Keys.LEFT, Keys.SHIFT + Keys.LEFT, Keys.ENTER)
    page.wait_for_total("16s")
    page.open(everything).find("#to").send_keys(Keys.CONTROL + "a" + Keys.NULL, "0:08", Keys.ENTER)
    page.wait_for_total("9s")


def test_the_flame_graph_zooms_searches_and_explains(page, served):
    page.open(f"{served}#service=api&event=cpu&select={{env%3D%22prod%22}}&last=all")
    page.frame(0.25, 2).perform()
    assert page.find(".tooltip").text == "parse\ntotal 60s (50.00%), self 0 (0.00%)"
    page.frame(0.6, 2).click().perform()
    page.open(page.driver.current_url).frame(0.05, 2).perform()
    assert page.find(".tooltip").text.startswith("render\n")

    page.find(".flame canvas").send_keys(Keys.ESCAPE, Keys.DOWN, Keys.DOWN, Keys.RIGHT, Keys.RIGHT, Keys.ENTER)
    assert page.state()["function"] == "slow"
    page.find(".flame canvas").send_keys(Keys.ESCAPE, "/")
    before = page.pixel(".flame canvas", 0.3, 3 * ROW_PIXELS + 1)
    page.driver.switch_to.active_element.send_keys("REC")
    assert page.texts(".row [role=status]") == ["1 found, in 80s (66.67%)"]
    assert (page.names(), page.state()["search"]) == (["rec"], "REC")
    assert page.pixel(".flame canvas", 0.3, 3 * ROW_PIXELS + 1) != before


def test_the_table_sorts_and_leads_to_callers_and_callees(page, served):
    page.open(f"{served}#service=api&event=cpu&select={{env%3D%22prod%22}}&last=all")
    assert page.rows("functions")[0] == ["80s", "66.67%", "80s", "66.67%", "rec"]
    page.find("#functions td button").click()
    assert [(row[0], row[2]) for row in page.rows("callers")] == [("60s", "parse"), ("60s", "rec"), ("20s", "render")]
    assert page.names("callees") == ["rec"]
    page.find("#functions th:nth-child(3) button").send_keys(Keys.ENTER)
    assert page.names() == ["main", "rec", "parse", "slow", "render"]
    page.driver.switch_to.active_element.send_keys(Keys.ENTER)
    assert page.names()[0] == "render"


def test_two_ranges_are_compared(page, served):
    page.open(f"{served}#view=diff&service=api&event=cpu&from={START + 300}&to={START + 600}")
    assert page.rows("changes")[0] == ["0", "0.4 cores", "▲ new", "0", "0.4 cores", "▲ new", "slow"]
    page.drag("#base_timeline", 0.75, 0.95)
    wait_for(lambda: "base_from" in page.state() and not any("▲" in row[2] for row in page.rows("changes")))
    page.open(f"{served}#view=diff&service=api&event=cpu&last=all")
    assert page.names("changes")[0] == "slow"


def test_a_jvms_samples_are_shown_beside_its_measured_cpu(page, db, start_daemon):
    db.load("--service", "shop", DATA / "tomcat-incidents.jfr.gz")
    url = start_daemon(listen="127.0.0.1:0").url
    for view, starts in {"": ["Process CPU"], "view=diff&": ["Before: Process CPU", "After: Process CPU"]}.items():
        page.open(f"{url}#{view}service=shop&event=cpu&last=all")
        remarks = [text for text in page.texts("main p") if "The sampled thread time explains" in text]
        assert [remark.rsplit(":", 1)[0] for remark in remarks] == starts
        assert "cores" not in "".join(page.texts("main h2, main table"))


def test_downloads_are_of_the_selection(page, served):
    page.open(f"{served}#service=web&event=cpu&last=all")
    links = {
        link.text: link.get_attribute("href") for link in page.driver.find_elements("css selector", ".downloads a")
    }
    bodies = {
        name: urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url).read()
        for name, url in links.items()
    }
    assert bodies["folded"] == b"serve 70000000\n"
    assert stackwell("folded", "-", input=bodies["pprof"], text=False).stdout == bodies["folded"]
    assert all(b"serve" in bodies[name] for name in ("HTML", "CSV", "DOT"))


def test_light_and_dark(page, served):
    def brightness():
        return page.pixel(".flame canvas", 0.5, 1)[0]

    page.open(served)
    assert brightness() > 150
    page.find("#theme").click()
    assert brightness() < 110
    page.open(served)
    assert brightness() < 110


def test_empty_states_and_errors_say_what_to_do(page, served):
    page.open(f"{served}#service=api&event=cpu&last=5m")
    assert "There is cpu data from 2025-06-16 00:07:00 to 00:16:40" in page.find(".empty").text
    page.find(".empty button").click()
    page.wait_for_total("121s")
    page.open(f"{served}#service=api&event=cpu&from={START + 2}&to={START + 5}")
    assert "the range of 3s is narrower than the data's windows of 10s" in page.find(".note").text
    assert "is not a time" in page.open(f"{served}#service=api&from=noon").find("[role=alert]").text


def test_a_new_daemon_leads_to_its_targets_and_their_errors(page, db, serve, start_daemon):
    server = serve(lambda request: request.reply(HOSTILE_NAMES[2].encode(), 500))
    daemon = start_daemon({"service": "api", "pprof": server.url, "profiles": ["heap"]}, listen="127.0.0.1:0")
    wait_for(lambda: db.state("api") == "down")
    assert "no profiles yet" in page.open(daemon.url).find(".empty").text
    page.find(".empty a").click()
    assert wait_for(lambda: page.rows("targets"))[0][3:] == ["down", "never", f"heap: HTTP 500: {HOSTILE_NAMES[2]}"]
    assert page.rows("gaps")[0][4] == "http_error"


@pytest.mark.parametrize("is_file", [False, True], ids=["served", "one file"])
def test_hostile_names_stay_text(page, db, file, tmp_path, start_daemon, is_file):
    names = [*HOSTILE_NAMES, "<!--<script>"]
    profile = file(pprof(["cpu/ns"], [([name.encode()], [1]) for name in names], duration=10))
    db.load("--service", names[0], "--label", f"{names[1]}={names[1]}", profile)
    stackwell("flame", "--db", db, "-o", tmp_path / "flame.html")
    page.open((tmp_path / "flame.html").as_uri() if is_file else start_daemon(listen="127.0.0.1:0").url)
    assert sorted(page.names()) == sorted(names)
    page.frame(0.05, 1).click().perform()
    assert page.state()["function"] == page.texts("#neighbours h2")[0] == min(names)
    if is_file:
        assert page.driver.execute_script("return performance.getEntriesByType('resource')") == []
    else:
        Select(page.find("select[id^=label]")).select_by_index(1)
        wait_for(lambda: page.state().get("select") and page.find("main").get_attribute("aria-busy") == "false")
        assert (sorted(page.names()), Select(page.find("select[id^=label]")).first_selected_option.text) == (
            sorted(names),
            names[1],
        )
    assert page.driver.execute_script("return window.broken") is None


def test_the_table_is_exact_at_100000_stacks_whatever_the_graph_leaves_out(page, db, file, start_daemon):
    stacks = {f"main;a{n % 50};b{n // 50 % 50};c{n // 2500}": 10 for n in range(100_000)}
    db.load(file(cpu_profile({**stacks, "main;a0;needle": 1})))
    page.open(start_daemon(listen="127.0.0.1:0").url).find("#search").send_keys("needle")
    assert page.rows("functions") == [["10ms", "0.00%", "10ms", "0.00%", "needle"]]
    page.find("#search").send_keys(Keys.CONTROL + "a" + Keys.NULL, Keys.BACKSPACE)
    assert (len(page.names()), page.texts("#functions .more")) == (100, ["Show more (100 of 142)"])
    assert page.rows("functions")[0][0] == "250s"


def test_a_pruned_or_inverted_file_has_the_true_table(page, file, tmp_path):
    profile = file(cpu_profile({"main;parse;scan": 50, "main;render;scan": 30, "main;idle": 20}))
    for flags in (["--max-nodes", 3], ["--inverted"]):
        stackwell("flame", *flags, profile, "-o", tmp_path / "flame.html")
        page.open((tmp_path / "flame.html").as_uri() + "#function=scan")
        assert [(row[-1], row[1], row[3]) for row in page.rows("functions")][:2] == [
            ("scan", "80.00%", "80.00%"),
            ("idle", "20.00%", "20.00%"),
        ]
        assert ("pruned" in page.texts(".note")[0]) == ("--max-nodes" in flags)
    assert page.names("callers") == ["parse", "render"]
