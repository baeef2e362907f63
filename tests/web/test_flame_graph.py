"""The flame graph and the tables beside it, in the web UI and in the self-contained file."""

import pytest
from selenium.webdriver import Keys

from browser import ROW_PIXELS, resize
from builders import cpu_profile, pprof
from harness import ANY_PORT, HOSTILE_NAMES, expected, stackwell
from web_data import PROD, SHOP

CANVAS = "#flame canvas"


@pytest.fixture
def show(page, db, file, start_daemon):
    """Opens a profile of these stacks."""

    def open_profile(stacks, **state):
        db.load("--service", "s", file(cpu_profile(stacks)))
        return page.open(start_daemon(listen=ANY_PORT).url, service="s", last="all", **state)

    return open_profile


def test_a_click_zooms_and_shows_the_details_beside_the_graph(page, served):
    page.open(served, **PROD)
    assert page.describe_frame(0.25, 2) == "parse\ntotal 60s (50.00%), self 0 (0.00%)"
    page.click_frame(0.6, 2)
    graph, details = page.find("#flame").rect, page.find("#details").rect
    assert details["x"] > graph["x"] + graph["width"] and details["y"] <= graph["y"]
    assert page.text("#figures") == "Self 0 (0.00%), total 20s (16.67%)"
    assert page.open(page.driver.current_url).describe_frame(0.05, 2).startswith("render\n")
    assert page.click("#reset").describe_frame(0.05, 2).startswith("parse\n")


def test_a_link_from_the_first_release_opens_the_same_view(page, served):
    page.open(served, **PROD, zoom="hv2s4b", function="rec", sort="-Total", search="r")
    assert page.describe_frame(0.05, 2).startswith("render\n")
    assert (page.names(), page.text("#details h2")) == (["render", "parse", "rec"], "rec")
    assert "zoomed frame is not in this selection" in page.open(served, **PROD, zoom="gone").text(".graph")


def test_the_graph_takes_the_height_of_the_window(page, served):
    page.open(served, **PROD)
    for height in (900, 1300):
        resize(page.driver, 1400, height)
        box = page.settle().find(CANVAS).rect
        assert 0 < page.run("return innerHeight") - box["y"] - box["height"] < 20


def test_the_keyboard_moves_zooms_and_opens_the_menu(page, served):
    page.open(served, **PROD).press(Keys.DOWN, Keys.DOWN, Keys.RIGHT, Keys.RIGHT, on=CANVAS)
    assert page.tooltip().startswith("slow\n")
    assert page.press(Keys.ENTER).state()["function"] == "slow"
    assert "path" not in page.press(Keys.ESCAPE).state()
    page.press(Keys.DOWN, Keys.DOWN, "m")
    assert (page.text("[role=menu] p"), page.focused().text) == ("parse", "Callers and callees")
    page.press(Keys.DOWN, Keys.DOWN, Keys.ENTER)
    assert (page.state()["ignore"], page.total(), page.focused().tag_name) == ("^parse$", "60s", "canvas")
    assert page.press("/").focused().get_attribute("id") == "search"


def test_a_frames_menu_focuses_ignores_and_hides(page, served):
    def act(fraction, row, title):
        page.frame(fraction, row).context_click().perform()
        return page.settle().click("[role=menuitem]", title)

    page.open(served, **PROD)
    assert (act(0.25, 3, "Focus on its stacks").total(), "slow" in page.names()) == ("80s", False)
    assert (act(0.9, 2, "Ignore its stacks").total(), "render" in page.names()) == ("60s", False)
    assert (act(0.5, 2, "Hide this frame").total(), page.names()) == ("60s", ["rec", "main"])
    assert page.texts(".chip span")[1:] == ["Focus on rec", "Ignore render", "Hide parse"]
    assert page.click("[aria-label='Remove Ignore render']").total() == "80s"


def test_the_graph_inverts_and_shows_the_callers_and_callees_of_a_function(page, served):
    page.open(served, **PROD).click("#shape button", "Inverted")
    assert page.describe_frame(0.3, 1) == "rec\ntotal 80s (66.67%)"
    assert page.describe_frame(0.05, 2) == "rec\ntotal 60s (50.00%)"
    page.click("#shape button", "Callers and callees").click("#functions td button", "rec")
    assert page.rows("callers") == [["parse", "60s 50.00%"], ["render", "20s 16.67%"]]
    assert page.describe_frame(0.3, 1, "#callee-graph") == "rec\ntotal 60s (50.00%)"
    assert page.press(Keys.UP, on="#caller-graph canvas").tooltip() == "parse\ntotal 60s (50.00%)"
    assert page.press(Keys.ENTER).texts(".graph h3") == ["Callers of parse", "Callees of parse"]
    page.press(Keys.ENTER, on="#callers td button")
    assert (page.focused().text, page.names("callees")) == ("main", ["parse", "slow", "render"])


def test_the_table_sorts_and_has_what_pprof_reads_in_a_go_profile(page, served):
    page.open(served, **PROD).press(Keys.ENTER, on="#functions th:nth-child(3) button")
    assert page.names() == ["main", "rec", "parse", "slow", "render"]
    assert page.press(Keys.ENTER).names()[0] == "render"

    stacks = expected("go126-cpu.pb.gz", "cpu")
    name, shown, _ = page.open(served, service="go", event="cpu", last="all").rows("functions")[0]
    own = sum(value for stack, value in stacks.items() if stack.split(";")[-1] == name)
    assert shown.endswith(f" {100 * own / sum(stacks.values()):.2f}%")


