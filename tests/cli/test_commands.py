"""The command line: help, usage errors, exit statuses, and `import`."""

import contextlib
import os
import pty
import subprocess
import time

import pytest

from builders import NOON, Chunk, cpu_profile, pprof
from harness import BINARY, DATA, ROOT, folded, stackwell, wait_for


def test_help_and_version():
    assert stackwell("--version").stdout.startswith("stackwell 0.")
    overview = stackwell("--help").stdout
    for command in (
        "run",
        "import",
        "inspect",
        "top",
        "flame",
        "graph",
        "timeline",
        "diff",
        "folded",
        "export",
        "targets",
    ):
        assert f"  {command} " in overview
        assert stackwell(command, "--help").stdout.startswith(f"usage: stackwell {command}")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["frobnicate"], 'unknown command "frobnicate"'),
        (["top", "--nonsense"], "unknown option --nonsense"),
        (["top", "--from"], "--from needs a value"),
        (["top", "--from", "noon"], '--from: "noon" is not a time'),
        (["top", "--last", "15"], '"15" has no unit'),
        (["top", "--last", "1m", "--to", "now"], "--last cannot go with"),
        (["top", "--select", "{env"], "--select: expected ="),
        (["top"], "name a database with --db"),
        (["import", "x"], "--db FILE"),
        (["import", "--db", "x", "--label", "env", "y"], "is not KEY=VALUE"),
        (["run", "--pprof", "h:1", "--interval", "0s"], "from 100ms to 1h"),
        (["run"], "there is nothing to collect"),
    ],
)
def test_wrong_usage_has_status_2_and_makes_no_file(tmp_path, arguments, message):
    done = stackwell(*arguments, status=2, cwd=tmp_path)
    assert message in done.stderr
    assert (done.stdout, list(tmp_path.iterdir())) == ("", [])


def test_top_counts_recursion_once(file):
    assert stackwell("top", file(cpu_profile({"main;rec;rec;rec": 300, "main;rec;leaf": 100}))).stdout.splitlines() == [
        "cpu, 2025-06-15 15:06:40 to 15:06:50 UTC",
        "Total: 4s, 0.4 cores; observed for 10s (100% of the range)",
        "      self   self%    sum%        cum    cum%  function",
        "        3s  75.00%  75.00%         4s    100%  rec",
        "        1s  25.00%    100%         1s  25.00%  leaf",
        "         0      0%    100%         4s    100%  main",
    ]


def test_a_range_is_open_at_its_start_and_closed_at_its_end(db, file):
    db.load(*(file(cpu_profile({f"f{n}": 1}, time=NOON + 10 * n)) for n in range(4)))
    in_sql = db.rows(f"SELECT stack, value FROM samples WHERE end_time > {NOON + 10} AND end_time <= {NOON + 30}")
    assert folded("--db", db, "--from", NOON + 10, "--to", NOON + 30) == dict(in_sql) == {"f1": 10**7, "f2": 10**7}


def test_a_time_with_no_zone_is_local_and_says_so(db, file):
    db.load(file(cpu_profile({"main": 1})))
    done = stackwell("folded", "--db", db, "--from", "2025-06-16 00:06", "--to", "00:07", env={"TZ": "JST-9"})
    assert done.stdout == "main 10000000\n"
    assert "2025-06-16 00:06:00 to 00:07:00 JST (+09:00)" in done.stderr


@pytest.mark.parametrize(
    "selection", [["--service", "web"], ["--event", "heap"], ["--last", "5m"], ["--select", "a=b"]]
)
def test_an_empty_selection_says_what_exists(db, file, selection):
    db.load("--service", "api", file(cpu_profile({"main": 1})))
    done = stackwell("top", "--db", db, *selection)
    assert done.stdout == ""
    assert "--service api  --event cpu  2025-06-15 15:06:40 to 15:06:50 UTC" in done.stderr


