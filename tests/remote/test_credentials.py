"""Reaching targets that are guarded: passwords, tokens, certificates, proxies and sockets."""

import base64

from builders import heap_profile
from harness import free_port, heap_target, wait_for

SECRET = "hunter2-hunter2"
HEAP = heap_profile({"main": (100, 50)})


def replace(path, text):
    path.with_suffix(".new").write_text(text)
    path.with_suffix(".new").rename(path)


def test_a_password_and_a_token_are_read_again_when_their_files_change(db, tmp_path, start_go, start_daemon):
    basic, bearer, secret = tmp_path / "basic", tmp_path / "bearer", tmp_path / "secret"
    encoded = base64.b64encode(f"bob:{SECRET}".encode()).decode()
    basic.write_text(f"Basic {encoded}")
    bearer.write_text(f"Bearer {SECRET}")
    at_basic, at_bearer = start_go("-authorization", basic), start_go("-authorization", bearer)
    daemon = start_daemon(
        heap_target(at_basic, "basic", basic_auth={"username": "bob", "password_file": secret}),
        heap_target(at_bearer, "bearer", authorization={"credentials_file": secret}),
        heap_target(at_basic, "inline", basic_auth={"username": "bob", "password": SECRET}),
    )
    wait_for(lambda: "No such file" in db.error("basic") and db.state("inline") == "up")
    replace(secret, f"old-{SECRET}\n")
    wait_for(lambda: "HTTP 401" in db.error("basic") and "HTTP 401" in db.error("bearer"))
    replace(secret, f"{SECRET}\r\n")
    wait_for(lambda: db.state("basic") == db.state("bearer") == "up")
    daemon.stop()
    kept = db.path.read_bytes() + daemon.log.read_bytes()
    assert SECRET.encode() not in kept
    assert b"refused: " not in kept


def test_mutual_tls_with_a_private_authority(db, certificates, start_go, start_daemon):
    ca, name = {"ca_file": certificates / "ca.pem"}, {"server_name": "api.test"}
    client = {"cert_file": certificates / "client.pem", "key_file": certificates / "client.key"}
    server = ["-cert", certificates / "server.pem", "-key", certificates / "server.key"]
    url = "https://" + start_go(*server, "-client-ca", ca["ca_file"])
    settings = {
        "whole": ca | name | client,
        "unverified": client | {"insecure_skip_verify": True},
        "anonymous": ca | name,
        "unnamed": ca | client,
        "untrusting": name | client | {"ca_file": certificates / "other-ca.pem"},
    }
    start_daemon(*(heap_target(url, service, tls_config=tls) for service, tls in settings.items()))
    wait_for(lambda: db.one("SELECT count(*) FROM targets WHERE state != 'starting'") == len(settings))
    assert db.rows("SELECT DISTINCT service FROM profiles ORDER BY 1") == [("unverified",), ("whole",)]
    assert db.state("anonymous") == "down"
    assert "subject name" in db.error("unnamed")
    assert "SSL certificate problem" in db.error("untrusting")


def test_a_real_proxy_with_a_password(db, tmp_path, spawn, start_go, start_daemon):
    port, address, config = free_port(), start_go(), tmp_path / "tinyproxy.conf"
    config.write_text(f'Listen 127.0.0.1\nPort {port}\nBasicAuth bob {SECRET}\nLogFile "{tmp_path}/proxy.log"\n')
    spawn("tinyproxy", "-d", "-c", config)
    daemon = start_daemon(
        heap_target(address, proxy_url=f"http://bob:{SECRET}@127.0.0.1:{port}"),
        heap_target(address, "anonymous", proxy_url=f"http://127.0.0.1:{port}"),
    )
    wait_for(lambda: db.state("api") == "up" and "HTTP 407" in db.error("anonymous"))
    daemon.stop()
    assert f"GET http://{address}/debug/pprof/heap" in (tmp_path / "proxy.log").read_text()
    assert SECRET.encode() not in db.path.read_bytes() + daemon.log.read_bytes()


def test_a_unix_socket(db, tmp_path_factory, start_go, start_daemon):
    path = start_go("-listen", tmp_path_factory.mktemp("s") / "api")
    start_daemon(heap_target(f"unix:{path}"), heap_target("http://api/debug/pprof/", "long", unix_socket=path))
    wait_for(lambda: db.state("api") == db.state("long") == "up")
    assert db.one("SELECT source FROM targets WHERE service = 'api'") == f"unix:{path}"


def test_credentials_do_not_follow_a_redirect_to_another_server(db, serve, start_daemon):
    other = serve(lambda request: request.reply(HEAP))
    away = serve(lambda request: request.reply(b"", 302, Location=other.url + "/heap"))
    home = serve(lambda request: request.reply(HEAP, 200 if request.path == "/moved" else 302, Location="/moved"))
    start_daemon(
        heap_target(away.url, "basic", basic_auth={"username": "bob", "password": SECRET}),
        heap_target(away.url, "bearer", authorization={"credentials": SECRET}),
        heap_target(away.url, "header", http_headers={"X-Key": SECRET}),
        heap_target(home.url, "home", http_headers={"X-Key": {"secrets": [SECRET], "values": ["shop"]}}),
    )
    wait_for(lambda: db.state("basic") == db.state("bearer") == db.state("home") == "up")
    wait_for(lambda: "redirects to another host" in db.error("header"))
    assert {(request.headers["Authorization"], request.headers["X-Key"]) for request in other.requests} == {
        (None, None)
    }
    assert {request.headers["X-Key"] for request in home.requests} == {f"shop, {SECRET}"}
