"""What the page says when something is wrong or slow, and how it works behind a token and a reverse proxy."""

import json
import re
import threading
import urllib.parse

import pytest

from browser import link
from builders import cpu_profile
from harness import ANY_PORT, HOSTILE_NAMES, ROOT, TOKEN, fetch, free_port, get, open_url, wait_for
from web_data import PROD, between


@pytest.fixture
def proxy(serve, served):
    """Passes each request on to the daemon, unless `intercept` has answered it and returned true."""

    def start(intercept):
        def answer(request):
            if not intercept(request):
                reply = open_url(served + request.path[1:])
                request.reply(reply.read(), **{"Content-Type": reply.headers["Content-Type"]})

        return serve(answer).url + "/"

    return start


def test_the_page_is_there_while_the_api_is_slow(page, proxy):
    lists, tree = threading.Event(), threading.Event()

    def hold(request):
        if "/api/" in request.path:
            (tree if "/tree" in request.path else lists).wait()

    page.driver.get(link(proxy(hold), **PROD))
    assert wait_for(lambda: page.texts("nav a")) == ["Overview", "Profile", "Compare", "Explain", "Targets"]
    assert page.text("main") == "Loading…"
    lists.set()
    wait_for(lambda: page.texts("#timeline"))
    assert (page.value("#service"), page.text(".fill")) == ("api", "Loading…")
    tree.set()
    assert page.settle().total() == "120s"


def test_a_timeout_is_reported_as_one_and_can_be_tried_again(page, proxy):
    failures = [b'{"error": "the query ran out of time"}']

    def time_out(request):
        return "/diff" in request.path and failures and not request.reply(failures.pop(), 504)

    page.open(proxy(time_out), **PROD, view="diff")
    assert page.text("[role=alert]").startswith("The daemon did not finish this query in time.")
    page.click("[role=alert] button")
    assert wait_for(lambda: page.names("changes"))[0] == "slow"


def test_a_sign_in_that_has_lapsed_is_explained(page, proxy):
    lapsed = threading.Event()
    page.open(proxy(lambda request: lapsed.is_set() and not request.reply(b'{"error": "send the token"}', 401)), **PROD)
    lapsed.set()
    assert "does not accept your sign-in" in wait_for(lambda: page.text("[role=alert]"))
    lapsed.clear()
    page.click("[role=alert] button")
    wait_for(lambda: not page.text("[role=alert]"))


def test_a_process_that_cannot_be_collected_is_on_the_first_screen(page, proxy, served):
    # The proxy adds the process, because a daemon that finds real ones runs in a sandbox that the browser cannot reach.
    status = json.loads(fetch(f"{served}api/v1/daemon"))
    status["uncollected"] = [{"pid": 42, "service": "orders", "detail": HOSTILE_NAMES[2]}]
    page.open(proxy(lambda request: "/daemon" in request.path and not request.reply(json.dumps(status).encode())))
    assert page.rows("uncollected") == [["orders", "42", HOSTILE_NAMES[2]]]


@pytest.mark.parametrize(
    "state, words",
    [
        ({"select": "{env=}"}, "The filter: expected a value"),
        ({"focus": "("}, "The focus: "),
        ({"from": "noon"}, '"noon" is not a time'),
        ({"view": "diff", "base_select": "{a~}"}, "The filter: expected ="),
        ({"service": "shop-v1", "select": "", "group_by": "thread"}, "only a jfr target with `threads: true` keeps"),
        ({"select": '{env="prod",route="/"}'}, 'no label or attribute "route"'),
        (between(600, 0), "end before it starts: 2025-06-16 00:17:00 to 00:07:00"),
    ],
)
def test_messages_name_controls_and_use_the_browsers_zone(page, served, state, words):
    notices = page.open(served, **{**PROD, **state}).text(".notice")
    assert words in notices and "--" not in notices


def test_a_refused_visitor_gets_a_page_and_the_token_lets_one_in(page, db, file, start_daemon):
    db.load("--service", "api", file(cpu_profile({"main": 1})))
    daemon = start_daemon(listen=ANY_PORT, http={"token": TOKEN})
    for host, status, words in [("localhost", 401, b"give any user name"), ("other.test", 403, b"allowed_hosts")]:
        refusal = get(daemon, "/", Host=host, Accept="text/html,*/*")
        assert (refusal.status, refusal.headers["Content-Type"]) == (status, "text/html; charset=utf-8")
        assert words in refusal.body and refusal.headers["Content-Disposition"] is None
        assert get(daemon, "/", Host=host).body.startswith(b'{"error"')
    page.open(daemon.url.replace("//", f"//me:{urllib.parse.quote(TOKEN)}@"), view="profile")
    assert page.total() == "10ms" and "@" not in page.click("#share").value("#link")


def test_nginx_serves_it_under_a_sub_path_with_the_manuals_settings(page, served, spawn, tmp_path):
    (location,) = re.findall(r"```nginx\n(.*?)```", (ROOT / "docs/web-ui.md").read_text(), re.DOTALL)
    port = free_port()
    folders = " ".join(f"{kind}_temp_path {tmp_path};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    (tmp_path / "nginx.conf").write_text(
        f"daemon off; master_process off; pid {tmp_path}/pid; events {{}} http {{ access_log off; {folders} "
        f"server {{ listen 127.0.0.1:{port}; {location.replace('http://127.0.0.1:4044/', served)} }} }}"
    )
    spawn("nginx", "-e", "stderr", "-c", tmp_path / "nginx.conf")
    wait_for((tmp_path / "pid").exists)
    url = f"http://127.0.0.1:{port}/stackwell"
    assert page.open(url, **PROD).total() == "120s"
    assert page.click("#share").value("#link").startswith(f"{url}/#")
    assert page.click("#download").find(".popup a").get_attribute("href").startswith(f"{url}/api/v1/flame?")
