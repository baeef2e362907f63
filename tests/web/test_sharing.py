"""Links and downloads, which must show what the screen showed."""

import csv

from selenium.webdriver import Keys

from harness import fetch, stackwell
from web_data import PROD, SHOP, START, between


def download(page):
    """Returns the content of each download, by its format."""
    links = page.click("#download").run("return [...document.querySelectorAll('.popup a')].map(a => [a.text, a.href])")
    return {title.split("(")[1][:-1]: fetch(url) for title, url in links}


def test_one_control_copies_a_link_with_fixed_times(page, served):
    page.open(served, **PROD, function="rec", group_by="env").press(Keys.ENTER, on="#share")
    assert page.text(".copied p").startswith("Copied")
    link = page.press(Keys.ESCAPE).press(Keys.CONTROL + "v", on="#search").value("#search")
    assert page.open(link).total() == "120s"
    assert (page.state()["to"], page.text("#details h2"), page.names("groups")) == (str(START + 580), "rec", ["prod"])
    assert "last" not in page.state()


def test_a_link_to_a_comparison_has_both_ranges(page, served):
    page.open(served, **PROD, view="diff")
    rows = page.rows("changes")
    assert page.open(page.click("#share").value("#link")).rows("changes") == rows
    assert page.state()["base_to"] == page.state()["from"] == str(START + 290)
    first = next(csv.DictReader(download(page)["CSV"].decode().splitlines()))
    assert (first["name"], float(first["self_now"])) == ("slow", 0.4)


def test_every_download_of_a_jvm_has_the_screens_range_filters_and_unit(page, served, tmp_path):
    filters = {"select": '{thread_pool=~"http.*"}', "ignore": r"^java\.util\.Collections\.shuffle$", "hide": "^App"}
    page.open(served, **SHOP, **filters).drag(0.1, 0.9)
    total, (name, own, _) = page.total(), page.rows("functions")[0]
    nanoseconds = round(float(total.removesuffix("s")) * 1e9)
    files = download(page)

    rows = list(csv.DictReader(files["CSV"].decode().splitlines()))
    assert (rows[0]["name"], f"{float(rows[0]['self']):.2f}{rows[0]['unit']}") == (name, own.split()[0])
    assert round(sum(float(row["self"]) for row in rows) * 1e9) == nanoseconds
    assert sum(int(line.split()[-1]) for line in files["folded"].splitlines()) == nanoseconds
    assert stackwell("folded", "-", input=files["pprof"], text=False).stdout == files["folded"]
    assert total.encode() in files["DOT"] and b"App." not in files["DOT"] + files["folded"] + files["CSV"]

    shown = page.text("#shown-range")
    (tmp_path / "flame.html").write_bytes(files["HTML"])
    assert page.open((tmp_path / "flame.html").as_uri()).total() == total
    assert page.text("h1") == f"cpu of shop, {shown} UTC+09:00"
    assert page.texts(".chip") == [f"Only {filters['select']}", "Ignore java.util.Collections.shuffle", "Hide ^App"]


def test_the_html_file_names_its_warnings_and_gaps(page, served, tmp_path):
    page.open(served, service="api", event="lock", **between(498, 503))
    (tmp_path / "flame.html").write_bytes(download(page)["HTML"])
    notices = page.open((tmp_path / "flame.html").as_uri()).text(".notice")
    assert "narrower than the data's windows" in notices and "Restart of api p" in notices
