"""Each fast path of the queries and the import gives the same result as the general path."""

import os
import shutil

import pytest

from builders import NOON, pprof
from harness import DATA, Database, report, stackwell

HOUR = NOON // 3600 * 3600 + 3600
# This filter keeps every stack, but it makes the report take the general path.
GENERAL_PATH = ["--focus", "^"]


def on_one_processor():
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})


@pytest.fixture(scope="module")
def sealed(history, tmp_path_factory):
    db = Database(tmp_path_factory.mktemp("sealed") / "profiles.db")
    shutil.copy(history.path, db.path)
    db.compact("--seal-after", "0s")
    return db


@pytest.mark.parametrize(
    "flags",
    [
        [],
        ["--service", "jvm"],
        ["--from", HOUR, "--to", HOUR + 3600],
        ["--from", HOUR + 100],
        ["--select", "zone=a"],
        ["--sample-index", "samples"],
        ["--event", "alloc", "--mean"],
        ["--by", "line"],
        ["--short-names", "--sort", "cum"],
    ],
    ids=str,
)
def test_top_gives_the_same_without_merging_stacks(history, sealed, flags):
    wanted = report("top", "--db", history, *flags, *GENERAL_PATH)
    assert wanted["rows"]
    assert report("top", "--db", history, *flags) == report("top", "--db", sealed, *flags) == wanted


def test_a_function_whose_values_cancel_has_no_row(db, file):
    db.load(*(file(pprof(["cost/bytes"], [("main;a", [n]), ("main;b", [2])], duration=1)) for n in (5, -5)))
    for _ in range(2):
        assert [(row["name"], row["cum"]) for row in report("top", "--db", db)["rows"]] == [("b", 4), ("main", 4)]
        db.compact("--seal-after", "0s")


def test_segments_give_the_same_on_one_processor_as_on_several(sealed):
    arguments = ["folded", "--db", sealed, "--select", 'instance=~"a|b"']
    assert stackwell(*arguments).stdout == stackwell(*arguments, preexec_fn=on_one_processor).stdout != ""


@pytest.mark.parametrize("name", ["ap-cpu-alloc-lock", "ap-wall", "jdk17-dump3", "jdk17", "jdk8"])
def test_chunks_give_the_same_on_one_processor_as_on_several(db, name):
    alone = Database(db.path.with_name("alone.db"))
    db.load("--threads", DATA / f"{name}.jfr.gz")
    alone.load("--threads", DATA / f"{name}.jfr.gz", preexec_fn=on_one_processor)
    for query in ("SELECT * FROM samples", "SELECT * FROM gaps", "SELECT * FROM _chunk"):
        assert sorted(db.rows(query), key=str) == sorted(alone.rows(query), key=str)
    assert db.one("SELECT count(*) FROM _chunk") > 1