def test_tomcats_frames_fold_and_the_users_code_has_its_hot_lines(page, served):
    page.open(served, **{**SHOP, "event": "alloc"})
    assert page.describe_frame(0.5, 2).startswith("19 framework frames.")
    assert page.describe_frame(0.5, 4).startswith("App.doGet\n")
    assert page.click_frame(0.5, 4).rows("lines")[0][:2] == ["line 37", "667.30MB 64.80%"]
    assert page.click("#reset").click_frame(0.5, 2).describe_frame(0.5, 2).startswith("java.lang.Thread.runWith\n")
    page.open(served, **SHOP).click("#fold")
    assert page.describe_frame(0.5, 22).startswith("App.doGet\n")


def test_frames_that_are_too_narrow_do_not_look_like_self_time(show):
    page = show({"main;dispatch": 148, **{f"main;dispatch;handler{n}": 1 for n in range(3252)}, "main;other": 600})
    assert page.describe_frame(0.4, 3).splitlines()[1] == "total 32.52s (81.30%)"
    assert [page.color(fraction, 3)[3] > 0 for fraction in (0.01, 0.8, 0.83)] == [True, True, False]


def test_a_search_steps_through_its_matches_and_zooms_to_any(show):
    deep = ";".join(f"f{n}" for n in range(80))
    page = show({"main;wide": 100_000, "main;needle": 30_000, f"main;{deep};needle;inner": 1})
    before = page.color(0.1, 2)
    page.press(" NEEDLE ", on="#search")
    assert (page.names(), page.text("#found")) == (["needle"], "2 matches, in 300.01s (23.08%)")
    assert page.color(0.1, 2) != before
    assert page.press(Keys.ENTER, Keys.ENTER).text("#found").startswith("2 of 2 matches")
    assert page.find("#flame").get_property("scrollTop") > 0
    assert page.press(Keys.SHIFT + Keys.ENTER).text("#found").startswith("1 of 2 matches")
    page.click("#next").click("#zoom-match")

    # The zoomed frame is 82 rows down, and a link to it opens with it in view.
    graph = page.open(page.driver.current_url).find("#flame")
    last_row = graph.get_property("clientHeight") // ROW_PIXELS - 1
    assert any(page.describe_frame(0.5, last_row - up).startswith("needle\ntotal 10ms") for up in (0, 1, 2))


def test_a_pruned_tree_has_an_exact_table_and_is_asked_for_again_on_zoom(show):
    stacks = {f"main;a{n % 50};b{n // 50 % 50};c{n // 2500}": 10 for n in range(100_000)}
    page = show({**stacks, "main;a9;needle;point": 1})
    assert (len(page.names()), page.texts("#functions .more")) == (100, ["Show more (100 of 143)"])
    assert page.rows("functions")[0][1] == "250s 2.50%"
    assert page.press("needle", on="#search").rows("functions") == [["needle", "0 0.00%", "10ms 0.00%"]]
    assert page.click("#functions td button").names("callees") == ["point"]
    assert page.text("#found").startswith("No wide frame matches")
    assert page.click_frame(0.995, 2).text("#found").startswith("1 match")
    link = page.click("#zoom-match").driver.current_url
    assert page.open(link).describe_frame(0.5, 4) == "point\ntotal 10ms (0.00%), self 10ms (0.00%)"
    assert page.click("#focus-matches").total() == "10ms"


@pytest.mark.parametrize("is_file", [False, True], ids=["served", "one file"])
def test_hostile_names_stay_text(page, db, file, tmp_path, start_daemon, is_file):
    names = [*HOSTILE_NAMES, "<!--<script>", "__proto__", "a|b$(^"]
    profile = file(pprof(["cpu/ns"], [([name.encode()], [1]) for name in names], duration=10))
    db.load("--service", names[0], "--label", f"{names[1]}={names[1]}", profile)
    stackwell("flame", "--db", db, "--ignore", "</script>x", "-o", tmp_path / "flame.html")
    if is_file:
        page.open((tmp_path / "flame.html").as_uri())
        assert page.run("return performance.getEntriesByType('resource')") == []
    else:
        page.open(start_daemon(listen=ANY_PORT).url).click("#services a", names[0])
    assert sorted(page.names()) == sorted(names)
    assert page.click_frame(0.05, 1).state()["function"] == page.text("#details h2") == min(names)
    if not is_file:
        page.click("#filters-add").choose("#filter-key", names[1]).click(".values button", names[1])
        assert page.texts("#filters .chip span") == [f"{names[1]} = {names[1]}"]
        for name in names[:-1]:
            page.click("#functions td button", name).click("#details button", "Ignore its stacks")
        assert page.names() == names[-1:] and len(page.texts(".chip")) == len(names)
        assert page.click("nav a", "Compare").text("#side").count(names[0]) == 1
    assert page.run("return window.broken") is None


def test_a_pruned_or_inverted_file_has_the_true_table(page, file, tmp_path):
    profile = file(cpu_profile({"main;parse;scan": 50, "main;render;scan": 30, "main;idle": 20}))
    for flags in (["--max-nodes", 3], ["--inverted"], []):
        stackwell("flame", *flags, profile, "-o", tmp_path / "flame.html")
        page.open((tmp_path / "flame.html").as_uri(), function="scan")
        assert page.rows("functions")[:2] == [["scan", *["800ms 80.00%"] * 2], ["idle", *["200ms 20.00%"] * 2]]
        assert ("pruned" in page.text(".notice")) == ("--max-nodes" in flags)
        assert "--max-nodes" in flags or page.names("callers") == ["parse", "render"]
    assert page.click("#shape button", "Inverted").describe_frame(0.5, 2) == "parse\ntotal 500ms (50.00%)"