def test_samples_and_time_add_up_through_the_period_or_are_refused(db, file):
    db.load("--service", "go", file(cpu_profile({"main": 1})))
    db.load("--service", "jvm", file(Chunk().setting("jdk.ExecutionSample", "period", "20 ms").cpu(1).build()))
    assert folded("--db", db) == {"main": 10**7, "App.main": 2 * 10**7}
    assert folded("--db", db, "--service", "jvm") == {"App.main": 1}
    db.load("--service", "blind", file(Chunk().cpu(1).build()))
    assert "the samples of blind have no sampling period" in stackwell("top", "--db", db, status=1).stderr


def test_units_that_have_nothing_in_common_are_refused_by_name(file):
    files = [file(pprof([f"cost/{unit}"], [("main", [1])], duration=1)) for unit in ("bytes", "seconds")]
    assert "cost: values in bytes and in ns cannot be added up" in stackwell("top", *files, status=1).stderr


def test_inspect_lists_what_is_not_collected():
    lines = [line.split() for line in stackwell("inspect", DATA / "jdk25-cputime.jfr.gz").stdout.splitlines()]
    assert ["cpu", "delta", "401"] in [line[:3] for line in lines]
    assert ["jdk.CPUTimeSample", "401", "as", "cpu;"] in [line[:4] for line in lines]
    assert ["jdk.ExecutionSample", "536", "on", "request:"] in [line[:4] for line in lines]
    assert "sample type 3: inuse_space, the value of heap" in stackwell("inspect", DATA / "go126-heap.pb.gz").stdout


def test_progress_shows_only_on_a_terminal(db):
    assert "file 1 of" not in db.load(DATA / "go126-cpu.pb.gz").stderr
    screen, terminal = pty.openpty()
    subprocess.run([BINARY, "import", "--db", db.path, DATA / "go126-heap.pb.gz"], stderr=terminal, check=True)
    os.close(terminal)
    shown = b""
    with contextlib.suppress(OSError):
        while block := os.read(screen, 4096):
            shown += block
    assert b"file 1 of 1" in shown


def test_output_that_cannot_be_written_is_an_error():
    assert "No space left" in stackwell("folded", "-o", "/dev/full", DATA / "go126-cpu.pb.gz", status=1).stderr


def test_every_option_is_documented():
    manual = "".join((ROOT / f"docs/{page}.md").read_text() for page in ("commands", "reports", "comparing"))
    for line in stackwell("--help").stdout.splitlines():
        if line.startswith("  ") and not line.startswith("  stackwell"):
            options = [
                row.split()[0] for row in stackwell(line.split()[0], "--help").stdout.splitlines() if row[:3] == "  -"
            ]
            assert [option for option in options if f"`{option}" not in manual] == []


def test_flags_are_enough_to_see_who_waits_for_a_lock(db, tmp_path, start_daemon, start_go):
    recording = tmp_path / "app.jfr"
    now = int(time.time()) - NOON
    recording.write_bytes(Chunk(now).add("jdk.JavaMonitorEnter", now, "App.wait", 8).build())
    flags = ["--db", db.path, "--listen", "off", "--interval", "1s", "--jfr", recording, "--pprof", start_go()]
    start_daemon(flags=[*flags, "--threads", "--profile", "mutex"])
    wait_for(
        lambda: db.rows("SELECT DISTINCT event, thread FROM samples ORDER BY 2") == [("lock", None), ("lock", "main")]
    )
    assert '"locks" is not one of cpu' in stackwell("run", "--pprof", "a:1", "--profile", "locks", status=2).stderr
    assert "--threads is for" in stackwell("run", "--pprof", "a:1", "--threads", status=2).stderr


def test_a_question_that_the_data_cannot_answer_says_what_to_collect(db, file):
    db.load(file(Chunk().cpu(1).build()))
    assert "threads: true" in stackwell("top", "--db", db, "--group-by", "thread").stderr
    assert "with `mutex` among" in stackwell("top", "--db", db, "--event", "lock").stderr
