"""A JFR type that is asked for by name, but cannot be collected, is warned about once."""

import pytest

from builders import ALL_TYPES, Chunk, still_open
from harness import DATA, stackwell, wait_for

TOMCAT = DATA / "tomcat-incidents.jfr.gz"


def warnings(text):
    return [line for line in text.splitlines() if "warning" in line and " type " in line]


@pytest.mark.parametrize(
    ("name", "advice"),
    [
        ("jdk.SocketReed", 'no event type "jdk.SocketReed"; did you mean "jdk.SocketRead"?'),
        ("SocketRead", 'did you mean "jdk.SocketRead"?'),
        ("aloc", 'did you mean "alloc"?'),
        ("com.acme.Firewall", "the nearest name is"),
    ],
)
def test_a_command_says_once_that_a_type_is_unknown(db, name, advice):
    for done in (db.load("--strict", "--event", name, TOMCAT, status=None), stackwell("top", "--event", name, TOMCAT)):
        assert [advice in line for line in warnings(done.stderr)] == [True]


@pytest.mark.parametrize("name", ["jdk.SocketRead", "jdk.FileRead", "alloc", "wall", "jdk.CPULoad", "shop.Request"])
def test_a_known_type_gets_no_warning_even_if_it_has_no_events(name):
    assert warnings(stackwell("top", "--event", name, TOMCAT).stderr) == []


def test_a_command_says_how_to_get_the_stacks_that_a_type_of_the_jdk_lacks(file):
    path = file(Chunk().add("jdk.SocketRead", 1, 0, 5).build())
    assert "jdk.SocketRead#stackTrace=true" in stackwell("top", "--event", "jdk.SocketRead", path).stderr


def test_a_type_may_be_in_any_chunk_of_any_file(db, file):
    early, late = Chunk().build(), Chunk(10).add("app.Late", 11, "App.late").build(ALL_TYPES)
    assert warnings(db.load("--event", "app.Late", file(early), file(late), file(Chunk(20).build())).stderr) == []
    assert db.stacks("app.Late") == {"App.late": 1}


def follow(start_daemon, folder, *names):
    return start_daemon({"service": "jvm", "jfr": f"{folder}/*.jfr", "interval": "100ms", "extra_events": names})


def publish(db, folder, chunk, count):
    (folder / "next").write_bytes(chunk)
    (folder / "next").rename(folder / f"{count}.jfr")
    wait_for(lambda: db.one("SELECT count(*) FROM _chunk") == count)
    db.wait_for_polls("jvm")


def test_a_target_warns_once_and_says_when_the_type_turns_up(db, tmp_path, start_daemon):
    daemon = follow(start_daemon, tmp_path, "jdk.SocketReed", "jdk.DataLoss", "app.Late", "app.Tick")
    publish(db, tmp_path, Chunk().build(), 1)
    publish(db, tmp_path, Chunk(10).build(), 2)
    publish(db, tmp_path, Chunk(20).add("app.Late", 21, "App.late").build(ALL_TYPES), 3)
    log = daemon.log.read_text()
    assert [line.split('"')[1] for line in warnings(log)] == ["jdk.SocketReed", "app.Late"]
    assert all("target jvm" in line and "extra_events" in line for line in warnings(log))
    assert log.count('"app.Late" has now been registered') == 1


@pytest.mark.parametrize(("seconds", "names"), [(5, ["app.Tik"]), (60, ["app.Tik", "com.acme.Checkout"])])
def test_a_running_jvm_has_a_minute_to_register_a_type(db, tmp_path, start_daemon, seconds, names):
    daemon = follow(start_daemon, tmp_path, "app.Tik", "com.acme.Checkout")
    publish(db, tmp_path, still_open(Chunk(duration=seconds).build()), 1)
    assert [line.split('"')[1] for line in warnings(daemon.log.read_text())] == names
