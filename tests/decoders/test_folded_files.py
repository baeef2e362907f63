"""Files of collapsed stacks, as the scripts for perf and py-spy write them."""

import gzip

import pytest

from builders import NOON
from harness import folded, stackwell

PY_SPY = b"<module> (app.py:9);work (app.py:3) 7\r\n\r\n<module> (app.py:9) 2\r\n 1\r\n<module> (app.py:9) 3"


def test_text_as_py_spy_writes_it_is_imported_once(db, file):
    for content in (PY_SPY, gzip.compress(PY_SPY)):
        db.load("--sample-rate", "50", "--time", NOON, file(content))
    wanted = {"<module> (app.py:9);work (app.py:3)": 7, "<module> (app.py:9)": 5, "[no stack]": 1}
    assert db.stacks("cpu") == folded("--db", db) == folded(file(PY_SPY)) == wanted
    assert db.rows("SELECT end_time, kind, samples, unit, value_ns FROM profiles") == [
        (NOON, "delta", 13, "samples", 13 * 2 * 10**7)
    ]
    assert "folded text" in stackwell("inspect", file(PY_SPY)).stdout


@pytest.mark.parametrize(
    "row",
    [("wall", "delta", "samples"), ("alloc", "delta", "bytes"), ("heap", "gauge", "bytes"), ("lock", "delta", "ns")],
)
def test_the_event_says_what_the_numbers_are(db, file, row):
    db.load("--event", row[0], file(b"main;f 5\n"))
    assert db.rows("SELECT event, kind, unit, value FROM profiles") == [(*row, 5)]


def test_a_deep_stack_keeps_its_leaf_end(file):
    frames = [f"f{n}" for n in range(5000)]
    assert folded(file(f"{';'.join(frames)} 1\n".encode())) == {";".join(["[truncated]", *frames[-4096:]]): 1}


@pytest.mark.parametrize("line", [b"main;f", b"main 1.5", b"main -1", b"main 99999999999999999999"])
def test_a_bad_line_is_named_and_nothing_is_stored(db, file, line):
    assert "line 2: a folded stack must end in" in db.load(file(b"main 1\n" + line), status=1).stderr
    assert (db.total("cpu"), db.reasons()) == (0, ["bad_input"])
